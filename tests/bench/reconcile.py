"""Reconcile alone, with no nodes, from reconcile.c."""

import argparse
import json
import subprocess

from rig import BUILD
from table import Table, print_goal

ITEMS, ROUNDS_GOAL, SEEDS, REPEATS = 1_000_000, 4, range(5), 3
# What negentropy takes, by the number missing.
BYTES_GOALS = {10: 19_800, 100: 164_000, 1000: 1_340_000}


def measure(*arguments: object) -> dict[str, float]:
    figures: dict[str, float] = json.loads(
        subprocess.check_output([BUILD / "tests" / "reconcile", *map(str, arguments)]))
    return figures


def print_costs() -> None:
    table = Table("Missing", "Rounds", "Bytes out", "Bytes back", "Together", "negentropy")
    rounds, ratios = [], []
    for missing, goal in BYTES_GOALS.items():
        runs = [measure("cost", ITEMS, missing, seed) for seed in SEEDS]
        worst = max(runs, key=lambda each: each["out"] + each["back"])
        together = worst["out"] + worst["back"]
        rounds.append(max(each["rounds"] for each in runs))
        ratios.append(together / goal)
        figures = missing, rounds[-1], worst["out"], worst["back"], together, goal
        table.row(*(f"{figure:,}" for figure in figures))
    print()
    print_goal(f"At most {ROUNDS_GOAL} rounds", max(rounds) <= ROUNDS_GOAL, f"at {max(rounds)}")
    print_goal("No more bytes than negentropy", max(ratios) <= 1, f"at {max(ratios):.2f} of them or less")


def print_times() -> None:
    table = Table("Items", "Round µs", "View ms", "Half hidden: round µs", "View ms")
    for items in ITEMS // 100, ITEMS // 10, ITEMS:
        runs = [measure("time", items) for _ in range(REPEATS)]
        table.row(f"{items:,}", *(f"{min(each[name] for each in runs):.1f}"
                                  for name in ("round", "view", "half_round", "half_view")))


def run(_: argparse.Namespace) -> None:
    """Reconciling a million items"""
    print_costs()
    print()
    print_times()
