"""What is too slow, or too open-ended, to be held and sent whole."""

import unittest

from rig.raw import CHUNKED, LAST_CHUNK, OK, UPGRADE, CutOff, RawCase, chunk, head, reply, request

EVENTS = "Content-Type: text/event-stream"
SWITCHING = head("HTTP/1.1 101 Switching Protocols", *UPGRADE)


class StreamCase(RawCase):
    def open_events(self, client=None):
        client = client or self.client(request())
        origin = self.accept().hear_head()
        origin.say(head(OK, EVENTS, CHUNKED), chunk(b"first"))
        self.assertEqual(client.hear_head().hear_chunks(5), b"first")
        return client, origin


class Semantic(StreamCase):
    def setUp(self):
        super().setUp()
        self.raw_pair()

    def open_tunnel(self):
        client, origin = self.begin(request("GET /", *UPGRADE))
        origin.say(SWITCHING)
        self.assertEqual(client.hear_head().status, 101)
        return client, origin

    def assert_passes(self, speaker, hearer, data):
        speaker.say(data)
        self.assertEqual(hearer.hear(len(data)), data)

    def assert_half_closes(self, first, second):
        self.assert_passes(first, second, b"\x00ping\xff")
        first.end()
        self.assertEqual(second.hear_rest(), b"")
        self.assert_passes(second, first, b"still here")
        second.end()
        self.assertEqual(first.hear_rest(), b"")

    def test_a_slow_reply_of_stated_length_arrives_as_it_is_sent(self):
        client, origin = self.begin(request())
        origin.say(head(OK, "Content-Length: 8"), b"slow")
        self.assertEqual((client.hear_head().hear(4), client.headers["Content-Length"]), (b"slow", "8"))
        self.assert_passes(origin, client, b"body")

    def test_a_slow_upload_arrives_as_it_is_sent(self):
        client, origin = self.begin(request("POST /", "Content-Length: 8"), b"slow")
        self.assertEqual(origin.hear(4), b"slow")
        self.assert_passes(client, origin, b"body")
        origin.say(reply(b"thanks"))
        self.assertEqual(client.hear_message(), b"thanks")

    def test_a_reply_may_run_alongside_its_upload(self):
        client, origin = self.begin(request("POST /", CHUNKED), chunk(b"one"))
        origin.say(head(OK, CHUNKED), chunk(origin.hear_chunks(3).upper()))
        self.assertEqual(client.hear_head().hear_chunks(3), b"ONE")
        client.say(chunk(b"two"), LAST_CHUNK)
        origin.say(chunk(origin.hear_body().upper()), LAST_CHUNK)
        self.assertEqual(client.hear_body(), b"TWO")

    def test_an_upload_goes_on_after_an_early_acceptance(self):
        client, origin = self.begin(request("POST /", CHUNKED), chunk(b"one"))
        origin.say(reply(b"go on", status="HTTP/1.1 202 Accepted"))
        self.assertEqual(client.hear_message(), b"go on")
        client.say(chunk(b"two"), LAST_CHUNK)
        self.assertEqual(origin.hear_body(), b"onetwo")

    def test_trailers_cross_both_ways_in_a_quick_exchange(self):
        client, origin = self.begin(request("POST /", CHUNKED, "Trailer: Sum"), chunk(b"up"),
                                    head("0", "Sum: 1"))
        self.assertEqual((origin.hear_body(), origin.trailers["Sum"]), (b"up", "1"))
        origin.say(head(OK, CHUNKED, "Trailer: Sum"), chunk(b"down"), head("0", "Sum: 2"))
        self.assertEqual((client.hear_message(), client.trailers["Sum"]), (b"down", "2"))

    def test_trailers_end_a_stream(self):
        client, origin = self.open_events()
        origin.say(head("0", "Sum: 3"))
        self.assertEqual((client.hear_body(), client.trailers["Sum"]), (b"", "3"))

    def test_a_tunnel_outlives_the_clients_half_close(self):
        self.assert_half_closes(*self.open_tunnel())

    def test_a_tunnel_outlives_the_origins_half_close(self):
        self.assert_half_closes(*reversed(self.open_tunnel()))

    def test_a_declined_upgrade_is_an_ordinary_reply(self):
        client, origin = self.begin(request("GET /", *UPGRADE))
        origin.say(reply(b"not here", "Connection: close", status="HTTP/1.1 404 Not Found"))
        self.assert_fault(client, 404, "^not here$")
        client.say(request())
        self.accept().hear_head().say(reply(b"next"))
        self.assertEqual(client.hear_message(), b"next")

    def test_a_reset_during_a_stream_reaches_the_origin(self):
        client, origin = self.open_events()
        client.reset()
        self.assertEqual(origin.hear_rest(), b"")
        self.shore.await_active(0)

    def test_a_stream_that_begins_after_its_client_has_gone_is_cancelled(self):
        client, origin = self.begin(request())
        client.reset()
        self.ship.await_active(0)
        origin.say(head(OK, EVENTS, CHUNKED))
        self.assertEqual(origin.hear_rest(), b"")

    def test_an_abandoned_upload_never_looks_whole(self):
        client, origin = self.begin(request("POST /", CHUNKED), chunk(b"part"))
        client.close()
        self.assertRaises(CutOff, origin.hear_body)

    def test_a_stream_that_the_origin_drops_never_looks_whole(self):
        client, origin = self.open_events()
        origin.close()
        self.assertRaises(CutOff, client.hear_body)

    def test_a_cut_link_ends_a_stream_at_both_ends_and_it_never_looks_whole(self):
        client, origin = self.open_events()
        self.relay.cut()
        self.assertRaises(CutOff, client.hear_body)
        self.assertEqual(origin.hear_rest(), b"")

    def test_a_cut_link_is_a_reset_where_a_close_would_mean_the_end(self):
        tunnel, _ = self.open_tunnel()
        old_client, origin = self.begin(head("GET / HTTP/1.0"))
        origin.say(head(OK, EVENTS), b"first")
        self.assertEqual(old_client.hear_head().hear(5), b"first")
        self.relay.cut()
        self.assertRaises(ConnectionResetError, tunnel.hear_rest)
        self.assertRaises(ConnectionResetError, old_client.hear_rest)


class Fast(Semantic):
    mode = "fast"


class QuietStream(StreamCase):
    def test_a_client_that_closes_lets_the_origin_go(self):
        self.raw_pair()
        client, origin = self.open_events()
        client.close()
        self.assertEqual(origin.hear_rest(), b"")

    def test_an_abandoned_long_poll_holds_the_origin_no_longer_than_its_timeout(self):
        self.raw_pair(pipeline={"timeout": "500ms"})
        client, origin = self.begin(request())
        client.close()
        self.assertEqual(origin.hear_rest(), b"")
        self.ship.await_active(0)

    def test_a_client_that_half_closed_at_the_start_is_served_until_client_timeout(self):
        self.raw_pair(service={"client_timeout": "1s"})
        client = self.client(request())
        client.end()
        _, origin = self.open_events(client)
        self.assertEqual(origin.hear_rest(), b"")
        self.assertRaises(CutOff, client.hear_body)


class StrictWire(RawCase):
    def setUp(self):
        super().setUp()
        self.raw_pair(wire="strict")

    def assert_explained(self, client):
        self.assertIn(b"strict", client.hear_message())
        self.assertGreaterEqual(client.status, 400)

    def test_an_upgrade_is_refused_with_the_reason(self):
        self.assert_explained(self.client(request("GET /", *UPGRADE)))
        self.assert_origin_undisturbed()

    def test_an_event_stream_is_refused_with_the_reason(self):
        client, origin = self.begin(request())
        origin.say(head(OK, EVENTS, CHUNKED))
        self.assert_explained(client)

    def test_a_huge_upload_is_refused_with_the_reason(self):
        self.assert_explained(self.client(request("PUT /", "Content-Length: 1000000000")))
        self.assert_origin_undisturbed()

    def test_a_huge_download_is_refused_with_the_reason(self):
        client, origin = self.begin(request())
        origin.say(head(OK, "Content-Length: 1000000000"))
        self.assert_explained(client)

    def test_a_chunked_reply_that_ends_is_carried(self):
        client, origin = self.begin(request())
        origin.say(head(OK, CHUNKED), chunk(b"one"), chunk(b"two"), LAST_CHUNK)
        self.assertEqual(client.hear_message(), b"onetwo")


if __name__ == "__main__":
    unittest.main()
