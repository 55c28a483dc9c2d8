"""A thousand readings through cuts of the link and SIGKILLs of the sender."""

import http.client
import itertools
import random
import threading
import unittest

from rig import Reply, wait_until
from rig.queues import QueueCase


class Killed(QueueCase):
    def test_each_accepted_reading_arrives_once_and_in_order(self):
        self.connected()
        chance = random.Random(8)
        blows = {number + chance.randrange(20): blow
                 for number, blow in zip(range(10, 980, 30), itertools.cycle(["cut", "kill", "cut", "both"]))}
        struck, killed = [], threading.Event()

        # Each blow falls when the origin has run a write and its reply has yet to leave.
        def answer(request):
            blow = blows.pop(len(self.origin.requests), None)
            if blow in ("cut", "both"):
                self.relay.cut()
            if blow in ("kill", "both") and not killed.is_set():
                self.ship.process.kill()
                killed.set()
            struck.extend([blow] if blow else [])
            return Reply()

        def revive():
            self.assertTrue(killed.wait(5), "the ship failed by itself")
            self.ship.kill()
            self.ship.start()
            killed.clear()

        self.origin.answer = answer
        accepted, unanswered, statuses = [], set(), set()
        for reading in map(str, itertools.count()):
            try:
                statuses.add(self.ship.post("/readings", reading).status)
                accepted.append(reading)
            except (OSError, http.client.HTTPException):
                unanswered.add(reading)
                revive()
            if len(accepted) % 20 == 0:
                self.relay.mend()
                self.catch_up(len(accepted) - 40, killed, revive)
            if len(accepted) == 1000:
                break
        self.catch_up(1000, killed, revive)
        if killed.is_set():
            revive()
        self.deliver()

        received = self.received()
        self.assertEqual(statuses, {200, 202})
        self.assertEqual(len(struck), 33)
        self.assertEqual([reading for reading in received if reading not in unanswered], accepted)
        self.assertEqual(received, sorted(set(received), key=int))

    def catch_up(self, count, killed, revive):
        def has_caught_up():
            self.relay.mend()
            if killed.is_set():
                revive()
            return len(self.origin.requests) >= count

        wait_until(has_caught_up, f"the origin has {count} readings")


if __name__ == "__main__":
    unittest.main()
