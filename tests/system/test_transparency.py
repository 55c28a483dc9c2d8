"""Ordinary traffic that other proxies have been reported to break.

More such cases are with their own subjects: a new cookie is never shared (test_collapse.py), a tunnel closes
one way at a time (test_streams.py), and a lost write is not repeated nor dialling given up (test_links.py).
"""

import gzip
import unittest

from rig import readings
from rig.raw import CHUNKED, LAST_CHUNK, OK, UPGRADE, RawCase, chunk, head, reply, request

JSON = "Content-Type: application/json"
GZIP = "Content-Encoding: gzip"


class Semantic(RawCase):
    def setUp(self):
        super().setUp()
        self.raw_pair()

    def exchange(self, asked, *answer):
        """Returns a client that has heard the head. The origin's connection is not used again."""
        client, origin = self.begin(asked)
        origin.say(answer[0].replace(b"\r\n", b"\r\nConnection: close\r\n", 1), *answer[1:])
        origin.close()
        return client.hear_head()

    def assert_in_step(self, client, origin=None):
        client.say(request("GET /next"))
        (origin or self.accept()).hear_head().say(reply(b"next"))
        self.assertEqual((client.hear_message(), client.line), (b"next", OK))

    def test_cookies_all_arrive_in_order_and_unmerged(self):
        for turn in "first", "first", "changed":
            cookies = [f"b={turn}", "a=2; Expires=Thu, 01 Jan 2099 00:00:00 GMT", "c=3"]
            client = self.exchange(request(), reply(b"hello", *(f"Set-Cookie: {each}" for each in cookies)))
            self.assertEqual(client.headers.get_all("Set-Cookie"), cookies)

    def test_no_header_of_the_origins_is_doubled(self):
        date = "Date: Thu, 01 Jan 2026 00:00:00 GMT"
        headers = self.exchange(request(), reply(b"hello", "Server: quay", date)).headers
        self.assertEqual((headers.get_all("Server"), len(headers.get_all("Date"))), (["quay"], 1))

    def test_max_forwards_is_counted_down_for_trace_and_options_alone(self):
        for method, sent, seen in ("TRACE", "5", "4"), ("OPTIONS", "1", "0"), ("GET", "0", "0"):
            client, origin = self.begin(request(f"{method} /", f"max-forwards: {sent}"))
            self.assertEqual(origin.headers.get_all("Max-Forwards"), [seen])
            origin.say(reply(b"", "Connection: close"))
            client.hear_message()

    def test_the_node_answers_when_max_forwards_is_spent(self):
        client = self.client(
            request("OPTIONS *", "Max-Forwards: 0"),
            request("TRACE /x", "Max-Forwards: 0", "Cookie: a=1", "Authorization: Basic eDp5"))
        self.assertEqual((client.hear_message(), client.status), (b"", 200))
        self.assertEqual(client.hear_message(), request("TRACE /x", "Max-Forwards: 0"))
        self.assertEqual(client.headers["Content-Type"], "message/http")
        self.assert_origin_undisturbed()

    def test_a_reply_to_head_keeps_its_length(self):
        client = self.exchange(request("HEAD /"), head(OK, "Content-Length: 1234"))
        self.assertEqual(client.headers["Content-Length"], "1234")
        self.assert_in_step(client)

    def test_a_304_ends_at_its_headers_whatever_its_length(self):
        client, origin = self.begin(request())
        origin.say(head("HTTP/1.1 304 Not Modified", "Content-Length: 5"))
        self.assertEqual((client.hear_head().status, client.headers["Content-Length"]), (304, "5"))
        self.assert_in_step(client)

    def test_a_204_has_no_framing(self):
        client = self.exchange(request(), head("HTTP/1.1 204 No Content", CHUNKED))
        self.assertNotIn("Transfer-Encoding", client.headers)
        self.assertNotIn("Content-Length", client.headers)
        self.assert_in_step(client)

    def test_a_pooled_connection_that_speaks_unasked_is_dropped(self):
        client, origin = self.begin(request())
        origin.say(reply(b"asked"))
        self.assertEqual(client.hear_message(), b"asked")
        origin.say(reply(b"stray"))
        origin.await_hang_up()
        self.assert_in_step(client)

    def test_100_continue_for_a_small_body_does_not_wait_for_the_origin(self):
        client = self.client(request("POST /", "Expect: 100-continue", "Content-Length: 4"))
        self.assertEqual(client.hear_head().status, 100)
        client.say(b"body")
        origin = self.accept()
        self.assertEqual((origin.hear_message(), origin.headers["Expect"]), (b"body", None))

    def test_a_refusal_arrives_while_the_upload_is_unfinished(self):
        client, origin = self.begin(request("PUT /", "Content-Length: 100000000"), bytes(1000))
        origin.say(reply(b"no such bucket", status="HTTP/1.1 400 Bad Request"))
        self.assert_fault(client, 400, "^no such bucket$")

    def test_an_event_stream_with_a_charset_gives_its_head_first_and_each_event_at_once(self):
        client, origin = self.begin(request())
        origin.say(head(OK, "Content-Type: text/event-stream; charset=utf-8", CHUNKED))
        self.assertEqual(client.hear_head().status, 200)
        for event in b"data: 1\n\n", b"data: 2\n\n":
            origin.say(chunk(event))
            self.assertEqual(client.hear_chunks(len(event)), event)
        origin.say(LAST_CHUNK)
        self.assertEqual(client.hear_body(), b"")

    def test_upgrade_may_be_one_of_several_connection_options(self):
        client, origin = self.begin(request("GET /", "Connection: keep-alive, UPGRADE", "Upgrade: websocket"))
        self.assertEqual(origin.headers["Upgrade"], "websocket")
        origin.say(head("HTTP/1.1 101 Switching Protocols", *UPGRADE), b"hello")
        self.assertEqual((client.hear_head().status, client.hear(5)), (101, b"hello"))

    def begin_on_pooled_connection(self, asked):
        client, origin = self.begin(request())
        origin.say(reply(b"first"))
        client.hear_message()
        client.say(asked)
        return client, origin.hear_head()

    def test_a_read_is_sent_again_if_its_pooled_connection_was_stale(self):
        client, origin = self.begin_on_pooled_connection(request("GET /again"))
        origin.close()
        self.accept().hear_head().say(reply(b"second"))
        self.assertEqual(client.hear_message(), b"second")

    def test_a_write_is_not_sent_again_if_its_pooled_connection_dies(self):
        client, origin = self.begin_on_pooled_connection(request("POST /", "Content-Length: 0"))
        origin.close()
        self.assert_fault(client, 502, "node shore, origin .*: no reply")
        self.assert_origin_undisturbed()

    def test_a_pooled_connection_that_the_origin_closed_is_not_used(self):
        client, origin = self.begin(request())
        origin.say(reply(b"first"))
        client.hear_message()
        origin.end()
        origin.await_hang_up()
        client.say(request("POST /", "Content-Length: 0"))
        self.accept().hear_head().say(reply(b"second"))
        self.assertEqual(client.hear_message(), b"second")

    def test_a_client_that_half_closes_after_its_request_gets_its_reply(self):
        client = self.client(request("POST /", "Content-Length: 4"), b"body")
        client.end()
        origin = self.accept()
        origin.say(reply(origin.hear_message().upper()))
        self.assertEqual(client.hear_message(), b"BODY")

    def test_a_range_of_a_compressed_body_is_untouched(self):
        whole = gzip.compress(readings().encode())
        for first, last in (0, 99), (100, 199), (0, len(whole) - 1):
            part, place = whole[first:last + 1], f"bytes {first}-{last}/{len(whole)}"
            client = self.exchange(
                request("GET /", f"Range: bytes={first}-{last}", "Accept-Encoding: gzip"),
                reply(part, JSON, GZIP, f"Content-Range: {place}", status="HTTP/1.1 206 Partial Content"))
            self.assertEqual((client.hear_body(), client.headers["Content-Range"]), (part, place))
            self.assertEqual(client.headers["Content-Encoding"], "gzip")

    def test_a_body_that_will_not_inflate_is_passed_as_it_is(self):
        broken = gzip.compress(readings().encode())[:-20]
        client = self.exchange(request("GET /", "Accept-Encoding: gzip"), reply(broken, JSON, GZIP))
        self.assertEqual((client.hear_body(), client.headers["Content-Encoding"]), (broken, "gzip"))

    def test_the_length_is_that_of_the_bytes_delivered(self):
        for depth in 1, 123456.789, 2:
            body = readings(depth=depth).encode()
            client = self.exchange(request("GET /", "Connection: close"), reply(body, JSON))
            self.assertEqual((client.hear_rest(), client.headers["Content-Length"]), (body, str(len(body))))

    def test_the_target_is_neither_decoded_nor_tidied(self):
        for target in "/queues/%2F/a%2fb?x=%20+&x", "/fetch/https://quay//tides":
            client, origin = self.begin(request(f"GET {target}"))
            self.assertEqual(origin.line, f"GET {target} HTTP/1.1")
            origin.say(reply(b"", "Connection: close"))
            client.hear_message()

    def test_a_reply_that_the_origin_cuts_short_is_an_error_and_is_not_remembered(self):
        body = readings().encode()
        client, origin = self.begin(request())
        origin.say(reply(body, JSON)[:-100])
        origin.close()
        self.assert_cut_off(client)
        self.assertEqual(self.exchange(request(), reply(body, JSON)).hear_body(), body)


class Fast(Semantic):
    mode = "fast"


class Timeout(RawCase):
    def test_an_origin_that_takes_too_long_is_a_504_and_is_asked_once(self):
        self.raw_pair(pipeline={"timeout": "200ms"})
        client, _ = self.begin(request())
        self.assert_fault(client, 504, "node shore, origin .*timeout")
        self.assert_origin_undisturbed()


if __name__ == "__main__":
    unittest.main()
