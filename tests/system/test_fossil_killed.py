"""SIGKILL at either end of a sync, aimed at the moment when that end is writing."""

import signal
import subprocess
import threading
import unittest
from pathlib import Path

from rig import Reply
from rig.cards import CardServer, post, blob_compress
from rig.fossil import LOGIN, FossilCase, add_files, assert_sound, hashes, noises, public_hashes, url
from rig.tools import IBID, PATIENCE


class HoldingProxy(CardServer):
    """Passes on some rounds, and holds the next, so that the sync cannot end."""

    def __init__(self, address, rounds):
        super().__init__(self.pass_on)
        self.address, self.rounds = address, rounds
        self.at_last_round, self.is_holding = threading.Event(), threading.Event()

    def pass_on(self, request):
        if len(self.heard) > self.rounds:
            self.is_holding.set()
            self.released.wait(PATIENCE)
            return Reply(status=503)
        if len(self.heard) == self.rounds:
            self.at_last_round.set()
        try:
            answer = post(self.address, blob_compress(request.plain))
        except ConnectionError:
            return Reply(status=502)
        return Reply(answer.body, headers={"Content-Type": answer.headers["Content-Type"]})

    def await_writing(self, repository):
        """Returns in the last round's transaction, or failing that just after it."""
        assert self.at_last_round.wait(PATIENCE), "the sync ended early"
        for _ in range(PATIENCE * 2000):
            if Path(f"{repository}-journal").exists() or self.is_holding.wait(0.0005):
                return
        raise AssertionError("the sync ended early")


class Killed(FossilCase):
    def setUp(self):
        super().setUp()
        self.full = self.history()
        add_files(self.full, noises(1500, 1000))

    def begin(self, address, rounds, *words):
        """Starts `ibid fossil`, with the proxy's URL in place of None."""
        proxy = self.closed_later(HoldingProxy(address, rounds))
        through = proxy.url.replace("//", f"//{LOGIN}@")
        process = subprocess.Popen([IBID, "fossil", *(word or through for word in words)],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process, proxy

    def kill(self, process):
        process.kill()
        self.assertEqual(process.wait(), -signal.SIGKILL)

    def assert_partial_and_sound(self, repository):
        assert_sound(repository)
        self.assertLess(hashes(repository), public_hashes(self.full))

    def assert_whole_and_sound(self, repository):
        self.assertEqual(hashes(repository), public_hashes(self.full))
        assert_sound(repository)

    def test_a_pull_resumes(self):
        ours, address = self.blank(), self.stock_server(self.full)
        for rounds in 3, 2, 2:
            process, proxy = self.begin(address, rounds, "pull", ours, None)
            proxy.await_writing(ours)
            self.kill(process)
            self.assert_partial_and_sound(ours)
        self.assertGreater(len(hashes(ours)), 200)
        self.ibid_fossil("pull", ours, url(address))
        self.assert_whole_and_sound(ours)

    def test_a_push_resumes_when_the_node_is_back(self):
        served = self.blank()
        hub = self.hub(served)
        for rounds in 4, 4:
            process, proxy = self.begin(hub.fossil, rounds, "push", self.full, None)
            proxy.await_writing(served)
            hub.kill()
            process.kill()
            process.wait()
            hub.start()
            self.assert_partial_and_sound(served)
        self.assertGreater(len(hashes(served)), 100)
        self.ibid_fossil("push", self.full, url(hub.fossil))
        self.assert_whole_and_sound(served)

    def test_a_clone_leaves_nothing_under_its_name_and_may_be_run_again(self):
        clone, address = self.path("clone"), self.stock_server(self.full)
        process, proxy = self.begin(address, 1, "clone", None, clone)
        self.assertTrue(proxy.is_holding.wait(PATIENCE))
        self.kill(process)
        self.assertFalse(clone.exists())
        self.ibid_fossil("clone", url(address), clone)
        self.assertEqual(list(self.folder.glob("*clone*")), [clone])
        self.assert_whole_and_sound(clone)


if __name__ == "__main__":
    unittest.main()
