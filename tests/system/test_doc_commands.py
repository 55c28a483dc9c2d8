"""The manual's commands, run as they are written but for addresses. test_install.py has the README's."""

import os
import unittest

from rig import BUILD, Case, readings, run
from rig.files import FilesCase, contents, write
from rig.fossil import FossilCase, add_user, environment, hashes, rows
from rig.manual import adapt, commands_in

HAS_FOSSIL = (BUILD / "plugins" / ".libs" / "fossil.so").exists()


def shell(case, commands):
    case.assertNotIn("example.org", commands)
    result = run("sh", "-ec", commands, cwd=case.folder,
                 env={**environment(), "PATH": f"{BUILD}:{os.environ['PATH']}"})
    case.assertEqual(result.returncode, 0, commands + result.stderr)
    return result.stdout


class Estimate(Case):
    def test_a_url_and_saved_replies(self):
        self.origin.serve(readings())
        write(self.folder / "saved", {f"{depth}.json": readings(depth=depth).encode() for depth in (1, 2)})

        output = shell(self, adapt(commands_in("doc/estimate.md", "saved/"),
                                   {"http://127.0.0.1:9100/metrics": f"{self.origin.url} --every 1ms"}))

        self.assertRegex(output, r"(?s) 10  same .* 2  diff .*every 15m")

    def test_fields_prints_what_is_shown(self):
        lines = commands_in("doc/estimate.md", "--fields a.json", language="").splitlines(keepends=True)

        output = shell(self, "".join(line[2:] for line in lines if line.startswith("$ ")))

        self.assertEqual(output, "".join(line for line in lines if not line.startswith("$ ")))


class Files(FilesCase):
    def test_publishing_and_pulling(self):
        self.files_pair()
        write(self.source, {"wind": b"12 knots"})

        shell(self, adapt(commands_in("doc/files.md", "ibid files account"), {
            "ship.yaml": self.ship.file, "shore.yaml": self.shore.file, "/var/log/station": self.source,
            "--readers ACCOUNT": f"--readers {self.account(self.shore)}"}))

        self.assertEqual(contents(self.folder / "ship-logs"), {"wind": b"12 knots"})


@unittest.skipUnless(HAS_FOSSIL, "needs the fossil plugin")
class Fossil(FossilCase):
    def test_cloning_syncing_and_pushing(self):
        theirs = self.blank()
        add_user(theirs, "ada", "s", password="secret")
        (self.folder / "password").write_text("secret\n")
        server = {"https://": "http://", "example.org/project": self.stock_server(theirs)}

        shell(self, adapt(commands_in("doc/fossil.md", "ibid fossil clone"), server))
        self.checkout(self.path("project")).commit()
        shell(self, adapt(commands_in("doc/fossil.md", "IBID_FOSSIL_PASSWORD="), server))

        self.assertEqual(len(hashes(theirs)), 3)
        self.assertEqual(hashes(self.path("project")), hashes(theirs))

    def test_a_peer_is_made_a_user_and_syncs_over_a_link(self):
        theirs, ours = self.blank("project"), self.folder / "ship" / "project.fossil"
        shell(self, commands_in("doc/fossil.md", "fossil user new"))
        write(ours.parent, {ours.name: theirs.read_bytes()})
        self.checkout(ours).commit()
        self.plan_pair()
        self.shore.config["services"].append({"type": "fossil", "repository": theirs})
        self.ship.config["services"].append({"type": "fossil"})
        self.start_pair()
        self.await_link()
        sync = adapt(commands_in("doc/fossil.md", "ibid://"), {"ship.yaml": self.ship.file})

        shell(self, f"cd ship && {sync}")

        self.assertEqual(len(hashes(theirs)), 3)

    def test_tables(self):
        repository = self.blank("fleet")

        output = shell(self, commands_in("doc/fossil-tables.md", "table create"))

        self.assertIn("7\tSkerry\t12.5\n", output)
        self.assertEqual(rows(repository, "SELECT id FROM fx_buoys WHERE name IS NOT NULL"), set())


if __name__ == "__main__":
    unittest.main()
