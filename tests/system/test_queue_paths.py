"""Queues away from the plain pair: at a gateway, in a mesh, on a radio, and before a troubled far end."""

import random
import unittest

from rig import wait_until
from rig.cable import Cable
from rig.queues import QueueCase
from rig.raw import RawCase, head, reply


class Paths(QueueCase):
    def test_a_gateway_queues_its_own_writes_and_its_peers_in_one_order(self):
        self.plan()
        aboard = self.address()
        self.ship.config["links"].append(self.listening(aboard))
        self.ship.config["pipelines"][0]["match"] = {"from": ["local", "winch"]}
        self.relay.cut()
        self.start_pair()
        winch = self.node("winch", links=[self.dialling("ship", aboard)], pipelines=[{"via": "ship"}])
        winch.await_up("ship")
        bodies = [str(number) for number in range(20)]
        for body, node in zip(bodies, [self.ship, winch] * 10):
            self.assertEqual(node.post("/", body).status, 202)
        self.deliver()
        self.assertEqual(self.received(), bodies)

    def test_a_mesh_waits_for_a_route_but_not_for_a_pipeline(self):
        self.plan(attempts=2)
        mesh = {"accept": "*", "debounce": "10ms"}
        self.ship.config["mesh"] = mesh
        self.ship.config["pipelines"][0].update(via="mesh", match={"host": "logbook"})
        self.shore.config["mesh"] = {**mesh, "advertise": "other"}
        self.shore.config["pipelines"][0]["match"] = {"path": "/known"}
        self.start_pair()
        wait_until(lambda: self.ship.status()["routes"], "the ship has heard from the mesh")
        for target in "/known", "/unknown":
            self.store(target, target=target, headers={"Host": "logbook"})
        self.shore.config["mesh"]["advertise"] = "logbook"
        self.reload(self.shore)
        self.await_empty()
        self.assertEqual(self.received(), ["/known"])
        [rejection] = self.queue()["rejections"]
        self.assertEqual((rejection["target"], rejection["status"]), ("/unknown", 404))

    def test_a_write_counts_once_against_the_max_active_of_the_far_node(self):
        self.plan()
        self.shore.config["max_active"] = 1
        self.start_pair()
        self.await_link()
        self.assertEqual(self.ship.post("/", "a").status, 200)

    def test_a_noisy_radio_carries_each_write_once_though_the_sender_is_killed(self):
        paths = [self.folder / "ship-radio", self.folder / "shore-radio"]
        link = {"transport": "serial", "baud": 57600, "redial_max": "200ms"}
        self.ship = self.new_node("ship", links=[{**link, "peer": "shore", "device": paths[0]}],
                                  pipelines=[{"via": "shore", "queue": {"max": "1MB", "retry_max": "50ms"}}])
        self.shore = self.new_node("shore", links=[{**link, "peer": "ship", "device": paths[1]}],
                                   pipelines=[{"origin": self.origin.url}])
        self.start_pair()
        # The long ones are overtaken on the line by those behind them.
        bodies = [random.Random(number).randbytes(1500 if number % 20 == 5 else 4).hex()
                  for number in range(40)]
        self.store(*bodies)

        self.origin.hold("/")
        cable = self.closed_later(Cable(paths, 57600, noise=0.02))
        self.origin.await_requests(1)
        self.ship.kill()
        cable.ends[0].forget_owner()
        self.origin.release()
        self.ship.start()
        self.await_empty()
        self.assertEqual(self.received(), bodies)
        self.assertGreater(cable.garbled, 0)


class BrokenOrigin(QueueCase, RawCase):
    def test_a_failure_whose_reply_is_cut_off_uses_up_an_attempt(self):
        self.plan(attempts=2)
        self.shore.config["pipelines"] = [{"origin": f"http://{self.site_address}"}]
        self.relay.cut()
        self.start_pair()
        self.store("poison", "next")
        self.relay.mend()
        for _ in range(2):
            origin = self.accept()
            self.assertEqual(origin.hear_message(), b"poison")
            origin.say(head("HTTP/1.1 500 Oops", "Content-Length: 100"), b"it ends he")
            origin.close()
        origin = self.accept()
        self.assertEqual(origin.hear_message(), b"next")
        origin.say(reply())
        self.await_empty()
        self.assertEqual(self.queue()["rejections"][0]["status"], 500)


if __name__ == "__main__":
    unittest.main()
