"""Reads FNWP-1 off a link that has `security: plain`. It shares no code with ibid."""

from dataclasses import dataclass
from enum import IntEnum

MAGIC = b"FNW1"
ID_SIZE = 16


class Op(IntEnum):
    REQ_FULL = 0x01
    REQ_REPEAT = 0x02
    REQ_RAW = 0x03
    REQ_DIFF = 0x04
    RESP_DIFF = 0x11
    RESP_SAME = 0x13
    RESP_RAW = 0x14
    REQ_MISS = 0x21
    ERROR = 0x30
    HELLO = 0x50
    RTT_PING = 0x60
    RTT_PONG = 0x61
    RTT_LOOP = 0x62
    OFFER = 0x70
    PROOF = 0x71
    FRAGMENT = 0x72
    STREAM_REQUEST = 0x73
    STREAM_END = 0x76
    STREAM_ABORT = 0x78
    BUDGET = 0x7a
    STREAM_DATA = 0x7c
    STREAM_ZSTD = 0x7d


UPKEEP = {Op.HELLO, Op.OFFER, Op.PROOF, Op.RTT_PING, Op.RTT_PONG}


@dataclass
class Frame:
    seq: int  # None in all but replies
    opcode: int
    payload: bytes

    @property
    def size(self):
        """Without the length and seq around it."""
        return len(MAGIC) + 1 + len(self.payload)

    @property
    def id(self):
        """The req_hash of a request, or the same_id of a reply."""
        return self.payload[:ID_SIZE]

    @property
    def packet(self):
        return self.payload[ID_SIZE + 4:]

    @property
    def is_extension(self):
        return self.opcode > Op.PROOF


def envelope(message):
    return len(message).to_bytes(4, "big") + message


def frames(direction):
    """Every whole frame that has crossed."""
    rest, found = bytes(direction.crossed), []
    while len(rest) >= (end := 4 + int.from_bytes(rest[:4], "big")):
        message, rest, seq = rest[4:end], rest[end:], None
        if not message.startswith(MAGIC):
            seq, message = int.from_bytes(message[:4], "big"), message[4:]
        assert message.startswith(MAGIC), message
        found.append(Frame(seq, message[4], message[5:]))
    return found


def traffic(direction):
    """The frames that belong to exchanges."""
    return [frame for frame in frames(direction) if frame.opcode not in UPKEEP]


def opcodes(direction):
    return [frame.opcode for frame in traffic(direction)]
