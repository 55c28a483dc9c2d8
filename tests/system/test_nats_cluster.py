"""Several hub processes with one name, on a cluster of three servers."""

import collections
import itertools
import threading
import unittest

from rig import Reply, readings, wait_until
from rig.nats import NatsCase

VESSELS = 6
HASTY = {"keepalive": "1s", "dead_after": "2s"}


class Cluster(NatsCase):
    def start_cluster(self):
        routes = [self.address() for _ in range(3)]
        self.servers = [self.server(cluster={"name": "sea", "listen": str(own),
                                             "routes": [f"nats://{earlier}" for earlier in routes[:number]]})
                        for number, own in enumerate(routes)]

    def urls_from(self, number):
        return [self.servers[(number + step) % 3].url for step in range(3)]

    def start_hub(self, number):
        hub = self.node("hub", links=[self.link(self.urls_from(number), **HASTY)],
                        pipelines=[{"origin": self.origin.url}])
        hub.await_log("nats: connected")
        return hub

    def start_vessel(self, number):
        return self.node(f"v{number}", links=[self.link(self.urls_from(number), peer="hub", **HASTY)],
                         pipelines=[{"via": "hub"}])

    def write_until_told(self, vessel):
        for number in itertools.takewhile(lambda _: not self.enough.wait(0.01), itertools.count()):
            note = f"{vessel.name} {number}"
            answer = vessel.post("/log", note)
            self.statuses[note] = answer.status
            if answer.status == 200:
                self.assertEqual(answer.text, readings(note=note))
                self.served[vessel.name] += 1

    def await_everyone_served(self):
        before = self.served.copy()
        wait_until(lambda: any(writer.done() for writer in self.writers) or all(
            self.served[vessel.name] >= before[vessel.name] + 10 for vessel in self.vessels), "all succeed")

    def vessels_of(self, hub):
        return sum(peer["up"] for peer in hub.status()["peers"])

    def test_it_outlives_a_server_and_a_hub(self):
        self.origin.answer = lambda request: Reply(readings(note=request.body.decode()))
        self.start_cluster()
        hubs = [self.start_hub(number) for number in range(3)]
        self.vessels = [self.start_vessel(number) for number in range(VESSELS)]
        self.statuses, self.served, self.enough = {}, collections.Counter(), threading.Event()
        self.addCleanup(self.enough.set)
        self.writers = [vessel.clients.submit(self.write_until_told, vessel) for vessel in self.vessels]
        self.await_everyone_served()

        self.servers[0].kill()
        self.await_everyone_served()
        busiest = max(hubs, key=self.vessels_of)
        busiest.kill()
        self.await_everyone_served()
        self.enough.set()
        for writer in self.writers:
            writer.result()

        runs = collections.Counter(request.body.decode() for request in self.origin.requests)
        allowed_runs = {200: [1], 503: [0], 502: [0, 1], 504: [0, 1]}
        for note, status in self.statuses.items():
            self.assertIn(runs[note], allowed_runs[status], f"{note} was answered {status}")

    def test_hubs_share_new_connections(self):
        self.start_cluster()
        hubs = [self.start_hub(0), self.start_hub(0)]

        def both_have_been_met():
            vessel = self.start_vessel(1)
            vessel.await_up("hub")
            vessel.stop()
            return all(hub.status()["peers"] for hub in hubs)

        wait_until(both_have_been_met, "each hub has had a connection")


if __name__ == "__main__":
    unittest.main()
