"""CPU and memory of both ends of the codec, from stopwatch.c."""

import json
import struct
import subprocess
from dataclasses import dataclass

from rig import BUILD
from workloads import Exchange

REPEATS = 5


@dataclass
class Timing:
    """Totals over every exchange but the first. `memory` is how far the process grew, in bytes."""

    codec_ns: int
    gzip_ns: int
    link_bytes: int
    memory: int

    @property
    def times_gzip(self) -> float:
        return self.codec_ns / self.gzip_ns


def time_codec(exchanges: list[Exchange]) -> Timing:
    """Each figure is the least of several runs, since a busy machine only ever adds."""
    texts = b"".join(struct.pack("=I", len(text)) + text for each in exchanges for text in each.texts)
    command = [BUILD / "tests" / "stopwatch", BUILD / "plugins" / ".libs"]
    runs = [json.loads(subprocess.check_output(command, input=texts)) for _ in range(REPEATS)]
    return Timing(**{name: min(run[name] for run in runs) for name in runs[0]})
