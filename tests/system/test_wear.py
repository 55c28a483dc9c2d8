"""How much the storing of references writes to disk."""

import unittest

from rig import Case, readings
from rig.files import noise


def store_size(node):
    return sum(file.stat().st_size for file in node.state_dir.rglob("records.db"))


class Wear(Case):
    def test_a_reference_too_large_to_write_now_is_written_at_a_stop(self):
        self.plan_pair()
        for node in self.ship, self.shore:
            del node.config["store"]
            node.config["references"] = {"write_after": "1ms"}
        self.start_pair()
        self.await_link()
        self.cross(noise(3_000_000), "/chart")
        self.cross(readings(), "/tides")
        self.assertLess(store_size(self.ship), 1_000_000)

        for node in self.ship, self.shore:
            node.stop()
        self.start_pair()
        self.await_link()

        self.assertEqual([self.cross(noise(3_000_000), "/chart").verdict,
                          self.cross(readings(), "/tides").verdict], ["same", "same"])


if __name__ == "__main__":
    unittest.main()
