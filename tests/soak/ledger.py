"""Judges the writes of one route, by what its client was told and what its origin ran."""

import threading
from dataclasses import dataclass

from .journal import Journal

# Seconds from a write's run to its answer being on disk, at the very most.
LONGEST_WINDOW = 3


@dataclass
class Life:
    """One process of a node."""

    killed_at: float | None = None


@dataclass
class Run:
    number: int
    life: Life
    time: float


class Ledger:
    """For plain writes: none runs twice, one that was accepted runs, and one that was refused does not."""

    def __init__(self, name: str, journal: Journal) -> None:
        self.name, self.journal = name, journal
        self.accepted: set[int] = set()
        self.refused: set[int] = set()
        self.ran: set[int] = set()
        self.lock = threading.Lock()

    def told(self, number: int, status: int) -> None:
        with self.lock:
            if status in (200, 202):
                self.accepted.add(number)
            elif status == 503:
                self.refused.add(number)
            self.journal.expect(status != 200 or number in self.ran,
                                f"{self.name}: write {number} got 200 without having run")

    def record(self, run: Run) -> None:
        with self.lock:
            self.judge(run)
            self.ran.add(run.number)

    def judge(self, run: Run) -> None:
        self.journal.expect(run.number not in self.ran, f"{self.name}: write {run.number} ran twice")

    def close(self) -> None:
        lost, intruders = sorted(self.accepted - self.ran), sorted(self.refused & self.ran)
        self.journal.expect(not lost, f"{self.name}: accepted writes were lost: {lost[:10]}")
        self.journal.expect(not intruders, f"{self.name}: refused writes ran: {intruders[:10]}")


class QueueLedger(Ledger):
    """Queued writes also keep their order, and have the one window of doc/queue.md."""

    latest: Run | None = None

    def judge(self, run: Run) -> None:
        latest, self.latest = self.latest, run
        if latest and is_in_window(latest, run):
            self.journal.count("queued writes", "run again in the window")
        elif latest and run.number < latest.number and run.number not in self.ran:
            self.journal.fail(f"{self.name}: write {run.number} ran after {latest.number}")
        else:
            super().judge(run)


def is_in_window(latest: Run, run: Run) -> bool:
    """Whether `run` repeats the last write of a far node that was killed just as it ran it."""
    killed_at = latest.life.killed_at
    return (run.number == latest.number and run.life is not latest.life and killed_at is not None and
            killed_at - latest.time < LONGEST_WINDOW)
