"""Fallback links, lists of peers, fleets and the mesh."""

import os
import re
import shutil
import signal
import unittest

from rig import SOURCE, Case, Reply, ibid, readings, wait_until
from rig.relay import Relay
from rig.reloading import Reloading


class Failover(Case):
    def test_references_follow_a_peer_to_its_fallback_and_back(self):
        self.plan_pair(ship_link={"failback_after": "200ms"}, ship_pipeline={"wait_for_link": "20s"})
        fallback = self.closed_later(Relay(self.link_address))
        self.ship.config["links"].append(self.dialling("shore", fallback.address, wire="strict"))
        self.start_pair()
        self.await_link()
        self.cross(readings())
        self.assertEqual(fallback.connections, 0)

        self.relay.cut()
        self.assertEqual(self.cross(readings()).verdict, "same")
        self.assertEqual(self.ship.peer("shore")["wire"], "strict")

        self.relay.mend()
        wait_until(lambda: self.ship.peer("shore")["wire"] == "compact", "it has moved back")
        self.assertEqual((self.cross(readings()).verdict, fallback.connections), ("same", 1))

    def start_with_room_for_six(self, wait_for_link, *other_pipelines):
        """The ship has a fallback, and six of its requests may wait for a link."""
        self.plan_pair(ship_pipeline={"wait_for_link": wait_for_link})
        self.fallback = self.closed_later(Relay(self.link_address))
        self.ship.config["max_active"] = 8
        self.ship.config["links"] += [self.dialling("shore", self.fallback.address)]
        self.ship.config["pipelines"][:0] = other_pipelines
        self.start_pair()
        self.await_link()
        self.origin.serve("calm")

    def crowd(self, **absent):
        """Has the ship hold so many requests for each of these peers."""
        fleet = {"match": {"host": "{peer}.fleet"}, "via": "{peer}", "wait_for_link": "1h"}
        self.start_with_room_for_six("1h", fleet)
        held = 0
        for name, count in absent.items():
            host = {"Host": f"{name}.fleet"}
            for number in range(count):
                self.ship.begin_get(f"/{number}", host)
            held += count
            self.ship.await_active(held)
            self.assertIn("share of max_active", self.ship.get("/more", host).text)

    def test_an_absent_peer_leaves_others_room_to_wait(self):
        self.crowd(buoy=5)
        for _ in range(2):
            self.fallback.cut()
            self.relay.cut()
            self.ship.await_down("shore")
            waiting = self.ship.begin_get()
            self.ship.await_active(6)
            self.relay.mend()
            self.assertEqual(waiting.result().text, "calm")

    def test_a_request_under_way_falls_back_though_no_more_may_wait(self):
        self.crowd(buoy=5, mast=1)
        self.origin.hold("/")
        under_way = self.ship.begin_get()
        self.origin.await_requests(1)

        self.relay.cut()
        wait_until(lambda: self.fallback.connections, "it has fallen back")
        self.origin.release()
        self.assertEqual(under_way.result().text, "calm")

    def test_those_that_wait_to_fall_back_count_towards_their_peer_s_share(self):
        self.start_with_room_for_six("5s")
        self.origin.hold("/")
        under_way = [self.ship.begin_get(headers={"Number": str(number)}) for number in range(6)]
        self.origin.await_requests(6)

        self.fallback.cut()
        self.relay.cut()
        self.ship.await_down("shore")
        self.assertIn("share of max_active", self.ship.get("/more").text)
        self.origin.release()
        self.relay.mend()
        self.assertEqual({each.result().text for each in under_way}, {"calm"})


class TwoPeers(Case):
    def lose_a_write(self, body, **pipeline):
        """Returns the client's status, and how often the write ran."""
        address = self.address()
        self.node("spare", links=[self.listening(address)], pipelines=[{"origin": self.origin.url}])
        self.plan_pair(ship_pipeline={"via": ["shore", "spare"], **pipeline})
        self.ship.config["links"].append(self.dialling("spare", address))
        self.start_pair()
        self.await_link()
        self.ship.await_up("spare")
        self.origin.hold("/orders")
        write = self.ship.begin_post("/orders", body)
        self.origin.await_requests(1)
        self.relay.cut()
        self.ship.await_down("shore")
        self.origin.release()
        return write.result().status, len(self.origin.requests)

    def test_a_write_that_was_sent_stays_lost_and_the_next_goes_to_the_next_peer(self):
        self.assertEqual(self.lose_a_write("rope"), (502, 1))
        self.assertEqual(self.ship.post("/orders", "tar").status, 200)

    def test_idempotent_lets_it_go_again(self):
        self.assertEqual(self.lose_a_write("rope", idempotent=True), (200, 2))
        self.assertEqual(self.origin.requests[1].body, b"rope")

    def test_but_not_if_its_body_was_too_large_to_keep(self):
        self.assertEqual(self.lose_a_write("rope" * 20000, idempotent=True), (502, 1))


class Waiting(Case):
    def setUp(self):
        super().setUp()
        self.plan_pair(ship_pipeline={"wait_for_link": "1h"})
        self.ship.start()

    def test_a_large_upload_waits_for_the_link(self):
        body = bytes(range(256)) * 20000
        write = self.ship.begin_post("/", body)
        self.ship.await_active(1)

        self.shore.start()

        self.assertEqual((write.result().status, self.origin.requests[0].body), (200, body))

    def test_a_stopping_node_refuses_what_waits(self):
        write = self.ship.begin_post("/", "rope")
        self.ship.await_active(1)

        self.ship.stop()

        self.assertEqual(write.result().status, 503)


class Fleet(Case):
    """The hub and vessel of etc/, on ports of the test's own."""

    def setUp(self):
        super().setUp()
        self.link_address = self.address()
        self.origin.answer = lambda request: Reply(request.target)
        self.hub = self.new_node("hub")
        (self.hub.folder / "vessels").mkdir()

    def start_example(self, node, example, *changes):
        ports = {"09": self.link_address, "00": node.http, "01": node.admin,
                 "80": f"127.0.0.1:{self.origin.port}/{node.name}"}
        text = (SOURCE / "etc" / example).read_text()
        for old, new in changes:
            text = text.replace(old, new)
        node.start(text=re.sub(r"127\.0\.0\.1:\d\d(\d\d)", lambda found: str(ports[found[1]]), text))

    def launch(self, *hub_changes):
        self.petrel, self.skua = self.new_node("petrel"), self.new_node("Skua")
        for vessel in self.petrel, self.skua:
            shutil.copy(self.new_secret(self.hub.folder / "vessels" / f"{vessel.name}.secret"), vessel.folder)
        self.start_example(self.hub, "hub.yaml", *hub_changes)
        for vessel in self.petrel, self.skua:
            self.start_example(vessel, "vessel.yaml", ("petrel", vessel.name))
            self.hub.await_up(vessel.name)

    def test_one_pipeline_reaches_each_vessel_in_any_case_and_reads_are_not_joined(self):
        self.launch()
        self.origin.hold("/petrel/log")
        first = self.hub.begin_get("/log", {"Host": "PETREL.Fleet"})
        self.origin.await_requests(1)

        self.assertEqual(self.hub.get("/log", {"Host": "skua.fleet:80"}).text, "/Skua/log")
        self.origin.release()
        self.assertEqual(first.result().text, "/petrel/log")
        self.assertEqual(self.petrel.get("/log", {"Host": "office"}).text, "/hub/log")

    def test_an_unknown_vessel_is_refused_and_not_remembered(self):
        self.launch(("5s", "10ms"))

        statuses = [self.hub.get("/", {"Host": host}).status for host in ("tern.fleet", ".fleet", "fleet")]

        self.assertEqual(statuses, [503, 404, 404])
        self.assertCountEqual([peer["name"] for peer in self.hub.status()["peers"]], ["petrel", "Skua"])

    def test_only_a_vessel_named_in_from_reaches_another(self):
        self.launch(('.fleet"}', '.fleet", from: [local, Skua]}'))

        self.assertEqual(self.petrel.get("/", {"Host": "skua.fleet"}).status, 404)
        self.assertEqual(self.skua.get("/", {"Host": "petrel.fleet"}).text, "/petrel/")

    def test_deleting_a_secret_drops_that_vessel_alone(self):
        self.launch()

        (self.hub.folder / "vessels" / "petrel.secret").unlink()
        self.hub.process.send_signal(signal.SIGHUP)

        self.hub.await_down("petrel")
        self.assertEqual(self.hub.get("/", {"Host": "skua.fleet"}).status, 200)


class Mesh(Reloading):
    """ship and buoy each dial shore, and buoy has the origin."""

    def launch(self, relays_for=("ship",), **shore_mesh):
        mesh = {"accept": "*", "debounce": "10ms"}
        self.plan_pair(ship_pipeline={"via": "mesh"})
        self.ship.config["mesh"] = mesh
        self.shore.config["mesh"] = {**mesh, "advertise": "shore", **shore_mesh}
        self.shore.config["pipelines"] = [{"match": {"from": ["local", *relays_for]}, "via": "mesh"}]
        self.buoy = self.node("buoy", links=[self.dialling("shore", self.link_address)],
                              pipelines=[{"origin": self.origin.url}],
                              mesh={**mesh, "advertise": ["Tide.buoy", "payroll"]})
        self.start_pair()

    def await_routes(self, node, routes):
        wait_until(lambda: {route["host"]: route["path"] for route in node.status()["routes"]} == routes,
                   f"{node.name} has the routes {routes}")

    def test_a_route_spreads_is_shown_and_is_withdrawn(self):
        self.launch(accept="*.{peer}")
        self.await_routes(self.ship, {"shore": ["shore"], "Tide.buoy": ["shore", "buoy"]})
        self.assertEqual(self.ship.get("/", {"Host": "tide.BUOY"}).text, "hello")
        self.assertRegex(ibid("status", "-c", self.ship.file).stdout, r"Tide\.buoy +shore, buoy\n")

        self.buoy.stop()

        self.await_routes(self.ship, {"shore": ["shore"]})
        self.assertEqual([self.ship.get("/", {"Host": host}).status for host in ("tide.buoy", "payroll")],
                         [503, 404])

    def test_a_neighbour_may_have_patterns_of_its_own(self):
        self.launch(accept_from={"buoy": ["pay*"]})
        self.await_routes(self.ship, {"shore": ["shore"], "payroll": ["shore", "buoy"]})

    def test_a_node_offers_no_route_that_it_would_not_relay(self):
        self.launch(relays_for=())
        self.await_routes(self.shore, {"payroll": ["buoy"], "Tide.buoy": ["buoy"]})
        self.ship.stop()
        self.ship.start()
        self.await_routes(self.ship, {"shore": ["shore"]})

    def test_routes_spread_over_a_link_whose_budgets_are_spent(self):
        self.plan_pair(budget={"limit": "100KB/month"})
        self.ship.config["mesh"] = {"accept": "*", "debounce": "1ms"}
        self.shore.config["mesh"] = {"advertise": "shore", "debounce": "1ms"}
        self.start_pair()
        self.await_routes(self.ship, {"shore": ["shore"]})
        self.origin.answer = lambda request: Reply(os.urandom(20_000))
        wait_until(lambda: "is exhausted" in self.ship.get().text, "the budget is spent")

        self.shore.config["mesh"]["advertise"] = "quay"
        self.reload(self.shore)
        self.await_routes(self.ship, {"quay": ["shore"]})

    def test_a_peer_outside_the_mesh_hears_nothing_and_no_client_reads_a_table(self):
        self.launch()
        yacht = self.node("yacht", links=[self.dialling("shore", self.link_address)],
                          pipelines=[{"via": "shore"}])
        yacht.await_up("shore")
        wait_until(lambda: len(self.ship.status()["routes"]) == 3, "the routes have spread")
        self.buoy.stop()
        self.await_routes(self.ship, {"shore": ["shore"]})

        for node in yacht, self.ship, self.shore:
            self.assertEqual(node.get("/routes", {"Host": "Link.invalid."}).status, 404)
        self.assertEqual(yacht.peer("shore")["http_bytes"], 0)


if __name__ == "__main__":
    unittest.main()
