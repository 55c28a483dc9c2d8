"""A peer that has the secret and does as the test says, beside an honest ship, at a shore."""

import hashlib
import hmac
import itertools
import os
import struct

from .raw import RawCase, Talker, head
from .wire import ID_SIZE, MAGIC, Frame, Op, envelope

KIB, MIB = 1 << 10, 1 << 20
UNKNOWN_LENGTH = b"\xff" * 8
COMPACT_PLAIN, COMPACT_ZSTD = 0x80, 0x81


def derive(secret, use):
    return hmac.digest(hmac.digest(b"", secret, "sha256"), f"ibid 1 {use}\1".encode(), "sha256")


def frame(opcode, *pieces, seq=None):
    number = b"" if seq is None else struct.pack(">I", seq)
    return envelope(number + MAGIC + bytes([opcode]) + b"".join(pieces))


def counted(data, size=4):
    return len(data).to_bytes(size, "big") + data


def text(line="GET /", *headers, terms=()):
    return head(f"{line} HTTP/1.1", *(f"Ibid-Hop: {each}" for each in terms), "Host: station", *headers)


def req_hash(message):
    return hashlib.sha256(message).digest()[:ID_SIZE]


def fast(message):
    return frame(Op.REQ_RAW, bytes(ID_SIZE), counted(message))


def semantic(message):
    return frame(COMPACT_PLAIN, req_hash(message), message)


def stream(opcode, number, *pieces):
    """A dialler's streams have even ids."""
    return frame(opcode, struct.pack(">I", 2 * number), *pieces)


def zstd_zeros(front, size, stated=None):
    """A zstd frame, less its magic, that is `front` and then zeros, `size` in all."""
    blocks = [(0, len(front), front)]
    blocks += [(1, min(128 * KIB, size - at), b"\0") for at in range(len(front), size, 128 * KIB)]
    return b"\xe0" + struct.pack("<Q", size if stated is None else stated) + b"".join(
        (length << 3 | kind << 1 | (number == len(blocks))).to_bytes(3, "little") + data
        for number, (kind, length, data) in enumerate(blocks, 1))


def inflating(front, size):
    """A true request of `size` bytes, in a frame of a few hundred."""
    return frame(COMPACT_ZSTD, req_hash(front.ljust(size, b"\0")), zstd_zeros(front, size))


def lz4_zeros(mebibytes):
    more, rest = divmod(MIB - 1 - 19 - 5, 255)
    block = b"\x1f\0\1\0" + b"\xff" * more + bytes([rest]) + b"\x50" + bytes(5)
    return b"\x04\x22\x4d\x18\x60\x70\x73" + (struct.pack("<I", len(block)) + block) * mebibytes + bytes(4)


def status_of(answer):
    """Of an ERROR, or a reply in fast mode."""
    assert answer.opcode in (Op.ERROR, Op.RESP_RAW), answer
    return struct.unpack_from(">H", answer.payload, 0 if answer.opcode == Op.ERROR else ID_SIZE + 4)[0]


class Rogue(Talker):
    def introduce(self, name, secret_file, contested=False):
        secret = bytes.fromhex(secret_file.read_text().split("ibid1-")[1][:64])
        transcript = frame(Op.HELLO, counted(name.encode(), 1)) + frame(
            Op.OFFER, bytes([1, 0, 1 | contested << 1, 0]), os.urandom(8), bytes(4 + 2),
            derive(secret, "id")[:8], os.urandom(16))
        self.say(transcript)
        for theirs in [self.hear_frame() for _ in ("HELLO", "OFFER", "PROOF")][:2]:
            transcript += frame(theirs.opcode, theirs.payload)
        proof = hmac.digest(derive(secret, "challenge"), b"dialler" + transcript, "sha256")
        self.say(frame(Op.PROOF, proof[:ID_SIZE]))
        return self

    def hear_frame(self):
        message, seq = self.hear(int.from_bytes(self.hear(4), "big")), None
        if not message.startswith(MAGIC):
            seq, message = int.from_bytes(message[:4], "big"), message[4:]
        return Frame(seq, message[4], message[5:])

    def hear_until(self, *opcodes):
        while (heard := self.hear_frame()).opcode not in opcodes:
            pass
        return heard

    def answer(self):
        """The next frame that has a seq."""
        while (heard := self.hear_frame()).seq is None:
            pass
        return heard

    def settle(self, *frames):
        """Sends these, and returns what the node has said by the time that it has taken them all."""
        self.say(*frames, frame(Op.RTT_PING, b"mark", bytes(8 + 4)))
        heard = itertools.takewhile(lambda each: each.payload[:4] != b"mark", iter(self.hear_frame, None))
        return [each for each in heard if each.opcode not in (Op.RTT_PING, Op.RTT_PONG)]


class RogueCase(RawCase):
    """At the shore, /stall goes to `site`, which says nothing unless the test does. The host NAME.fleet goes
    to that peer, and /wait waits for a link."""

    def begin_shore(self, link=None, **config):
        self.plan_pair(security="plain", shore_link=link)
        self.shore.config.update(drain_timeout="10ms", **config)
        self.shore.config["pipelines"][:0] = [
            {"match": {"path": "/stall"}, "origin": f"http://{self.site_address}"},
            {"match": {"path": "/wait", "from": "rogue"}, "via": "away", "wait_for_link": "1m"},
            {"match": {"host": "{peer}.fleet"}, "via": "{peer}"}]
        self.start_pair()
        self.await_link()
        self.cross("calm", "/tides")

    def rogue(self, name="rogue", **how):
        return self.closed_later(Rogue(self.link_address.connect())).introduce(name, self.secret, **how)

    def assert_ship_unharmed(self):
        """It is served, from the reference and on the connection that it had."""
        answer = self.cross("calm", "/tides")
        self.assertEqual((answer.verdict, answer.details["request"]), ("same", "same"))
        self.assertEqual(self.relay.connections, 1)

    def assert_dropped(self, rogue, reason):
        rogue.await_hang_up()
        self.shore.await_log(reason)
        self.assert_ship_unharmed()

    def assert_refusals(self, answers, seqs, status, words):
        self.assertEqual([(each.seq, status_of(each)) for each in answers], [(seq, status) for seq in seqs])
        self.assertIn(words, answers[0].payload)
