"""The packet layer over a serial line that loses nothing, from doc/internals/packets.md and
doc/reference/serial.md. It shares no
code with ibid."""

import hmac
import os
import select

from rig.tools import PATIENCE

OPEN, ACCEPT, FLOW = 0x01, 0x02, 0x80
HAS_SEGMENT, HAS_MAP = 0x40, 0x20
SEGMENT_SIZE = 200
# If both ends dial, the greater nonce wins.
NONCE = b"\xff" * 8


def derive(secret_file, use, size=32):
    secret = bytes.fromhex(secret_file.read_text().split("ibid1-")[1][:64])
    return hmac.digest(hmac.digest(b"", secret, "sha256"), f"ibid 1 {use}\1".encode(), "sha256")[:size]


def mac(key, content):
    return hmac.digest(key, content, "sha256")[:16]


def crc(content):
    value = 0xffff
    for byte in content:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0x8408 if value & 1 else 0)
    return (value ^ 0xffff).to_bytes(2, "little")


def frame(packet):
    """For packets too short to have 254 bytes between zeros."""
    runs = (packet + crc(packet)).split(b"\0")
    return b"\0" + b"".join(bytes([len(run) + 1]) + run for run in runs) + b"\0"


def unframe(stuffed):
    runs, rest = [], stuffed
    while rest:
        runs.append(rest[1:rest[0]])
        rest = rest[rest[0]:]
    packet = b"\0".join(runs)[:-2]
    assert frame(packet) == b"\0" + stuffed + b"\0", f"a frame is unsound: {stuffed.hex()}"
    return packet


def tag(key, from_dialler, packet, awaited=0, number=0):
    return packet + mac(key, bytes([from_dialler]) + awaited.to_bytes(8, "big") + number.to_bytes(8, "big") +
                        packet)[:8]


class Reader:
    """Checks every byte that a node writes to the line, and gives back its stream."""

    def __init__(self, secret_file, node_dials):
        self.node_dials = node_dials
        self.packet_key = derive(secret_file, "packet")
        self.open = bytes([OPEN, 1]) + derive(secret_file, "id", 8)
        self.rest = b""
        self.key = None
        self.opens = self.awaited = 0

    def agree(self, nonce):
        self.key = mac(self.packet_key, nonce + NONCE if self.node_dials else NONCE + nonce) + bytes(16)

    def read(self, heard):
        *frames, self.rest = (self.rest + heard).split(b"\0")
        return b"".join(self.take(unframe(stuffed)) for stuffed in frames if stuffed)

    def take(self, packet):
        data = b""
        if packet[0] == OPEN:
            self.opens += 1
            expected = tag(self.packet_key, True, self.open + packet[10:18])
            if self.node_dials:
                self.agree(packet[10:18])
        elif packet[0] == ACCEPT:
            self.agree(packet[1:9])
            expected = tag(self.key, False, packet[:9])
        elif packet[0] & FLOW:
            at = 4 + packet[3] if packet[0] & HAS_MAP else 3
            number = int.from_bytes(packet[at:at + 2], "big") if packet[0] & HAS_SEGMENT else 0
            expected = tag(self.key, self.node_dials, packet[:-8], int.from_bytes(packet[1:3], "big"), number)
            if packet[0] & HAS_SEGMENT and number == self.awaited:
                self.awaited += 1
                data = packet[at + 2:-8]
        else:
            raise AssertionError(f"a packet is out of place: {packet.hex()}")
        assert packet == expected, f"a packet is {packet.hex()}, not {expected.hex()}"
        return data


class Conversation:
    """With the node that has the other side of a pseudo-terminal. It is used as a socket is."""

    def __init__(self, terminal, secret_file, node_dials):
        self.terminal, self.reader = terminal, Reader(secret_file, node_dials)
        self.heard = b""
        self.number = 0
        # A node on a serial line always dials, which also shows that it has opened the device.
        self.listen_until(lambda: self.reader.opens)
        if node_dials:
            self.write(tag(self.reader.key, False, bytes([ACCEPT]) + NONCE))
        else:
            self.write(tag(self.reader.packet_key, True, self.reader.open + NONCE))
            self.listen_until(lambda: self.reader.key)

    def fileno(self):
        return self.terminal

    def listen_until(self, condition):
        while not condition():
            assert select.select([self], [], [], PATIENCE)[0], "the line is silent"
            self.recv(4096)

    def write(self, packet):
        os.write(self.terminal, frame(packet))

    def flow(self, segment=None):
        awaited, number = self.reader.awaited, self.number if segment else 0
        packet = bytes([FLOW | (HAS_SEGMENT if segment else 0)]) + awaited.to_bytes(2, "big")
        if segment:
            packet += number.to_bytes(2, "big") + segment
            self.number += 1
        self.write(tag(self.reader.key, not self.reader.node_dials, packet, awaited, number))

    def recv(self, most):
        """Empty if what came held nothing of the stream."""
        heard, before = os.read(self.terminal, most), self.reader.awaited
        self.heard += heard
        data = self.reader.read(heard)
        if self.reader.awaited != before:
            self.flow()
        return data

    def sendall(self, data):
        for at in range(0, len(data), SEGMENT_SIZE):
            self.flow(data[at:at + SEGMENT_SIZE])
