"""Files on a link that they share with HTTP, and on a serial line."""

import unittest

from rig import wait_until
from rig.cable import Cable
from rig.files import FilesCase, noise

BAUD = 921600
PAGE_SIZE = 600_000


class Throttled(FilesCase):
    def file_bytes_beside_a_page(self, priority):
        """How much else crosses while a page does, in the middle of a pull."""
        self.files_pair(ship_pipeline={"priority": priority})
        self.publish({"large": noise(4 << 20)})
        self.relay.bytes_a_second = 1_000_000
        pull = self.begin_pull()
        wait_until(lambda: self.relay.size() > 300_000, "the pull fills the link")

        cost = self.cross(noise(PAGE_SIZE, seed=1)).cost
        self.assertIsNone(pull.process.poll())
        self.relay.bytes_a_second = float("inf")
        self.assertEqual(pull.wait(), 0, pull.stderr)
        self.assert_in_step()
        return cost - PAGE_SIZE

    def test_files_yield_to_even_low_priority_http(self):
        # What the relay and the sockets already held still goes first.
        self.assertLess(self.file_bytes_beside_a_page("low"), PAGE_SIZE * 2 // 3)

    def test_files_take_turns_with_bulk_http(self):
        self.assertGreater(self.file_bytes_beside_a_page("bulk"), PAGE_SIZE * 2 // 3)


class Serial(FilesCase):
    def connect(self, noise=0, **options):
        paths = [self.folder / "ship-radio", self.folder / "shore-radio"]
        self.cable = self.closed_later(Cable(paths, BAUD, noise))
        link = {"transport": "serial", "baud": BAUD, "redial_max": "200ms", **options}
        self.files_over({**link, "peer": "shore", "device": paths[0]},
                        {**link, "peer": "ship", "device": paths[1]})
        self.start_pair()
        self.await_link()

    def test_files_stay_off_it_by_default(self):
        self.connect()
        self.publish({"a": b"1"})
        self.assertIn('"bulk: false"', self.pull(status=1).stderr)
        self.assertIn('"bulk: false"', self.push({}, status=1).stderr)
        self.assertFalse(self.copy.exists())
        self.assertEqual(self.ship.get().text, "hello")

    def test_with_bulk_allowed_files_cross_a_noisy_line_once(self):
        self.connect(noise=0.01, bulk=True)
        self.publish({"a": noise(20_000), "sub/b": b"2"})
        self.pull()
        self.assert_in_step()
        self.assertGreater(self.cable.garbled, 0)

        before = self.cable.size()
        self.publish({"c": b"3"})
        self.pull()
        self.assert_in_step()
        self.assertLess(self.cable.size() - before, 5000)


if __name__ == "__main__":
    unittest.main()
