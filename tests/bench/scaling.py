"""If the codec is linear, its cost for each byte stays level as the body grows."""

import argparse
import dataclasses
import functools
import random
import statistics
from collections.abc import Iterator

from stopwatch import time_codec
from table import Table
from workloads import Exchange, metrics, take

EXCHANGES = 8
SCALES = 1, 10, 60


def steady(dice: random.Random, scale: int) -> Iterator[Exchange]:
    return metrics(dice, devices=24 * scale)


def shuffled(dice: random.Random, scale: int) -> Iterator[Exchange]:
    """Every line moves every time, which is the most work for alignment."""
    for exchange in steady(dice, scale):
        lines = exchange.reply.splitlines(keepends=True)
        dice.shuffle(lines)
        yield dataclasses.replace(exchange, reply=b"".join(lines))


def run(options: argparse.Namespace) -> None:
    """Time and memory as a body grows"""
    table = Table("Workload", "Body bytes", "Link bytes", "CPU ms", "ns a byte", "Peak MB", "Peak/body")
    for workload in steady, shuffled:
        for scale in SCALES:
            exchanges = take(functools.partial(workload, scale=scale), EXCHANGES)
            body = statistics.fmean(len(each.reply) for each in exchanges)
            timing = time_codec(exchanges)
            link, nanoseconds = timing.link_bytes / (EXCHANGES - 1), timing.codec_ns / (EXCHANGES - 1)
            figures = nanoseconds / 1e6, nanoseconds / body, timing.memory / 1e6, timing.memory / body
            table.row(f"{workload.__name__} {scale}x", f"{body:,.0f}", f"{link:,.0f}",
                      *(f"{figure:.1f}" for figure in figures))
