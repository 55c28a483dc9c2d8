"""Uploads with Expect: 100-continue."""

import random
import unittest

from rig.raw import CHUNKED, LAST_CHUNK, RawCase, chunk, head, reply, request

EXPECT = "Expect: 100-continue"
CONTINUE = head("HTTP/1.1 100 Continue")
BODY = random.Random(0).randbytes(100_000)
UPLOAD = request("PUT /firmware", EXPECT, f"Content-Length: {len(BODY)}")
REFUSAL = reply(b"log in", "Connection: close", status="HTTP/1.1 401 Unauthorized")
STORED = reply(b"stored", "Connection: close")


class OneHop(RawCase):
    def setUp(self):
        super().setUp()
        self.start()

    def start(self):
        self.raw_pair()

    def finish_upload(self, client, origin, answer=STORED):
        self.assertEqual(client.hear_head().status, 100)
        client.say(BODY)
        origin = origin or self.accept().hear_head()
        self.assertTrue(origin.hear_body() == BODY)
        origin.say(answer)
        client.hear_message()
        return client

    def test_a_refusal_keeps_the_body_off_the_link_though_the_client_did_not_wait(self):
        before = self.relay.size()
        client, origin = self.begin(UPLOAD, BODY)
        origin.say(REFUSAL)
        self.assert_fault(client, 401, "log in")
        self.assertLess(self.relay.size() - before, 2000)

    def test_a_client_that_waits_hears_the_refusal_and_no_100(self):
        for framing in CHUNKED, "Content-Length: 100000000":
            client, origin = self.begin(request("PUT /", EXPECT, framing))
            origin.say(REFUSAL)
            self.assert_fault(client, 401, "log in")

    def test_the_origins_100_lets_the_body_go(self):
        client, origin = self.begin(request("PUT /", EXPECT, CHUNKED))
        self.assertEqual(origin.headers["Expect"], "100-continue")
        origin.say(CONTINUE)
        self.assertEqual(client.hear_head().status, 100)
        client.say(chunk(BODY), LAST_CHUNK)
        self.assertTrue(origin.hear_body() == BODY)

    def test_an_origin_that_never_sends_100_gets_the_body(self):
        self.assertEqual(self.finish_upload(*self.begin(UPLOAD)).status, 200)


class SeveralHops(OneHop):
    def start(self):
        far = self.address()
        self.node("far", links=[self.listening(far)], pipelines=[{"origin": f"http://{self.site_address}"}])
        self.plan_pair()
        self.shore.config["links"].append(self.dialling("far", far))
        self.shore.config["pipelines"] = [{"match": {"from": ["ship"]}, "via": "far"}]
        self.start_pair()
        self.await_link()
        self.shore.await_up("far")


class Particulars(RawCase):
    finish_upload = OneHop.finish_upload

    def test_an_origin_that_answers_417_is_asked_without_expect(self):
        self.raw_pair()
        client, origin = self.begin(UPLOAD)
        origin.say(reply(b"", status="HTTP/1.1 417 Expectation Failed"))
        origin = self.accept().hear_head()
        self.assertNotIn("Expect", origin.headers)
        self.assertEqual(self.finish_upload(client, origin).status, 200)

    def test_a_repeated_upload_is_a_difference_until_it_is_refused(self):
        self.raw_pair()
        client, origin = self.begin(UPLOAD)
        origin.say(CONTINUE)
        self.finish_upload(client, origin)
        self.finish_upload(self.client(UPLOAD), None)
        before = self.relay.size()
        self.finish_upload(self.client(UPLOAD), None, REFUSAL)
        self.assertLess(self.relay.size() - before, 500)

        _, origin = self.begin(UPLOAD)
        self.assertIn("Expect", origin.headers)

    def test_the_strict_wire_takes_the_body_at_once(self):
        self.raw_pair(wire="strict")
        self.assertEqual(self.finish_upload(self.client(UPLOAD), None).status, 200)

    def test_a_queue_takes_the_body_at_once(self):
        self.plan_pair(ship_pipeline={"queue": {"max": "1MB"}},
                       shore_pipeline={"origin": f"http://{self.site_address}"})
        self.start_pair()
        self.await_link()
        self.assertEqual(self.finish_upload(self.client(UPLOAD), None).status, 200)

    def test_a_request_that_waits_for_its_link_waits_for_the_origin_too(self):
        self.plan_pair(ship_pipeline={"wait_for_link": "30s"},
                       shore_pipeline={"origin": f"http://{self.site_address}"})
        self.ship.start()
        client = self.client(UPLOAD)
        self.ship.await_active(1)
        self.shore.start()
        self.accept().hear_head().say(REFUSAL)
        self.assert_fault(client, 401, "log in")


if __name__ == "__main__":
    unittest.main()
