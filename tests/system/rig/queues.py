"""A ship whose pipeline has a queue."""

from .reloading import Reloading
from .tools import ibid, wait_until


class QueueCase(Reloading):
    def plan(self, link=None, **queue):
        self.plan_pair(ship_pipeline={"queue": {"max": "1MB", "retry_max": "50ms", **queue}}, **(link or {}))

    def connected(self, link=None, **queue):
        self.plan(link, **queue)
        self.start_pair()
        self.await_link()

    def cut_off(self, link=None, **queue):
        self.plan(link, **queue)
        self.relay.cut()
        self.start_pair()

    def store(self, *bodies, target="/", headers=None):
        for body in bodies:
            self.assertEqual(self.ship.post(target, body, headers).status, 202)

    def queue(self):
        return self.ship.status()["queues"][0]

    def await_empty(self):
        with self.ship.showing_log():
            wait_until(lambda: self.queue()["waiting"] == 0, "the queue is empty")

    def deliver(self):
        self.relay.mend()
        self.await_empty()

    def received(self):
        return [request.body.decode() for request in self.origin.requests]

    def command(self, *words, status=0):
        result = ibid("queue", *words, "-c", self.ship.file)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr
