"""What the manual names is there: pages, headings, tests, commands, flags and keys."""

import re
import unittest

from rig import SOURCE, Case, ibid, run
from rig.manual import PAGES, examples, prose

MANUAL = "".join(page.read_text() for page in PAGES)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def cited_file(name):
    """Fossil's table leaves out all but the last word of a name."""
    return SOURCE / "tests" / (name if "/" in name else f"system/test_fossil_{name}.py")


class References(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        links = [(page, path, anchor) for page in PAGES
                 for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]

        self.assertIn((SOURCE / "README.md", "doc/config.md", "reloading"), links)
        for page, path, anchor in links:
            with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                target = page.parent / path if path else page
                self.assertTrue(target.exists())
                self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"(?m)^\| \[(doc/.+?)\]", PAGES[0].read_text())

        self.assertEqual(sorted(SOURCE / name for name in listed), PAGES[1:])

    def test_every_test_that_is_cited_exists(self):
        cited = re.findall(r"`((?:unit|sim|system)/[\w.]+|\w+(?=: test_))(?:: (\w+))?`", MANUAL)

        self.assertLessEqual({"sim/link_test.c", "system/test_wire.py", "rights"}, set(dict(cited)))
        for file, test in cited:
            with self.subTest(file=file, test=test):
                tests = re.findall(r"(?:TEST\w*\(|def )(\w+)", cited_file(file).read_text())
                self.assertTrue(not test or test in tests)

    def test_every_flag_that_is_shown_is_taken(self):
        usage = ibid("--help").stdout
        lines = re.findall(r"(?m)(?:^|`|\$ |/)ibid (\w+)\b([^`#\n]*)", MANUAL)
        used = {(command, flag) for command, rest in lines
                for flag in re.findall(r"(?<=[ \[])--[\w-]+", rest)}

        self.assertIn(("status", "--watch"), used)
        for command, flag in used:
            with self.subTest(command=command, flag=flag):
                self.assertIn(flag, "".join(re.findall(rf"(?m)^  ibid {command} .*(?:\n {{8}}.*)?", usage)))

    def test_every_key_and_option_is_described(self):
        plugins = re.findall(r"(?m)^\S+", ibid("plugins").stdout)
        lists = ibid("keys").stdout + "".join(ibid("plugins", name).stdout for name in plugins)
        keys = set(re.findall(r"(?m)^ +(?:\w+\.)*(\w+): ", lists))

        self.assertLessEqual({"hold_down", "air_rate"}, keys)
        self.assertEqual([key for key in keys if not re.search(rf"`(\w+\.)*{key}[`.]", MANUAL)], [])


class Configs(Case):
    REST = {"node": "here", "state_dir": "state", "secret_file": "link.secret", "plugin_path": ".",
            "links": '[{transport: tcp, listen: "127.0.0.1:9009"}]'}

    @staticmethod
    def ends(example):
        """An example that repeats its first key shows one end after the other."""
        first = re.search(r"(?m)^\w+:", example)[0]
        return [first + end for end in re.split(rf"(?m)^{first}", example)[1:]]

    def completed(self, text):
        return text + "".join(f"\n{key}: {value}" for key, value in self.REST.items()
                              if not re.search(rf"(?m)^{key}:", text))

    def test_every_config_in_the_manual_is_accepted(self):
        (self.folder / "vessels").mkdir()
        for plugin in (SOURCE / "doc" / "example").glob("*.c"):
            run("cc", "-shared", "-fPIC", "-I", SOURCE / "core" / "include", plugin, "-o",
                self.folder / f"{plugin.stem}.so", check=True)
        built = ibid("plugins").stdout.split()
        configs = [(page, text) for page in PAGES for example in examples(page, "yaml")
                   if not example.startswith("scrape_configs") for text in self.ends(example)
                   if all(name in built or name not in text for name in ("fossil", "nats"))]

        self.assertGreater(len(configs), 15)
        for page, text in configs:
            with self.subTest(page=page.name, config=text):
                (self.folder / "node.yaml").write_text(self.completed(text))
                result = ibid("check", "-c", self.folder / "node.yaml")
                self.assertEqual((result.returncode, result.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
