"""One allocation fails, whether ibid or a library asked for it."""

import collections
import ctypes
import os
import unittest

from rig import wait_until
from rig.faults import FaultCase, is_alive, sample, tally
from rig.node import ask

NEVER = 1 << 60
CLEAR_WORDS = "(?i)out of memory|cannot allocate memory"
# At a start the C library has words of its own, from its loader, its threads and its look-ups. A plugin that
# does not load counts as a mistake in the config, and the loader may end the process itself.
LIBRARY_WORDS = r"memory allocation failure|cannot start a thread|\.so.*: cannot .* shared object"
EXIT_AT_START = f"{CLEAR_WORDS}|{LIBRARY_WORDS}", (1, 2, 127)
# The longer steps make thousands of allocations, most in loops. Of those that have this many
# callers in common, only the first is failed. 0 fails every one.
DEPTH = int(os.environ.get("IBID_FAULTS_DEPTH", 8))


class Memory(FaultCase):
    def strike(self, node, step, number, depth):
        """Returns how many allocations were counted."""
        ctypes.memset(node.orders.stacks, 0, ctypes.sizeof(node.orders.stacks))
        node.orders.depth, node.orders.countdown = depth, number
        try:
            step()
            return number - node.orders.countdown
        finally:
            node.orders.countdown = 0

    def survives(self, node):
        try:
            return is_alive(node) and ask(node.admin, "GET", "/healthz").status == 200
        except ConnectionError:
            return False

    def sweep(self, prepare, step, check, depth=0, clear_exit=(CLEAR_WORDS,)):
        """Fails each allocation of `step` at each node. `prepare` and `check` have all that they ask for."""
        for node in sample(self.nodes, 1):
            outcomes = collections.Counter()
            self.victim = node
            prepare()
            total = self.strike(node, step, NEVER, depth)
            self.assertGreater(total, 0)
            check()
            for number in sample(range(1, total + 1), 2):
                with self.trial(node=node.name, allocation=number):
                    prepare()
                    was_reached = self.strike(node, step, number, depth) >= number
                    if self.survives(node):
                        outcomes["served on" if was_reached else "not reached"] += 1
                    else:
                        self.assert_clear_exit(node, *clear_exit)
                        outcomes["exited"] += 1
                    check()
                    self.assertNotIn("damaged", node.log)
            tally(f"{self._testMethodName}, at {node.name}", outcomes)

    def assert_reads(self):
        self.revive()
        self.assertTrue(self.read())

    def test_a_start(self):
        def prepare():
            self.relay.cut()
            self.halt(self.victim)

        def serve():
            self.relay.mend()
            self.revive()
            self.assert_serves()
            self.judge_writes()

        self.edit()
        serve()
        self.sweep(prepare, lambda: self.launch(self.victim), lambda: self.victim.process and serve(),
                   DEPTH, EXIT_AT_START)
        serve()

    def test_a_link_coming_up(self):
        def prepare():
            self.relay.cut()
            self.halt(self.victim)
            for node in self.nodes:
                self.assertTrue(node.process or self.launch(node))

        def link_up():
            self.relay.mend()
            wait_until(lambda: not is_alive(self.victim) or self.read(), "it serves or exits")

        self.sweep(prepare, link_up, lambda: self.victim.process and self.assert_reads(), DEPTH)

    def sweep_reads(self, verdict, step):
        def check():
            self.assert_reads()
            self.assertTrue(step())
            self.assertEqual(self.answer.verdict, verdict)

        self.sweep(self.assert_reads, step, check)

    def test_a_full(self):
        self.sweep_reads("full", lambda: self.read(f"/page-{next(self.serials)}x"))

    def test_a_diff(self):
        self.sweep_reads("diff", self.read)

    def test_a_same(self):
        self.sweep_reads("same", lambda: self.read(changed=False))

    def test_a_queued_write(self):
        def check():
            # A node that dies while it has a write cannot tell whether the origin acted on it.
            nonlocal rejected
            in_doubt = int(not self.shore.process)
            self.revive()
            self.assertTrue(self.post())
            wait_until(lambda: self.queue()["waiting"] == 0, "the queue is empty")
            before, rejected = rejected, self.queue()["rejected"]
            self.assertLessEqual(rejected - before, in_doubt)
            self.judge_writes(set_aside=rejected - before)

        rejected = 0
        self.revive()
        self.assertTrue(self.post())
        self.sweep(self.revive, self.post, check)

    def test_a_publish_and_a_pull(self):
        def check():
            self.revive()
            self.assertTrue(self.sync(), self.said.stderr)
            self.assert_in_step()

        self.edit()
        check()
        self.sweep(lambda: (self.revive(), self.edit()), self.sync, check, DEPTH)

    def test_the_status(self):
        def step():
            try:
                self.assertEqual(shape(self.victim.status()), self.shape)
            except ConnectionError:
                pass

        def shape(value):
            if isinstance(value, dict):
                return {name: shape(member) for name, member in value.items()}
            return [shape(item) for item in value] if isinstance(value, list) else None

        def prepare():
            self.revive()
            self.shape = shape(self.victim.status())

        self.sweep(prepare, step, self.revive, DEPTH)


if __name__ == "__main__":
    unittest.main()
