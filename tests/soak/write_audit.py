"""Judges the writes of one route, by what its client was told and what its origin ran."""

import threading

from .journal import Journal


class WriteAudit:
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

    def record(self, number: int) -> None:
        with self.lock:
            self.judge(number)
            self.ran.add(number)

    def judge(self, number: int) -> None:
        self.journal.expect(number not in self.ran, f"{self.name}: write {number} ran twice")

    def close(self) -> None:
        lost, intruders = sorted(self.accepted - self.ran), sorted(self.refused & self.ran)
        self.journal.expect(not lost, f"{self.name}: accepted writes were lost: {lost[:10]}")
        self.journal.expect(not intruders, f"{self.name}: refused writes ran: {intruders[:10]}")


class QueuedWriteAudit(WriteAudit):
    """Queued writes also keep their order, until those that were set aside are retried."""

    latest = -1
    retries = 0  # how many more runs are a person's doing

    def judge(self, number: int) -> None:
        latest, self.latest = self.latest, number
        if self.retries:
            self.retries -= 1
            self.journal.count("queued writes", "set aside and retried")
        elif number < latest and number not in self.ran:
            self.journal.fail(f"{self.name}: write {number} ran after {latest}")
        else:
            super().judge(number)
