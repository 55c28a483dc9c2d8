"""The files service at each limit of its manual, and just past it."""

import base64
import json
import os
import unittest

from rig import wait_until
from rig.files import Command, FilesCase, entry, write
from rig.files_peer import Key, Peer, Verb
from rig.node import ask
from rig.rogue import MIB

LARGEST_FILE = 128 << 30


def accounts(count):
    return ",".join(base64.b32encode(bytes([number] * 32)).decode().rstrip("=") for number in range(count))


class Limits(FilesCase):
    def setUp(self):
        super().setUp()
        self.rpc = self.address()
        self.files_pair(shore={"listen": self.rpc},
                        ship={"folders": [entry("receive", self.copy, writers=["everyone"])]})

    def test_a_file_of_128_gib_is_read_and_a_larger_one_is_left_out(self):
        write(self.source, {"huge": b""})
        os.truncate(self.source / "huge", LARGEST_FILE + 1)
        self.assertIn("huge: it is larger than the limit", self.publish({"small": b"1"}, status=1).stderr)

        os.truncate(self.source / "huge", LARGEST_FILE)
        self.closed_later(Command(self.shore, "publish", "logs", self.source))
        wait_until(lambda: any(each["done"] for each in self.shore.status()["services"][-1]["activities"]),
                   "it is being read")

    def test_a_path_of_4000_bytes_or_128_names(self):
        longest, deepest = ("n" * 199 + "/") * 19 + "f" * 200, "d/" * 127 + "f"
        self.publish({longest: b"1", deepest: b"2"})
        self.pull()
        self.assert_in_step()
        result = self.publish({longest + "f": b"3", "e/" + deepest: b"4"}, status=1)
        self.assertIn("2 left out", result.stderr)
        self.assertEqual(result.stderr.count(": its path is longer than 4000 bytes or 128 names\n"), 2)

    def test_a_name_of_63_letters(self):
        self.files(self.shore, "publish", "n" * 63, self.source)
        self.assertIn("1 to 63", self.files(self.shore, "publish", "n" * 64, self.source, status=2).stderr)

    def test_64_readers_of_whom_the_peer_of_a_push_is_one(self):
        self.assertIn("at most 64", self.publish({"a": b"1"}, readers=accounts(65), status=2).stderr)
        self.assertIn("at most 64", self.push({}, "--readers", accounts(64), status=1).stderr)
        self.push({}, "--readers", accounts(63))
        self.assert_in_step()

    def test_json_of_1_mib_or_131072_values(self):
        def answer(body):
            return ask(self.rpc, "POST", "/rpc", body)

        self.publish({})
        scope = json.loads(self.files(self.shore, "scope", "logs").stdout)
        ranges = [{"mode": "skip", "boundTs": 2**63 - 1}]
        request = json.dumps({"key": "Reconcile", "input": {"scope": scope, "ranges": ranges}})
        self.assertEqual([answer(request.ljust(size)).status for size in (MIB, MIB + 1)], [200, 413])
        self.assertNotIn("values", answer(json.dumps([0] * 131072)).text)
        self.assertIn("at most 131072 values", answer(json.dumps([0] * 131073)).text)


class Offers(FilesCase):
    def push_while_publishing(self, times, **how):
        """Returns the result, and the count of offers."""
        def take_offer(arguments):
            if peer.calls.count(Verb.OFFER) <= times:
                self.publish({f"{len(peer.calls)}-{times}": b""})
            return b""

        peer = self.origin.answer = Peer(self.ship, self.key)
        peer.answers[Verb.OFFER] = take_offer
        return self.push({}, "--readers", "everyone", **how), peer.calls.count(Verb.OFFER)

    def test_a_push_offers_four_times(self):
        self.key = Key(self.folder / "reader.key")
        self.plan_files()
        self.ship.config["pipelines"] = [{"origin": self.origin.url}]
        self.add_mock(self.ship, "files")
        self.start_pair()
        self.await_link()
        self.assertEqual(self.push_while_publishing(3)[1], 4)
        result, offers = self.push_while_publishing(4, status=1)
        self.assertIn("keeps being published anew", result.stderr)
        self.assertEqual(offers, 4)


if __name__ == "__main__":
    unittest.main()
