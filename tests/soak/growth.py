"""Whether a node's memory, descriptors or disk grow while it is left running."""

import contextlib
import os
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rig.node import Node

from .journal import Journal


def proc(node: Node) -> Path:
    assert node.process
    return Path(f"/proc/{node.process.pid}")


def memory(node: Node) -> int:
    status = (proc(node) / "status").read_text()
    return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status)))


def descriptors(node: Node) -> int:
    return len(os.listdir(proc(node) / "fd"))


def disk(node: Node) -> int:
    size = 0
    for parent, _, names in os.walk(node.state_dir):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                size += os.stat(os.path.join(parent, name)).st_size
    return size // 1024


@dataclass(frozen=True)
class Gauge:
    name: str
    read: Callable[[Node], int]
    level: Callable[[list[int]], int]
    allowance: int


# Memory rises between one trim and the next, so only its troughs compare.
GAUGES = [Gauge("KiB of memory", memory, min, 1024),
          Gauge("descriptors", descriptors, statistics.median_low, 3),
          # Logs fill and are then reclaimed, so only their peaks compare.
          Gauge("KiB of disk", disk, max, 1024)]


def quarters(gauge: Gauge, samples: list[int]) -> list[int]:
    size = len(samples) // 4
    return [gauge.level(samples[part * size:(part + 1) * size]) for part in range(4)]


def has_grown(gauge: Gauge, samples: list[int]) -> bool:
    """The first quarter is for caches to fill."""
    _, second, _, last = quarters(gauge, samples)
    return last - second > gauge.allowance


class Watch:
    def __init__(self, nodes: list[Node], file: Path) -> None:
        self.samples: dict[tuple[Node, Gauge], list[int]] = {
            (node, gauge): [] for gauge in GAUGES for node in nodes}
        self.file = file
        file.write_text("\t".join(f"{node.name}, {gauge.name}" for node, gauge in self.samples) + "\n")

    def next_pause(self) -> float:
        return 2

    def step(self) -> None:
        for (node, gauge), samples in self.samples.items():
            samples.append(gauge.read(node))
        with self.file.open("a") as file:
            print(*(samples[-1] for samples in self.samples.values()), sep="\t", file=file)

    def judge(self, journal: Journal) -> None:
        for (node, gauge), samples in self.samples.items():
            levels = f"{node.name}, {gauge.name} by quarter: {quarters(gauge, samples)}"
            print(levels)
            journal.expect(not has_grown(gauge, samples), f"growth at {levels}")
