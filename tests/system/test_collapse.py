"""Identical requests that are under way together."""

import itertools
import unittest

from rig import Case, Reply
from rig.wire import traffic

# However busy the machine, a held reply is then not taken for a long poll's.
PATIENT = {"collapse_wait": "1m"}


class Crowd(Case):
    """The origin numbers its replies, and holds those to /slow."""

    def setUp(self):
        super().setUp()
        self.reply_headers = {}
        numbers = itertools.count(1)
        self.origin.answer = lambda request: Reply(str(next(numbers)), headers=self.reply_headers)
        self.origin.hold("/slow")

    def pair(self, ship_pipeline=None, **plan):
        super().pair(ship_pipeline={**PATIENT, **(ship_pipeline or {})}, shore_pipeline=PATIENT, **plan)

    def finish(self, futures):
        self.origin.release()
        return sorted(future.result().text for future in futures)

    def three_at_once(self, headers=(None, None, None)):
        futures = [self.ship.begin_get("/slow", each) for each in headers]
        self.ship.await_active(3)
        return self.finish(futures)


class Collapse(Crowd):
    def test_three_clients_of_one_ship_cost_one_crossing(self):
        self.pair(security="plain")

        self.assertEqual(self.three_at_once(), ["1", "1", "1"])
        self.assertEqual(len(traffic(self.relay.out)), 1)

    def test_three_ships_cost_one_run_of_the_origin(self):
        address = self.address()
        shore = self.node("shore", links=[self.listening(address)],
                          pipelines=[{"origin": self.origin.url, **PATIENT}])
        ships = [self.node(name, links=[self.dialling("shore", address)], pipelines=[{"via": "shore"}])
                 for name in ("anna", "bella", "clara")]
        for ship in ships:
            ship.await_up("shore")

        futures = [ship.begin_get("/slow") for ship in ships]
        shore.await_active(3)

        self.assertEqual(self.finish(futures), ["1", "1", "1"])
        self.assertEqual(len(self.origin.requests), 1)

    def test_a_finished_reply_is_not_a_cache(self):
        self.pair()

        self.assertEqual([self.ship.get().text for _ in range(2)], ["1", "2"])

    def test_different_users_are_never_joined(self):
        self.pair()

        self.assertEqual(self.three_at_once([{"Cookie": "ann"}, {"Cookie": "bob"}, {}]), ["1", "2", "3"])

    def test_a_reply_that_sets_a_cookie_is_not_shared(self):
        self.pair()
        self.reply_headers["Set-Cookie"] = "session=new"

        self.assertEqual(self.three_at_once(), ["1", "2", "3"])

    def test_a_reply_that_is_marked_for_one_caller_or_one_use_is_not_shared(self):
        self.pair()

        for number, mark in enumerate([
                "Cache-Control: max-age=60, private", "Cache-Control: no-store", "Cache-Control: No-Cache",
                'Cache-Control: no-cache="X-Ticket"', "Cache-Control: must-revalidate, max-age=0",
                "Pragma: no-cache", "Expires: -1", "Vary: *", 'WWW-Authenticate: Digest nonce="1"']):
            with self.subTest(mark):
                self.reply_headers = dict([mark.split(": ")])
                self.origin.hold("/slow")
                self.assertEqual(len(set(self.three_at_once([{"X-Round": str(number)}] * 3))), 3)

    def test_a_caller_that_wants_an_answer_of_its_own_gets_one(self):
        self.pair()

        for headers in {"Cache-Control": "no-cache"}, {"Pragma": "no-cache"}, {"Prefer": "wait=30"}:
            self.origin.hold("/slow")
            self.assertEqual(len(set(self.three_at_once([headers] * 3))), 3)

    def test_collapse_can_be_turned_off_for_every_hop(self):
        self.pair(ship_pipeline={"collapse": False})

        self.assertEqual(self.three_at_once(), ["1", "2", "3"])

    def test_probes_each_get_an_answer_of_their_own(self):
        self.pair(ship_pipeline={"probe": True})

        self.assertEqual(self.three_at_once(), ["1", "2", "3"])

    def test_writes_are_never_joined(self):
        self.pair()

        futures = [self.ship.begin_post("/slow", "same") for _ in range(3)]
        self.origin.await_requests(3)

        self.assertEqual(self.finish(futures), ["1", "2", "3"])

    def test_a_caller_reads_its_own_writes(self):
        self.pair()
        before = self.ship.begin_get("/slow")
        self.origin.await_requests(1)

        self.assertEqual(self.ship.post("/log", "news").text, "2")
        after = self.ship.begin_get("/slow")
        self.ship.await_active(2)

        self.assertEqual(self.finish([before, after]), ["1", "3"])


class LongPolls(Crowd):
    def test_each_worker_gets_a_job_of_its_own(self):
        Case.pair(self)

        workers = [self.ship.begin_get("/slow") for _ in range(3)]
        self.origin.await_requests(3)
        self.assertEqual(self.finish(workers), ["1", "2", "3"])

        # By now the read is known for what it is, so a job that comes at once is not shared either.
        self.origin.hold("/slow")
        self.assertEqual(self.three_at_once(), ["4", "5", "6"])


class Limit(Crowd):
    def test_past_max_active_a_request_is_refused_unrun(self):
        node = self.node("solo", max_active=2, pipelines=[{"origin": self.origin.url}])
        futures = [node.begin_post("/slow", "work") for _ in range(2)]
        node.await_active(2)

        refusal = node.get()

        self.assertEqual(refusal.status, 503)
        self.assertIn("Retry-After", refusal.headers)
        self.assertIn("max_active", refusal.text)
        self.assertEqual(self.finish(futures), ["1", "2"])
        self.assertEqual(node.get().text, "3")


if __name__ == "__main__":
    unittest.main()
