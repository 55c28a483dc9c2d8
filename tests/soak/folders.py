"""A continuous folder: files keep changing at one end, and the other may hold only versions that were."""

import hashlib
import random
from pathlib import Path

from rig.files import contents

from .journal import Journal

NAMES = [f"{parent}file-{number}" for parent in ("", "deep/er/") for number in range(6)]
LARGEST = 60_000


class Folder:
    def __init__(self, parent: Path, sender: str, receiver: str, journal: Journal, seed: int) -> None:
        self.sender, self.receiver, self.journal = sender, receiver, journal
        self.name = f"{sender}-to-{receiver}"
        self.source, self.copy = parent / self.name / "source", parent / self.name / "copy"
        self.chance = random.Random(f"{seed}.{self.name}")
        self.versions: set[tuple[str, bytes]] = set()
        (self.source / "deep/er").mkdir(parents=True)
        # Most of the folder stays, so that no deletion waits for a person.
        for name in NAMES:
            (self.source / f"{name}-steady").touch()
            self.versions.add((f"{name}-steady", hashlib.sha256(b"").digest()))

    def entry(self, node: str) -> dict[str, object]:
        if node == self.sender:
            return {"name": self.name, "dir": self.source, "direction": "send", "peer": self.receiver,
                    "deletes": True, "settle": "200ms"}
        return {"name": self.name, "dir": self.copy, "direction": "receive", "peer": self.sender,
                "deletes": True}

    def next_pause(self) -> float:
        return self.chance.uniform(0, 4)

    def step(self) -> None:
        self.change(self.chance.choice(NAMES))
        for name, body in self.copied().items():
            self.journal.expect((name, hashlib.sha256(body).digest()) in self.versions,
                                f"{self.name}: the copy has a {name} that never was")

    def change(self, name: str) -> None:
        file = self.source / name
        if file.exists() and self.chance.random() < 0.15:
            file.unlink()
            self.journal.count("files", "deleted")
            return
        kept = file.read_bytes()[:self.chance.randrange(LARGEST)] if file.exists() else b""
        body = kept + self.chance.randbytes(self.chance.randrange(LARGEST - len(kept)))
        self.versions.add((name, hashlib.sha256(body).digest()))
        draft = self.source.with_name("draft")
        draft.write_bytes(body)
        draft.rename(file)
        self.journal.count("files", "written")

    def copied(self) -> dict[str, bytes]:
        return {name: body for name, body in contents(self.copy).items() if ".ibid-drafts" not in name}

    def is_in_step(self) -> bool:
        return bool(self.copied() == contents(self.source))
