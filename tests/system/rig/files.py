"""A ship and a shore that run the files service. The shore has `source`, and the ship gets `copy`."""

import contextlib
import os
import random
import subprocess

from .case import Case
from .tools import BUILD, IBID, PATIENCE, check_sanitizers, ibid, wait_until

MOCKS = BUILD / "tests/mock/.libs"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def contents(folder):
    """A node may be at work there, so what vanishes meanwhile is passed over."""
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (folder / parent / name for name in names):
            with contextlib.suppress(FileNotFoundError):
                found[str(path.relative_to(folder))] = path.read_bytes()
    return found


def await_contents(folder, expected):
    wait_until(lambda: contents(folder) == expected, f"{folder.name} holds just {sorted(expected)}")


def entry(direction, directory, **options):
    return {"name": "logs", "dir": directory, "direction": direction, **options}


class Command:
    """An `ibid files` that runs while the test goes on."""

    def __init__(self, node, verb, *words):
        self.process = subprocess.Popen([IBID, "files", verb, "-c", node.file, *words], text=True,
                                        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def wait(self):
        self.stderr = self.process.communicate(timeout=PATIENCE)[1]
        check_sanitizers(self.stderr)
        return self.process.returncode

    def close(self):
        with self.process:
            self.process.kill()


class FilesCase(Case):
    def setUp(self):
        super().setUp()
        self.source, self.copy = self.folder / "source", self.folder / "copy"
        self.source.mkdir()

    def plan_files(self, ship=None, shore=None, **link):
        """`ship` and `shore` are options of each one's service."""
        self.plan_pair(**link)
        for node, options in (self.ship, ship), (self.shore, shore):
            node.config["services"].append({"type": "files", **(options or {})})

    def add_mock(self, node, name):
        """`make check` builds it from tests/mock. It takes the place of any real service of that name."""
        folder = node.folder / "plugins"
        folder.mkdir()
        (folder / f"{name}.so").symlink_to((MOCKS / f"{name}.so").resolve(strict=True))
        node.config["plugin_path"] = [folder]
        if {"type": name} not in node.config["services"]:
            node.config["services"].append({"type": name})

    def files_over(self, ship_link, shore_link):
        """Makes `ship` and `shore` with no relay, and with the nodes yet to start."""
        self.ship = self.new_node("ship", links=[ship_link], services=[{"type": "files"}],
                                  pipelines=[{"via": "shore"}])
        self.shore = self.new_node("shore", links=[shore_link], services=[{"type": "files"}],
                                   pipelines=[{"origin": self.origin.url}])

    def files_pair(self, **plan):
        self.plan_files(**plan)
        self.start_pair()
        self.await_link()

    def files(self, node, verb, *words, status=0, **options):
        result = ibid("files", verb, "-c", node.file, *words, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def account(self, node):
        return self.files(node, "account").stdout.strip()

    def publish(self, files, *flags, readers="everyone", **how):
        write(self.source, files)
        return self.files(self.shore, "publish", "logs", self.source, *flags,
                          *(("--readers", readers) if readers else ()), **how)

    def pull(self, *flags, **how):
        return self.files(self.ship, "pull", "shore", "logs", self.copy, *flags, **how)

    def push(self, files, *flags, **how):
        write(self.source, files)
        return self.files(self.shore, "push", "ship", "logs", self.source, *flags, **how)

    def begin_pull(self, *flags):
        return self.closed_later(Command(self.ship, "pull", "shore", "logs", self.copy, *flags))

    def begin_push(self, *flags):
        return self.closed_later(Command(self.shore, "push", "ship", "logs", self.source, *flags))

    def assert_in_step(self):
        self.assertEqual(contents(self.copy), contents(self.source))
