"""A node's disk is full. The disk is a small tmpfs, in a mount namespace that this file makes for itself."""

import collections
import contextlib
import os
import sys
import unittest

from rig import Reply, ibid, run, wait_until
from rig.faults import FaultCase, sample, tally
from rig.node import ask

PAGE = 4096
UNSHARE = ["unshare", "--map-root-user", "--mount"]
IS_INSIDE = "IBID_OWN_MOUNTS" in os.environ
# Pages left free, from none to enough.
ROOMS = range(48)


@unittest.skipUnless(IS_INSIDE, "this machine allows no mount namespace")
class SmallDisks(FaultCase):
    def new_disks(self):
        self.halt(*self.nodes)
        for node in self.nodes:
            if node.state_dir.is_mount():
                run("umount", node.state_dir, check=True)
            else:
                node.state_dir.mkdir()
                self.addCleanup(run, "umount", "--lazy", node.state_dir)
            run("mount", "-t", "tmpfs", "-o", "size=8m,nr_inodes=200,mode=700", "tmpfs",
                node.state_dir, check=True)
        self.origin.requests, self.posted, self.accepted = [], [], []

    def fill(self, node, room):
        with (node.state_dir / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, (os.statvfs(node.state_dir).f_bavail - room) * PAGE)

    def health(self, node):
        answer = ask(node.admin, "GET", "/healthz")
        return answer.status, answer.text.split("\n")[0]

    def await_health(self, node):
        with node.showing_log():
            wait_until(lambda: self.health(node) == (200, "ok"), "it is healthy")


class FullDisk(SmallDisks):
    def struggle(self, node):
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
                self.await_health(node)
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


class Backlog(SmallDisks):
    """The ship has writes waiting when its disk, or the shore's, stops taking more."""

    def setUp(self):
        super().setUp()
        self.ship.config["pipelines"][0]["queue"]["max"] = "100MB"
        self.new_disks()
        self.edit()
        self.revive()
        self.assert_serves()
        self.judge_writes()
        self.relay.cut()
        self.ship.await_down("shore")

    def remount(self, options):
        run("mount", "-o", f"remount,{options}", self.ship.state_dir, check=True)

    def take_every_inode(self):
        (self.ship.state_dir / "control").unlink()
        with contextlib.suppress(OSError):
            for number in range(200):
                (self.ship.state_dir / f"ballast{number}").touch()

    def remove_ballast(self):
        for path in self.ship.state_dir.glob("ballast*"):
            path.unlink()

    def drain_after_a_kill(self, harm, mend):
        self.assertTrue(all(self.post(500) for _ in range(80)))
        self.halt(self.ship)
        harm()
        self.relay.mend()
        self.revive()
        self.assertEqual(self.health(self.ship), (200, "degraded"))
        self.assertTrue(self.read())
        wait_until(lambda: self.queue()["waiting"] == 0, "the queue is empty")
        self.assertTrue(self.post())
        self.halt(self.ship)
        self.revive()
        self.judge_writes()
        mend()
        self.await_health(self.ship)
        wait_until(lambda: ibid("status", "-c", self.ship.file).returncode == 0, "it takes commands")
        self.relay.cut()
        self.halt(self.ship)
        self.assertTrue(self.launch(self.ship))
        self.assertEqual((self.queue()["waiting"], self.queue()["damaged"]), (0, False))

    def test_it_drains_on_a_full_disk(self):
        self.drain_after_a_kill(lambda: self.fill(self.ship, 0), self.remove_ballast)

    def test_it_drains_on_a_full_disk_with_no_reserve(self):
        def harm():
            (self.ship.state_dir / "queue/bdb/reserve").unlink()
            self.fill(self.ship, 0)

        self.drain_after_a_kill(harm, self.remove_ballast)

    def test_it_drains_with_no_inodes(self):
        self.drain_after_a_kill(self.take_every_inode, self.remove_ballast)

    def test_it_drains_on_a_read_only_disk(self):
        self.assertTrue(all(self.post(500) for _ in range(100)))
        bad = self.posted[1].encode()
        self.origin.answer = lambda request: Reply(status=422 if request.body == bad else 200)
        self.halt(self.ship)
        self.remount("ro")
        self.relay.mend()
        for _ in range(2):
            self.halt(self.ship)
            self.revive()
            wait_until(lambda: self.queue()["waiting"] == 0, "the queue is empty")
            self.assertEqual([each["target"] for each in self.queue()["rejections"]], ["/log"])
        self.judge_writes()
        self.relay.cut()
        self.ship.await_down("shore")
        self.assertFalse(self.post())
        self.assertEqual(self.health(self.ship), (503, "failing"))
        self.assertIn("Read-only file system", ask(self.ship.admin, "GET", "/healthz").text)

        self.remount("rw")
        self.await_health(self.ship)
        self.ship.stop()
        self.assertTrue(self.launch(self.ship))
        self.assertEqual((self.queue()["waiting"], self.queue()["rejected"]), (0, 1))

    def test_a_queue_that_has_filled_the_disk_frees_it(self):
        def free():
            return os.statvfs(self.ship.state_dir).f_bavail * PAGE

        while self.post(10_000):
            pass
        self.assertEqual(self.health(self.ship), (503, "failing"))
        self.assertIn("No space left on device", ibid("status", "-c", self.ship.file).stdout)
        self.assertLess(free(), 1 << 20)
        self.halt(self.ship)
        self.relay.mend()
        self.revive()
        self.judge_writes()
        self.await_health(self.ship)
        wait_until(lambda: free() > 5 << 20, "the space is given back")
        self.relay.cut()
        self.assertTrue(self.post(10_000))
        # The shore's references fill its disk as it stops, in a batch that cannot be rolled back either.
        self.shore.stop()
        self.assertIn("cannot store references", self.shore.log)
        self.assertTrue(self.launch(self.shore))
        self.assertNotIn("damaged", self.shore.log)

    def test_a_far_node_with_a_full_disk_goes_on_taking_writes(self):
        self.assertTrue(all(self.post() for _ in range(80)))
        self.halt(self.shore)
        self.fill(self.shore, 0)
        self.relay.mend()
        self.revive()
        self.judge_writes()
        self.assertEqual(self.health(self.shore), (200, "degraded"))


if __name__ == "__main__":
    if not IS_INSIDE and run(*UNSHARE, "true").returncode == 0:
        os.environ["IBID_OWN_MOUNTS"] = "yes"
        os.execvp("unshare", [*UNSHARE, sys.executable, "-B", *sys.argv])
    unittest.main()
