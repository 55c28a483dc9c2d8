"""A pipeline's queue: what its clients are told, and what reaches the origin."""

import json
import unittest

from rig import Reply, wait_until
from rig.node import ask
from rig.queues import QueueCase
from rig.raw import CHUNKED, Talker, head, request
from rig.wire import traffic


def numbers(count):
    return [str(number) for number in range(count)]


class Delivery(QueueCase):
    def test_while_the_link_is_up_the_client_hears_the_origin(self):
        self.connected()
        for status in 201, 400, 500:
            self.origin.serve("noted", status)
            answer = self.ship.post("/", str(status))
            self.assertEqual((answer.status, answer.text), (status, "noted"))
        self.assertEqual(self.received(), ["201", "400", "500"])
        self.assertEqual([self.queue()[key] for key in ("waiting", "delivered", "rejected")], [0, 1, 0])

    def test_writes_outlast_an_outage_on_every_kind_of_link(self):
        for link in {}, {"wire": "strict"}, {"mode": "fast"}:
            with self.subTest(link):
                self.origin.requests.clear()
                self.cut_off(link)
                bodies = [*numbers(40), "large" * 100_000, "", "last"]
                self.store(*bodies, target="/log?a=1", headers={"X-Sensor": "7"})
                self.assertEqual(self.ship.get().status, 503)
                self.deliver()
                self.assertEqual(self.received(), bodies)
                self.assertEqual({(r.target, r.headers["X-Sensor"], r.headers["Ibid-Hop"])
                                  for r in self.origin.requests}, {("/log?a=1", "7", None)})

    def test_a_new_write_does_not_overtake_but_a_read_does(self):
        self.cut_off()
        self.origin.hold("/slow")
        self.store("first", target="/slow")
        self.relay.mend()
        self.origin.await_requests(1)
        answer = ask(self.ship.http, "PUT", "/", "second")
        self.assertEqual((answer.status, answer.headers["Ibid-Queued"]), (202, "2"))
        self.assertEqual(self.ship.get().status, 200)
        self.origin.release()
        self.await_empty()
        self.assertEqual(self.received(), ["first", "", "second"])

    def test_a_slow_reply_becomes_202(self):
        self.connected(reply_wait="50ms")
        self.origin.hold("/")
        self.store("slow")
        self.origin.release()
        self.await_empty()
        self.assertEqual(self.received(), ["slow"])

    def test_a_busy_origin_is_an_outage(self):
        self.connected(attempts=1)
        statuses = [503, 429, 503]
        self.origin.answer = lambda request: Reply(status=statuses.pop(0) if statuses else 200)
        self.store("a")
        self.await_empty()
        self.assertEqual((self.received(), self.queue()["rejected"]), (["a"] * 4, 0))

    def test_an_origin_that_is_down_is_an_outage(self):
        self.plan(attempts=1)
        self.shore.config["pipelines"] = [{"origin": f"http://{self.address()}"}]
        self.start_pair()
        self.await_link()
        self.store("a", "b")
        self.shore.stop()
        self.shore.config["pipelines"] = [{"origin": self.origin.url}]
        self.shore.start()
        self.await_empty()
        self.assertEqual(self.received(), ["a", "b"])

    def test_a_hub_with_a_queue_only_relays(self):
        self.plan()
        beyond = self.address()
        self.shore.config["links"].append(self.dialling("office", beyond))
        self.shore.config["pipelines"] = [
            {"match": {"from": ["ship"]}, "via": "office", "queue": {"max": "1MB"}}]
        self.start_pair()
        self.await_link()
        self.store(*numbers(50))
        self.assertEqual(self.shore.status()["queues"][0]["waiting"], 0)
        office = self.node("office", links=[self.listening(beyond)], pipelines=[{"origin": self.origin.url}],
                           access_log=True)
        self.await_empty()
        self.assertEqual(self.received(), numbers(50))
        office.stop()
        self.assertEqual(office.log.count("POST"), 50)

    def test_a_client_cannot_number_its_own_write(self):
        # In fast mode the ship has no terms of its own, so the client's would come first.
        self.pair(mode="fast")
        for body in b"a", b"b":
            client = self.closed_later(Talker(self.ship.http.connect()))
            client.say(head("POST / HTTP/1.1", "Ibid-Hop: queue=1", "Ibid-Hop: 1", "Host: station",
                            "Content-Length: 1"), body)
            client.hear_message()
        self.assertEqual(self.received(), ["a", "b"])

    def test_a_full_queue_refuses_and_loses_nothing(self):
        self.cut_off(max="2000B")
        bodies = [letter * 500 for letter in "abc"]
        self.store(*bodies)
        answer = self.ship.post("/", "d" * 500)
        self.assertEqual(answer.status, 503)
        self.assertIn("the queue is full", answer.text)
        self.assertIn("Retry-After", answer.headers)
        self.assertEqual(self.ship.post("/", "e" * 2000).status, 413)
        self.assertEqual([self.queue()[key] for key in ("waiting", "refused", "max")], [3, 1, 2000])
        self.deliver()
        self.assertEqual(self.ship.post("/", "f" * 500).status, 200)
        self.assertEqual(self.received(), [*bodies, "f" * 500])

    def test_a_write_may_have_a_body_of_4_mib_and_no_trailers(self):
        self.cut_off(max="10MB")
        self.store(bytes(4 << 20))
        for status, write in [(413, request("POST /", "Content-Length: 4194305") + bytes(4194305)),
                              (501, request("POST /", CHUNKED) + b"0\r\nSum: 1\r\n\r\n")]:
            client = self.closed_later(Talker(self.ship.http.connect()))
            client.say(write)
            self.assertEqual(client.hear_head().status, status)
        self.deliver()
        self.assertEqual([len(each.body) for each in self.origin.requests], [4 << 20])

    def test_32_writes_or_1_mib_cross_at_once(self):
        def assert_crossing(count, sizes):
            before = len(traffic(self.relay.out))
            self.origin.hold("/")
            self.store(*map(bytes, sizes))
            wait_until(lambda: len(traffic(self.relay.out)) >= before + count, "they have crossed")
            self.assertEqual(self.ship.get("/behind").status, 200)
            self.assertEqual(len(traffic(self.relay.out)), before + count + 1)
            weight = self.queue()["bytes"]
            self.origin.release()
            self.await_empty()
            return weight

        self.connected({"security": "plain", "wire": "strict"}, max="2MB", reply_wait="1ms")
        assert_crossing(32, [1] * 33)
        half = (1 << 19) - (assert_crossing(1, [500000]) - 500000)
        assert_crossing(2, [half, half])
        assert_crossing(1, [half, half + 1])

    def test_the_queue_adds_under_two_bytes_to_a_write(self):
        def cost(**pipeline):
            self.pair(ship_pipeline=pipeline)
            for number in range(120):
                if number == 20:
                    before = self.relay.size()
                reading = {"sensor": "tide", "time": 1700000000 + 60 * number, "cm": number * 7 % 31}
                self.assertEqual(self.ship.post("/", json.dumps(reading)).status, 200)
            return (self.relay.size() - before) / 100

        plain, queued = cost(), cost(queue={"max": "1MB"})
        print(f"bytes on the link for each write: {plain} with no queue, {queued} with one")
        self.assertLess(queued, plain + 2)


if __name__ == "__main__":
    unittest.main()
