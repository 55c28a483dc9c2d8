"""Which earlier message a new one is compared with."""

import unittest

from rig import Case, Reply, readings


class Identity(Case):
    def test_without_identity_keys_queries_share_a_template(self):
        self.pair()
        self.cross(readings(), "/api?entity=tide")

        self.assertEqual(self.cross(readings(depth=1), "/api?entity=wind").verdict, "diff")

    def test_an_identity_key_in_the_query_makes_a_template_for_each_value(self):
        self.pair(ship_pipeline={"identity": {"query": ["entity"]}})
        targets = ["/api?entity=tide&at=1", "/api?entity=wind&at=1", "/api?at=2&entity=tide"]

        verdicts = [self.cross(readings(depth=depth), target).verdict for depth, target in enumerate(targets)]

        self.assertEqual(verdicts, ["full", "full", "diff"])

    def test_an_identity_key_in_the_body_makes_a_template_for_each_value(self):
        self.pair(ship_pipeline={"identity": {"body": ["kind"]}})
        bodies = [readings(kind="tide"), readings(kind="wind"), readings(kind="tide", depth=1)]

        verdicts = [self.ship.post("/log", body).details["request"] for body in bodies]

        self.assertEqual(verdicts, ["full", "full", "diff"])
        self.assertEqual([request.body.decode() for request in self.origin.requests], bodies)

    def test_doubled_slashes_share_a_template_and_reach_the_origin_as_typed(self):
        self.pair(ship_pipeline={"match": {"path": "/api/tides"}})
        self.cross(readings(), "/api/tides")

        self.assertEqual(self.cross(readings(depth=1), "//api///tides").verdict, "diff")
        self.assertEqual(self.origin.requests[-1].target, "//api///tides")


class Replies(Case):
    def setUp(self):
        super().setUp()
        self.pair()

    def test_a_reply_is_compared_with_the_last_to_the_same_request(self):
        for expected in ["full", "diff"], ["same", "same"]:
            verdicts = [self.cross(readings(port=port), f"/tides?port={port}").verdict for port in (1, 2)]
            self.assertEqual(verdicts, expected)

    def test_a_304_does_not_displace_the_200(self):
        self.cross(readings())
        self.cross("", request_headers={"If-None-Match": '"1"'}, status=304)
        self.cross("", status=304)

        self.assertEqual(self.cross(readings()).verdict, "same")

    def test_a_new_date_costs_nothing(self):
        self.cross(readings(), headers={"Date": "Mon, 01 Jan 2024 00:00:00 GMT"})

        answer = self.cross(readings(), headers={"Date": "Mon, 01 Jan 2024 00:00:01 GMT"})

        self.assertEqual((answer.verdict, len(answer.headers.get_all("Date"))), ("same", 1))

    def test_many_requests_of_one_template_at_once_cause_no_misses(self):
        self.origin.answer = lambda request: Reply(readings(asked=request.target))
        self.relay.delay = 0.005
        targets = [f"/tides?port={number}" for number in range(60)]

        futures = [self.ship.begin_get(target) for target in targets]

        self.assertEqual([future.result().text for future in futures],
                         [readings(asked=target) for target in targets])
        self.assertEqual(self.ship.peer("shore")["misses"], 0)


if __name__ == "__main__":
    unittest.main()
