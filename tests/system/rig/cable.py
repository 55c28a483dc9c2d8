"""Two pseudo-terminals, joined as two serial ports would be by a cable or a pair of radios."""

import contextlib
import fcntl
import os
import random
import select
import termios
import threading
import time
import tty

BURST = 32
CHATTER = [b"\r\nOK\r\n", b"RSSI: -97 dBm\r\n", b"\x00\xff\xfe"]


class End:
    """`path` is a symlink to the device, as in /dev/serial/by-id. `sent` is all that was written to it."""

    def __init__(self, path):
        self.path = path
        self.master, self.slave = os.openpty()
        self.device = os.ttyname(self.slave)
        self.sent = bytearray()
        self.sending_until = 0
        tty.setraw(self.slave)
        os.set_blocking(self.master, False)
        path.symlink_to(self.device)

    def forget_owner(self):
        """What a real port does by itself when the process that had it dies."""
        fcntl.ioctl(self.slave, termios.TIOCNXCL)

    def close(self):
        self.path.unlink()
        os.close(self.master)
        os.close(self.slave)


class Cable:
    """Carries `rate` bits a second. A share `noise` of bursts has a byte garbled or lost. With `chatter`, a
    modem talks between frames. With `half_duplex`, bytes are destroyed if the other end is sending too."""

    def __init__(self, paths, rate, noise=0, chatter=False, half_duplex=False):
        self.rate, self.noise, self.chatter, self.half_duplex = rate, noise, chatter, half_duplex
        self.garbled = self.collided = 0
        self.ends = [End(path) for path in paths]
        self.unplugged = threading.Event()
        self.threads = [threading.Thread(target=self.carry, args=[*ends, random.Random(seed)], daemon=True)
                        for seed, ends in enumerate([self.ends, self.ends[::-1]])]
        for thread in self.threads:
            thread.start()

    def carry(self, source, sink, chance):
        while not self.unplugged.is_set():
            # Bytes that were already waiting follow the last ones with no gap, however late this thread is.
            began = source.sending_until
            if not select.select([source.master], [], [], 0)[0]:
                if not select.select([source.master], [], [], 0.05)[0]:
                    continue
                began = max(began, time.monotonic())
            burst = os.read(source.master, BURST)
            source.sent += burst
            began = max(began, time.monotonic() - 0.02)
            source.sending_until = began + len(burst) * 10 / self.rate
            time.sleep(max(0, source.sending_until - time.monotonic()))
            if self.half_duplex and sink.sending_until > began:
                self.collided += len(burst)
                continue
            with contextlib.suppress(BlockingIOError):
                os.write(sink.master, self.spoil(bytearray(burst), chance))

    def spoil(self, burst, chance):
        if self.chatter:
            burst = burst.replace(b"\0\0", b"\0" + chance.choice(CHATTER) + b"\0")
            if burst.endswith(b"\0") and len(burst) < BURST:
                burst += chance.choice(CHATTER)
        if chance.random() < self.noise:
            self.garbled += 1
            at = chance.randrange(len(burst))
            burst[at:at + 1] = chance.choice([b"", bytes([burst[at] ^ chance.randrange(1, 256)])])
        return burst

    def size(self):
        return sum(len(end.sent) for end in self.ends)

    def close(self):
        if self.unplugged.is_set():
            return
        self.unplugged.set()
        for thread in self.threads:
            thread.join()
        for end in self.ends:
            end.close()
