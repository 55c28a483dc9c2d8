"""Where a request may go."""

import unittest

from rig import Case, readings


class Pipelines(Case):
    def test_the_first_match_wins_and_paths_match_by_whole_segments(self):
        node = self.node("solo", pipelines=[
            {"match": {"host": "weather"}, "origin": f"{self.origin.url}/by-host"},
            {"match": {"path": "/api"}, "origin": f"{self.origin.url}/by-path"}])

        statuses = [node.get("/api/tides", {"Host": "Weather"}).status, node.get("/api/tides").status,
                    node.get("/apiary").status, node.get("/api/%2e%2e/tides").status]

        self.assertEqual(statuses, [200, 200, 404, 400])
        self.assertEqual([request.target for request in self.origin.requests],
                         ["/by-host/api/tides", "/by-path/api/tides"])

    def test_from_keeps_other_peers_from_an_origin(self):
        self.pair(shore_pipeline={"match": {"from": ["tanker", "local"]}})

        refusal = self.ship.get()

        self.assertEqual(refusal.status, 404)
        self.assertRegex(refusal.text, "shore: no pipeline matches .* from ship")
        self.assertEqual(self.shore.get().text, "hello")

    def test_an_origin_that_is_down_is_a_503_at_the_far_end(self):
        self.pair(shore_pipeline={"origin": f"http://{self.address()}"})

        refusal = self.ship.get()

        self.assertEqual(refusal.status, 503)
        self.assertIn("Retry-After", refusal.headers)


class Hops(Case):
    def chain(self, shore_pipeline):
        """ship, then shore, then inland, which has the origin."""
        address = self.address()
        self.node("inland", links=[self.listening(address)], pipelines=[{"origin": self.origin.url}])
        self.plan_pair()
        self.shore.config["links"].append(self.dialling("inland", address))
        self.shore.config["pipelines"] = [shore_pipeline]
        self.start_pair()
        self.await_link()
        self.shore.await_up("inland")

    def test_a_hub_does_not_relay_between_its_peers_by_default(self):
        self.chain({"via": "inland"})

        self.assertEqual((self.ship.get().status, self.shore.get().status), (404, 200))

    def test_a_hub_relays_when_told_to_and_each_hop_saves(self):
        self.chain({"match": {"from": ["ship"]}, "via": "inland"})

        self.assertEqual(self.verdicts(readings(), readings(), readings(depth=1)), ["full", "same", "diff"])
        self.assertEqual(self.shore.peer("inland")["verdicts"], {"full": 1, "same": 1, "diff": 1})
        self.assertNotIn("Ibid-Hop", self.origin.requests[0].headers)

    def test_a_loop_ends_in_508(self):
        self.plan_pair(ship_pipeline={"match": {"from": ["local", "shore"]}})
        self.shore.config["pipelines"] = [{"match": {"from": ["ship"]}, "via": "ship"}]
        self.start_pair()
        self.await_link()

        answer = self.ship.get()

        self.assertEqual(answer.status, 508)
        self.assertIn("going round in a loop", answer.text)


if __name__ == "__main__":
    unittest.main()
