"""Frames on a stream, and what of each must be the same whenever a scene is played."""

import re
import select
import socket
import zlib

from rig.tools import PATIENCE
from rig.wire import ID_SIZE, MAGIC, Op, envelope

BUDGET, STREAM_DATA, COMPACT = 0x7a, 0x7c, 0x80
KNOWN_FEATURES = 0b111
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# A queue's series, a wave's id, and the time of day.
CHANCE = re.compile(rb"(?<=queue=)\w+|(?<=/waves/routes\?)\d+|(?<=Date: )[^\r]+")


def split(frame):
    """Into any seq with the magic, the opcode, and the payload."""
    front, rest = frame.split(MAGIC, 1)
    return front + MAGIC, rest[0], rest[1:]


def fossil_cards(payload):
    """A call to Fossil or its reply ends in zlib. Comments and versions may vary."""
    for start in re.finditer(rb"\x78[\x01\x5e\x9c\xda]", payload):
        try:
            cards = zlib.decompress(payload[start.start():])
        except zlib.error:
            continue
        return payload[:start.start() - 4] + re.sub(rb"(?m)^(#|pragma \w+-version ).*\n", b"", cards)
    return payload


def essence(frame):
    """Leaves out what comes of chance, of the clock, or of a compression library's own choices. That is still
    pinned, since today's node must understand it when the other end sends it."""
    front, opcode, payload = split(frame)
    identifier, rest = payload[:ID_SIZE], payload[ID_SIZE:]
    if opcode == Op.OFFER:
        payload = bytes([*payload[:2], payload[2] & KNOWN_FEATURES, payload[3]])
    elif opcode == BUDGET:
        payload = payload[:1] + payload[5:]
    elif opcode in (Op.REQ_RAW, Op.RESP_RAW) and not any(identifier):
        payload = CHANCE.sub(b"", fossil_cards(rest[4:])).split(ZSTD_MAGIC)[0]
    elif opcode in (Op.REQ_FULL, Op.REQ_DIFF, Op.RESP_DIFF) and rest[5] & 1:
        payload = identifier + rest[4:12]
    elif opcode & COMPACT and opcode & 3 in (1, 2):
        payload = identifier
    elif opcode & ~3 == STREAM_DATA:
        opcode, payload = opcode & ~2, payload[:4] if opcode & 1 else payload
    return front, hex(opcode), payload


class Fragments:
    """Where a frame is cut depends on the line's credit at that moment."""

    def __init__(self):
        self.slots = {}

    def join(self, frame):
        """The whole frame, or None if there is more to come."""
        _, opcode, payload = split(frame)
        if opcode != Op.FRAGMENT:
            return frame
        slot = payload[0] & 15
        self.slots[slot] = self.slots.get(slot, b"") + payload[1:]
        return self.slots.pop(slot) if payload[0] & 0x80 else None


class Channel:
    """To a node, over a socket or a Conversation. Its pings and pongs come by the clock, and are dropped."""

    def __init__(self, carrier):
        self.carrier = carrier
        self.rest = b""
        self.frames = []
        self.fragments = Fragments()
        self.whole = {True: [], False: []}

    def fileno(self):
        return self.carrier.fileno()

    def send(self, frame):
        self.carrier.sendall(envelope(frame))

    def read(self):
        """Adds to `frames`."""
        data = self.carrier.recv(65536)
        assert data or not isinstance(self.carrier, socket.socket), "the node hung up"
        self.rest += data
        while len(self.rest) >= (end := 4 + int.from_bytes(self.rest[:4], "big")):
            frame, self.rest = self.rest[4:end], self.rest[end:]
            if split(frame)[1] not in (Op.RTT_PING, Op.RTT_PONG):
                self.frames.append(frame)

    def next_like(self, expected):
        """The next whole answer, or the next of the other frames. Nothing orders one sort by the other."""
        wanted = self.whole[expected.startswith(MAGIC)]
        while not wanted:
            assert select.select([self], [], [], PATIENCE)[0], "the node sent nothing more"
            self.read()
            for frame in filter(None, map(self.fragments.join, self.frames)):
                self.whole[frame.startswith(MAGIC)].append(frame)
            self.frames.clear()
        return wanted.pop(0)
