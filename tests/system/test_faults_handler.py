"""A handler marks nonsense, and may not even agree with itself."""

import collections
import itertools
import unittest

from rig import Case, Reply, readings
from rig.faults import sample, tally
from rig.files import MOCKS


class Nonsense(Case):
    def sweep(self, wire):
        outcomes = collections.Counter()
        self.plan_pair(wire=wire)
        (self.folder / "nonsense.so").symlink_to(MOCKS / "nonsense.so")
        self.origin.answer = lambda request: Reply(request.body[::-1])

        for seed, fickle in itertools.product(sample(range(0, 10_000, 1000), 1), (False, True)):
            for node in self.shore, self.ship:
                if node.process:
                    node.stop()
                node.config["plugin_path"] = [self.folder]
                node.config["pipelines"][0]["handlers"] = [
                    {"type": "nonsense", "seed": seed, "fickle": fickle}, "json", "raw"]
                node.start()
            self.await_link()
            self.origin.requests.clear()
            # The marks follow the size, so each is tried with a change that keeps it and with none.
            bodies = [readings(depth=depth, notes="x" * size) for size in range(20) for depth in (1, 2, 2)]
            for body in bodies:
                answer = self.ship.post("/", body)
                self.assertEqual((answer.status, answer.text), (200, body[::-1]), (seed, fickle))
                outcomes[f"{answer.verdict} by {answer.details.get('handler', 'none')}"] += 1
            self.assertEqual([request.body.decode() for request in self.origin.requests], bodies)
        self.assertTrue(any("nonsense" in outcome for outcome in outcomes), outcomes)
        tally(f"nonsense on the {wire} wire", outcomes)

    def test_on_the_compact_wire(self):
        self.sweep("compact")

    def test_on_the_strict_wire(self):
        self.sweep("strict")


if __name__ == "__main__":
    unittest.main()
