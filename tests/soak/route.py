"""A way from one node's clients to another node's origin, and what the two ends know of its traffic."""

from collections import Counter

from .journal import Journal
from .write_audit import WriteAudit, QueuedWriteAudit

# Each link in both directions, and then each two in a row.
PATHS = [("ship", "shore"), ("shore", "ship"), ("ship", "buoy"), ("buoy", "ship"), ("buoy", "shore"),
         ("shore", "buoy"), ("buoy", "ship", "shore"), ("ship", "shore", "buoy"), ("shore", "buoy", "ship")]
SERIAL_ENDS = {"ship", "buoy"}


class Route:
    def __init__(self, path: tuple[str, ...], journal: Journal) -> None:
        self.path = path
        self.host = ".".join(path)
        self.is_slow = any(set(hop) == SERIAL_ENDS for hop in zip(path, path[1:]))
        self.versions: Counter[str] = Counter()  # of each table, as the origin last served it
        self.verdicts: Counter[str] = Counter()  # of its polls, with "" for each that was not served
        self.audits = {"plain": WriteAudit(f"{self.host}/plain", journal),
                       "queued": QueuedWriteAudit(f"{self.host}/queued", journal)}

    def was_well_used(self) -> bool:
        """A run in which little was served, or little was coded, has shown little."""
        return self.verdicts[""] < self.verdicts.total() / 2 and {"same", "diff"} <= self.verdicts.keys()
