"""By the time a write is acknowledged or run, every name on the way to its record has been synced."""

import os
import re
import shutil
import signal
import unittest
from pathlib import Path

from rig import run
from rig.faults import PROGRAM
from rig.queues import QueueCase

CALLS = "mkdir,mkdirat,openat,rename,renameat,renameat2,fsync,fdatasync,write,writev,sendto,sendmsg"
# What a power cut may take without harm.
DISPENSABLE = re.compile(r"/(reserve|__db\.[^/]*)$")


def can_trace():
    return shutil.which("strace") and run("strace", "-o", os.devnull, "true").returncode == 0


def unsynced_at_each(trace, promise):
    """Gives the new names that were not yet synced whenever `promise` was sent, and all that were made."""
    unsynced, made, found = set(), set(), []
    for line in trace.splitlines():
        names = {name for name in re.findall(r'"(/[^"]*)"', line)[-1:] if not DISPENSABLE.search(name)}
        if re.search(r" (mkdir|rename)|O_CREAT", line) and " = -1" not in line:
            unsynced |= names - made if "O_CREAT" in line else names
            made |= names
        elif synced := re.search(r" fsync\(\d+<([^>]*)>", line):
            unsynced = {name for name in unsynced if Path(name).parent != Path(synced[1])}
        elif promise in line:
            found.append(sorted(unsynced))
    return found, made


@unittest.skipUnless(can_trace(), "strace is missing, or may not trace here")
class Durable(QueueCase):
    def trace(self, node):
        node.config["state_dir"] = "new/state"
        node.start(("strace", "-f", "-y", "-o", node.folder / "trace", "-e", f"trace={CALLS}", PROGRAM),
                   {"LD_LIBRARY_PATH": PROGRAM.parent, "ASAN_OPTIONS": "detect_leaks=0"})
        [pid] = Path(f"/proc/{node.process.pid}/task/{node.process.pid}/children").read_text().split()
        self.addCleanup(lambda: node.process and os.kill(int(pid), signal.SIGKILL))
        return int(pid)

    def judge(self, node, pid, promise, count, last_name):
        os.kill(pid, signal.SIGTERM)
        node.await_exit()
        found, made = unsynced_at_each((node.folder / "trace").read_text(), promise)
        self.assertIn(str(node.folder / "new/state" / last_name), made)
        self.assertEqual(found, [[]] * count)

    def test_the_sender_syncs_before_it_says_202(self):
        self.plan(max="10MB")
        self.relay.cut()
        pid = self.trace(self.ship)
        self.store(*[bytes(300_000)] * 8)
        self.judge(self.ship, pid, "HTTP/1.1 202", 8, "queue/bdb/data/log.0000000003")

    def test_the_far_node_syncs_before_it_asks_the_origin(self):
        self.plan()
        pid = self.trace(self.shore)
        self.ship.start()
        self.await_link()
        self.assertEqual(self.ship.post("/", "a").status, 200)
        self.judge(self.shore, pid, "POST / HTTP/1.1", 1, "ledger/bdb/data")


if __name__ == "__main__":
    unittest.main()
