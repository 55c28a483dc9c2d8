"""Each limit on what a peer or a stranger sends, at its value and past it."""

import contextlib
import struct
import unittest

from rig import ibid
from rig.raw import request
from rig.rogue import (COMPACT_ZSTD, KIB, MIB, UNKNOWN_LENGTH, Rogue, RogueCase, counted, fast, frame,
                       inflating, lz4_zeros, req_hash, status_of, stream, text, zstd_zeros)
from rig.wire import ID_SIZE, Op

MONTH = 31 * 86400


def ping(size):
    return frame(Op.RTT_PING, bytes(12), counted(bytes(size - 5 - 16)))


class Sizes(RogueCase):
    def setUp(self):
        super().setUp()
        self.begin_shore()

    def test_a_frame_may_have_17_mib(self):
        rogue = self.rogue()
        self.assertEqual(rogue.settle(ping(17 * MIB)), [])
        rogue.say(struct.pack(">I", 17 * MIB + 1))
        self.assert_dropped(rogue, "a frame of 17825793 bytes")

    def test_a_frame_may_have_8192_bytes_until_its_connection_is_in_use(self):
        stranger = self.closed_later(Rogue(self.link_address.connect()))
        stranger.say(frame(Op.HELLO, bytes(8192 - 5)))
        self.assertIn(b"a node's name is", stranger.hear_frame().payload)
        for each in self.closed_later(Rogue(self.link_address.connect())), self.rogue(contested=True):
            each.say(struct.pack(">I", 8193))
            self.assertIn(b"not FNWP-1", each.hear_frame().payload)

    def test_fragments_may_have_16_slots_and_21_mib(self):
        rogue = self.rogue()
        self.assertEqual(rogue.settle(*(frame(Op.FRAGMENT, bytes([slot]), bytes(21 * MIB // 16))
                                        for slot in range(16))), [])
        rogue.say(frame(Op.FRAGMENT, b"\0x"))
        self.assert_dropped(rogue, "opcode 0x72")
        rogue = self.rogue("other")
        rogue.say(frame(Op.FRAGMENT, b"\x10x"))
        self.assertIn(b"opcode 0x72", rogue.hear_until(Op.ERROR).payload)

    def test_a_request_may_expand_to_16_mib_and_bombs_are_misses(self):
        rogue, front = self.rogue(), text("POST /..")
        rogue.say(inflating(front, 16 * MIB))
        self.assertEqual(status_of(rogue.answer()), 400)
        for bomb in (inflating(front, 16 * MIB + 1),
                     frame(COMPACT_ZSTD, req_hash(front), zstd_zeros(front, 4096 * MIB)),
                     frame(COMPACT_ZSTD, req_hash(front), zstd_zeros(front, 4096 * MIB, stated=KIB)),
                     frame(COMPACT_ZSTD, req_hash(front), zstd_zeros(front, KIB, stated=1 << 62)),
                     frame(Op.REQ_FULL, req_hash(front), counted(b"\5\1\0\0\0\0\2\0" + lz4_zeros(1024)))):
            rogue.say(bomb)
            self.assertEqual(rogue.answer().opcode, Op.REQ_MISS)
        self.assert_ship_unharmed()

    def test_a_chunk_may_expand_to_64_kib(self):
        rogue = self.rogue()
        self.assertEqual(rogue.settle(stream(Op.STREAM_REQUEST, 0, UNKNOWN_LENGTH, text("POST /stall")),
                                      stream(Op.STREAM_ZSTD, 0, zstd_zeros(b"x", 64 * KIB))), [])
        rogue.say(stream(Op.STREAM_ZSTD, 0, zstd_zeros(b"x", 64 * KIB + 1)))
        self.assert_dropped(rogue, "opcode 0x7d")

    def test_a_request_may_cross_16_links(self):
        rogue = self.rogue()
        for earlier, status in (15, 200), (16, 508):
            rogue.say(fast(text(terms=["hops=" + ",".join(f"n{hop}" for hop in range(earlier))])))
            self.assertEqual(status_of(rogue.answer()), status)

    def test_a_request_is_given_up_at_its_fourth_miss(self):
        rogue = self.rogue()
        rogue.settle()
        asking = self.shore.begin_get("/", {"Host": "rogue.fleet"})
        for seq in range(4):
            sent = rogue.hear_until(*range(0x80, 0x88))
            rogue.say(frame(Op.REQ_MISS, sent.payload[:ID_SIZE], seq=seq))
        self.assertEqual(asking.result().status, 503)

    def test_a_budgets_list_may_have_16_kib_and_no_wait_is_over_a_month(self):
        def budget(stage, size):
            return frame(Op.BUDGET, bytes([stage]), b"\xff" * 4, b"\0\0\0" + b"h" * (size - 5) + b"\0\0")

        def ask():
            client = self.talker(self.shore.http.connect())
            client.say(request().replace(b"station", b"rogue.fleet"))
            return client

        rogue = self.rogue()
        rogue.settle()
        client = ask()
        rogue.hear_until(*range(0x80, 0x88))
        rogue.say(frame(Op.ERROR, struct.pack(">H", 503), counted(b"; retry after 99999999999 s", 2), seq=0))
        self.assertEqual(client.hear_head().headers["Retry-After"], str(MONTH))

        rogue.settle(budget(3, 16 * KIB))
        self.assertRegex(ask().hear_message().decode(), r"retry after 2678[34]\d\d s")
        rogue.say(budget(3, 16 * KIB + 1))
        self.assert_dropped(rogue, "opcode 0x7a")


class Idlers(RogueCase):
    def test_a_connection_that_proves_nothing_is_closed(self):
        self.begin_shore(link={"dead_after": "1s"})
        silent, halfway = (self.talker(self.link_address.connect()) for _ in range(2))
        halfway.say(frame(Op.HELLO, counted(b"ship", 1)))
        self.assert_ship_unharmed()
        self.assertEqual((silent.hear_rest(), halfway.hear_rest()), (b"", b""))
        self.shore.await_log("the handshake did not finish in time")

    def test_strangers_cannot_fill_the_log(self):
        self.begin_shore()
        for number in range(150):
            with contextlib.closing(Rogue(self.link_address.connect())) as stranger:
                stranger.say(frame(Op.ERROR, struct.pack(">H", 403), counted(b"%d" % number, 2)))
                stranger.await_hang_up()
        self.assertEqual(self.shore.log.count("refused 127.0.0.1"), 100)

    def test_a_peer_that_pings_and_never_reads_is_dropped(self):
        self.begin_shore()
        rogue, pings = self.rogue(), ping(21) * 10000
        with self.assertRaises(ConnectionError):
            for _ in range(1000):
                rogue.say(pings)
        self.assert_dropped(rogue, "it sends but does not read")


class Bounds(unittest.TestCase):
    def test_every_bound_is_listed_as_a_person_would_write_it(self):
        keys = ibid("keys").stdout
        self.assertIn("max: SIZE, at least 1KB, at most 1024TiB", keys)
        self.assertNotRegex(keys, r"\d{8}")


if __name__ == "__main__":
    unittest.main()
