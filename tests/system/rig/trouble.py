"""A ship with something to show in every part of its status."""

import datetime

from .files import FilesCase, entry, noise
from .origin import Reply
from .tools import wait_until

# A renewal is then at least a week away, whenever the test runs.
BUDGET = {"limit": "100KB/month", "renews_on": (datetime.date.today().day + 13) % 28 + 1}


class TroubleCase(FilesCase):
    def get_into_trouble(self, rejected_target="/bad"):
        """Its budget is used up, and its queue has delivered two writes, had one rejected and holds three."""
        self.plan_files(ship={"folders": [entry("send", self.source, peer="shore")]},
                        ship_link={"budget": BUDGET},
                        ship_pipeline={"queue": {"name": "readings", "max": "1MB", "retry_max": "50ms"}})
        self.origin.answer = lambda request: Reply(status=200 if request.body == b"good" else 422)
        self.relay.cut()
        self.start_pair()
        for target, body in ("/", "good"), (rejected_target, "bad"), ("/", "good"):
            self.assertEqual(self.ship.post(target, body).status, 202)
        self.relay.mend()
        wait_until(lambda: self.ship.status()["queues"][0]["waiting"] == 0, "the queue is empty")
        self.origin.serve(noise(110_000))
        self.ship.get("/photo")
        wait_until(lambda: self.ship.status()["budgets"][0]["stage"] == "exhausted", "the budget is used up")
        for _ in range(3):
            self.assertEqual(self.ship.post("/", "later").status, 202)
