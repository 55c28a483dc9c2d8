"""What has happened and what has gone wrong. A failure does not end the run, so one run can show several."""

import threading
import time
from collections import Counter
from pathlib import Path

MOST_PRINTED = 20


class Journal:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.counts: dict[str, Counter[str]] = {}
        self.failures: list[str] = []
        self.lock = threading.Lock()

    def count(self, subject: str, outcome: str) -> None:
        with self.lock:
            self.counts.setdefault(subject, Counter())[outcome] += 1

    def note(self, event: str) -> None:
        """With the time, to be read beside the nodes' logs."""
        with self.lock, self.file.open("a") as file:
            print(time.strftime("%T", time.gmtime()), event, file=file)

    def fail(self, why: str) -> None:
        self.failures.append(why)
        self.note(f"FAILURE: {why}")
        if len(self.failures) <= MOST_PRINTED:
            print(f"FAILURE: {why}")

    def expect(self, holds: bool, otherwise: str) -> None:
        if not holds:
            self.fail(otherwise)

    def print_counts(self) -> None:
        for subject, outcomes in sorted(self.counts.items()):
            print(f"{subject}:", ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common()))
