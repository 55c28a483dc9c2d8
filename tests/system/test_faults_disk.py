"""A node's disk is full. The disk is a small tmpfs, in a mount namespace that this file makes for itself."""

import collections
import os
import sys
import unittest

from rig import run
from rig.faults import FaultCase, sample, tally

PAGE = 4096
UNSHARE = ["unshare", "--map-root-user", "--mount"]
IS_INSIDE = "IBID_OWN_MOUNTS" in os.environ
# Pages left free, from none to enough.
ROOMS = range(48)


@unittest.skipUnless(IS_INSIDE, "this machine allows no mount namespace")
class FullDisk(FaultCase):
    def new_disks(self):
        self.halt(*self.nodes)
        for node in self.nodes:
            if node.state_dir.is_mount():
                run("umount", node.state_dir, check=True)
            else:
                node.state_dir.mkdir()
                self.addCleanup(run, "umount", "--lazy", node.state_dir)
            run("mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", node.state_dir, check=True)
        self.origin.requests, self.posted, self.accepted = [], [], []

    def fill(self, node, room):
        with (node.state_dir / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, (os.statvfs(node.state_dir).f_bavail - room) * PAGE)

    def struggle(self, node):
        if not node.process and not self.launch(node):
            self.assert_clear_exit(node, "No space left on device")
            return "exited"
        self.revive()
        self.assertTrue(self.read() and self.read())
        self.edit()
        served = [self.post(3000), self.sync(), self.post(), self.post(10_000)]
        self.assertTrue(self.read())
        self.assertNotIn("damaged", node.log)
        return "served all" if all(served) else "refused some"

    def sweep(self, prepare):
        outcomes = collections.Counter()

        for node, room in sample(((node, room) for node in self.nodes for room in ROOMS), 1):
            with self.trial(node=node.name, room=room):
                self.new_disks()
                self.edit()
                prepare(node)
                self.fill(node, room)
                outcomes[self.struggle(node)] += 1
                (node.state_dir / "ballast").unlink()
                self.revive()
                self.assert_serves()
                self.judge_writes()
                self.assertNotIn("damaged", node.log)
        tally(self._testMethodName, outcomes)

    def serve(self, _):
        self.revive()
        self.assert_serves()

    def test_at_the_first_start(self):
        self.sweep(lambda node: None)

    def test_while_it_runs(self):
        self.sweep(self.serve)

    def test_at_a_start_after_a_kill(self):
        def prepare(node):
            self.serve(node)
            self.judge_writes()
            self.relay.cut()
            self.assertTrue(self.post())
            self.halt(node)
            self.relay.mend()

        self.sweep(prepare)


if __name__ == "__main__":
    if not IS_INSIDE and run(*UNSHARE, "true").returncode == 0:
        os.environ["IBID_OWN_MOUNTS"] = "yes"
        os.execvp("unshare", [*UNSHARE, sys.executable, "-B", *sys.argv])
    unittest.main()
