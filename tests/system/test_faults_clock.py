"""One node's wall clock steps away and back. tests/sim/budget_test.c has what that does to a budget."""

import collections
import email.utils
import itertools
import time
import unittest

from rig.faults import FaultCase, sample, tally
from rig.node import ask

HOUR = 3600
YEAR = 365 * 24 * HOUR
# The last three reach 1970, pass 32 bits of seconds, and near the end of the kernel's own clock.
STEPS = [HOUR, -HOUR, YEAR, -YEAR, -int(time.time()), 90 * YEAR, 9_000_000_000 - int(time.time())]


class Clock(FaultCase):
    def step_clock(self, node, step, restart):
        node.orders.clock_step = step
        if restart:
            node.stop()
            self.assertTrue(self.launch(node), node.log)
        date = email.utils.parsedate_to_datetime(ask(node.admin, "GET", "/metrics").headers["Date"])
        self.assertAlmostEqual(date.timestamp(), time.time() + step, delta=60)

    def assert_up_to_date(self):
        """A new page and a new version of a file replace those from before the step."""
        self.edit()
        self.assert_serves()
        self.judge_writes()

    def test_no_link_is_dropped_no_reference_lost_and_no_page_or_file_left_stale(self):
        outcomes = collections.Counter()

        for node, step, restart in sample(itertools.product(self.nodes, STEPS, (False, True)), 2):
            with self.trial(node=node.name, step=step, restart=restart):
                self.revive()
                self.assert_up_to_date()
                connections = self.relay.connections
                for offset in step, 0:
                    self.step_clock(node, offset, restart)
                    self.await_link()
                    self.assertTrue(self.read(changed=False))
                    self.assertEqual(self.answer.verdict, "same", "the reference was lost")
                    self.assert_up_to_date()
                self.assertTrue(restart or self.relay.connections == connections, "the link dropped")
                outcomes["served"] += 1
        tally("steps of the clock", outcomes)

    def test_writes_that_wait_through_a_step_arrive_once_and_in_order(self):
        outcomes = collections.Counter()

        for step, restart in sample(itertools.product(STEPS, (False, True)), 2):
            with self.trial(step=step, restart=restart):
                self.halt(self.shore)
                self.assertTrue(self.ship.process or self.launch(self.ship))
                self.ship.await_down("shore")
                for offset in step, 0:
                    self.assertTrue(self.post())
                    self.step_clock(self.ship, offset, restart)
                self.assertEqual(self.queue()["waiting"], 2)
                self.revive()
                self.judge_writes()
                outcomes["delivered"] += 1
        tally("steps of the clock while writes wait", outcomes)


if __name__ == "__main__":
    unittest.main()
