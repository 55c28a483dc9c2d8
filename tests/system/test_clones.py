"""Two processes with one name and one secret."""

import unittest

from rig import Case
from rig.origin import Origin
from rig.relay import Relay


class Clones(Case):
    def setUp(self):
        super().setUp()
        self.hub_address = self.address()
        self.hub = self.node("hub", links=[self.listening(self.hub_address)], pipelines=[{"via": "buoy"}])
        self.relay = self.closed_later(Relay(self.hub_address))
        self.original = self.buoy(self.origin, self.relay.address)
        self.hub.await_up("buoy")
        self.other_origin = self.closed_later(Origin())
        self.other_origin.serve("the other")

    def buoy(self, origin, address):
        return self.node("buoy", links=[self.dialling("hub", address)], pipelines=[{"origin": origin.url}])

    def test_a_clone_of_a_live_site_is_refused_and_both_ends_say_so(self):
        clone = self.buoy(self.other_origin, self.hub_address)

        for node in self.hub, clone:
            node.await_log("another process named buoy is connected")
            self.assertRegex(node.log, "warning.*another process")

        self.assertEqual({self.hub.post("/", "command").text for _ in range(50)}, {"hello"})
        self.assertEqual((self.relay.connections, self.other_origin.requests), (1, []))

    def test_a_name_that_differs_only_in_case_is_refused(self):
        other = self.node("Buoy", links=[self.dialling("hub", self.hub_address)])

        other.await_log("differs from that name only in case")
        self.assertFalse(self.hub.peer("Buoy")["up"])

    def test_a_site_that_restarts_takes_over_from_its_silent_connection(self):
        self.relay.delay = 3600

        restarted = self.buoy(self.other_origin, self.hub_address)

        restarted.await_up("hub")
        self.assertEqual(self.hub.post("/", "command").text, "the other")
        self.assertNotIn("another process", self.hub.log)


if __name__ == "__main__":
    unittest.main()
