"""More calls than the files service takes at once."""

import concurrent.futures
import json
import unittest

from rig import ibid, wait_until
from rig.files import FilesCase
from rig.node import ask
from rig.tools import PATIENCE

MOST_SERVED, MOST_UNDER_WAY = 4, 256


class Busy(FilesCase):
    def setUp(self):
        super().setUp()
        self.rpc = self.address()
        # In the clear, so that a refusal can be seen crossing.
        self.plan_files(shore={"listen": self.rpc}, security="plain", wire="strict")
        self.add_mock(self.shore, "hog")
        self.start_pair()
        self.await_link()
        self.publish({"a": b"1"})

    def toggle_workers(self):
        result = ibid("hog", "toggle", "-c", self.shore.file)
        self.assertEqual(result.returncode, 0, result.stderr)

    def ship_was_refused(self):
        return b"resource-exhausted" in self.relay.back.crossed

    def test_a_fifth_call_is_refused_after_a_wait_and_a_pull_tries_again(self):
        scope = json.loads(self.files(self.shore, "scope", "logs").stdout)
        ranges = [{"mode": "list", "boundTs": 2**63 - 1, "cids": []}]
        request = json.dumps({"key": "Reconcile", "input": {"scope": scope, "ranges": ranges}})
        expected = ask(self.rpc, "POST", "/rpc", request).text

        self.toggle_workers()
        calls = [self.shore.clients.submit(ask, self.rpc, "POST", "/rpc", request)
                 for _ in range(MOST_SERVED + 1)]
        refused = next(concurrent.futures.as_completed(calls, PATIENCE))
        self.assertEqual(refused.result().status, 429)
        self.assertEqual(json.loads(refused.result().body)["error"]["code"], "resource-exhausted")
        pull = self.begin_pull()
        wait_until(self.ship_was_refused, "the ship is refused")

        self.toggle_workers()
        calls.remove(refused)
        self.assertEqual([call.result().text for call in calls], [expected] * MOST_SERVED)
        self.assertEqual(pull.wait(), 0, pull.stderr)
        self.assert_in_step()

    def test_unfinished_calls_are_limited_and_free_their_places_when_they_go(self):
        def begin_call():
            caller = self.closed_later(self.rpc.connect())
            caller.sendall(b"POST /rpc HTTP/1.1\r\nHost: shore\r\nContent-Length: 2\r\n\r\n{")
            return caller

        callers = [begin_call() for _ in range(MOST_UNDER_WAY)]
        # A pull gets through until the shore has read them all.
        for _ in range(20):
            pull = self.begin_pull()
            wait_until(lambda: self.ship_was_refused() or pull.process.poll() is not None, "it is answered")
            if self.ship_was_refused():
                break
        self.assertTrue(self.ship_was_refused())

        for caller in callers:
            caller.close()
        self.assertEqual(pull.wait(), 0, pull.stderr)
        self.assert_in_step()


if __name__ == "__main__":
    unittest.main()
