"""The man pages and the completion, which are both made from what the program says of itself."""

import re
import unittest

from rig import BUILD, SOURCE, Case, ibid, run
from rig.tools import IBID


class Pages(Case):
    def page(self, name):
        result = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n", BUILD / "system" / name)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertNotRegex(result.stdout, r"@\w+@")
        return " ".join(result.stdout.split())

    def test_every_command_is_there_with_its_summary(self):
        page = self.page("ibid.1")
        lines = re.findall(r"(?m)^ +(.+)", ibid("--help").stdout)

        self.assertIn("ibid run -c FILE", lines)
        for line in lines:
            self.assertIn(" ".join(line.split()), page)

    def test_every_row_of_the_cores_option_tables_is_there(self):
        page = self.page("ibid.yaml.5")
        tables = "".join(file.read_text() for file in (SOURCE / "core").rglob("*.c")
                         if file.parent.name != "nats")
        keys = set(re.findall(r'\{(?:IBID_OPTION|SUBTREE)\(struct \w+,\s+"?(\w+)', tables)) - {"type"}

        self.assertIn("hold_down", keys)
        self.assertEqual([key for key in keys if not re.search(rf"[ .]{key}:", page)], [])
        self.assertIn("engagement.hold_down: DURATION, at most 1d (default 30s) The least time", page)
        self.assertIn("transport: TEXT (required)", page)

    def test_every_plugin_is_there_with_its_options(self):
        page = self.page("ibid.yaml.5")

        for name, kind in re.findall(r"(?m)^(\S+) +(\S+)", ibid("plugins").stdout):
            self.assertIn(f" {name} ({kind}) ", page)
            for option in re.findall(r"(?m)^ +(\w+: .+)", ibid("plugins", name).stdout):
                self.assertIn(option, page)
        self.assertIn("folders.direction: send|receive (required)", page)

    def test_the_example_is_a_sound_config(self):
        [example] = re.findall(r"(?s)\.EX\n(.*)\.EE", (BUILD / "system" / "ibid.yaml.5").read_text())
        (self.folder / "ibid.yaml").write_text(example.replace("\\-", "-"))

        self.assertEqual(ibid("check", "-c", self.folder / "ibid.yaml").stderr, "")


class Completion(unittest.TestCase):
    def offers(self, line):
        """What Tab offers at the end of `line`. Where that is nothing, bash offers files."""
        script = '''source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _ibid "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'''
        result = run("bash", "-c", script, SOURCE / "system" / "completion" / "ibid", IBID, *line.split(" "))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return set(result.stdout.split())

    def test_commands(self):
        commands = re.findall(r"(?m)^  ibid (\w[\w-]*)", ibid("--help").stdout)

        self.assertEqual(self.offers(""), set(commands))
        self.assertEqual(self.offers("ch"), {"check"})
        self.assertEqual(self.offers("--"), {"--help", "--version"})

    def test_a_services_verbs(self):
        self.assertEqual(self.offers("files pu"), {"publish", "pull", "push"})
        self.assertEqual(self.offers("files re"), {"reclaim"})
        self.assertEqual(self.offers("queue "), {"list", "show", "retry", "discard"})

    def test_flags_are_those_of_the_command(self):
        self.assertEqual(self.offers("run -"), {"-c", "--help"})
        self.assertEqual(self.offers("status --w"), {"--watch"})
        self.assertEqual(self.offers("init ship shore --st"), {"--state-dir"})
        self.assertEqual(self.offers("files pull -c x --r"), {"--rate"})
        self.assertEqual(self.offers("files push --r"), {"--rate", "--readers"})

    def test_plugins(self):
        self.assertEqual(self.offers("plugins ht"), {"html", "http"})

    def test_the_rest_is_left_to_bash(self):
        for line in "run -c ", "plugins -c ", "keygen ", "files publish logs ", "nonsense ", "* ":
            self.assertEqual(self.offers(line), set(), line)


if __name__ == "__main__":
    unittest.main()
