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
    def serve_at(self, node, step, restart):
        node.orders.clock_step = step
        if restart:
            node.stop()
        self.revive()
        self.edit()
        self.assert_serves()
        self.judge_writes()
        date = email.utils.parsedate_to_datetime(ask(node.admin, "GET", "/metrics").headers["Date"])
        self.assertAlmostEqual(date.timestamp(), time.time() + step, delta=60)

    def test_nothing_is_dropped_lost_or_left_stale(self):
        outcomes = collections.Counter()

        for node, step, restart in sample(itertools.product(self.nodes, STEPS, (False, True)), 2):
            with self.trial(node=node.name, step=step, restart=restart):
                self.revive()
                connections = self.relay.connections
                self.serve_at(node, step, restart)
                self.serve_at(node, 0, restart)
                self.assertTrue(restart or self.relay.connections == connections, "the link dropped")
                outcomes["served"] += 1
        tally("steps of the clock", outcomes)


if __name__ == "__main__":
    unittest.main()
