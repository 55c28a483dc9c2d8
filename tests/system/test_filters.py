"""Filters: the interface as tests/mock/probe.c uses it, the headers filter, and the manual's example."""

import contextlib
import time
import unittest

from rig.node import ask
from rig.origin import Reply
from rig.raw import CHUNKED, LAST_CHUNK, OK, RawCase, chunk, head, reply, request
from rig.reloading import Reloading
from rig.tools import BUILD, SOURCE, ibid, wait_until


def probe(label, **options):
    return {"type": "probe", "label": label, **options}


def headers(**options):
    return {"type": "headers", **options}


class Filtering(Reloading, RawCase):
    def new_node(self, name, **config):
        return super().new_node(name, plugin_path=[self.folder, BUILD / "tests/mock/.libs"], **config)

    def alone(self, *filters, raw=False):
        """Starts `ship` with the origin behind these filters, and no link."""
        origin = f"http://{self.site_address}" if raw else self.origin.url
        self.ship = self.node("ship", pipelines=[{"origin": origin, "filters": filters}])

    def filtered_pair(self, ship=(), shore=()):
        self.pair(ship_pipeline={"filters": ship}, shore_pipeline={"filters": shore})

    def seen(self, name):
        """The values of that header in the origin's last request."""
        return self.origin.requests[-1].headers.get_all(name)


class Interface(Filtering):
    def test_a_request_meets_filters_in_order_and_its_reply_in_reverse(self):
        self.filtered_pair([probe("a"), probe("b")], [probe("c")])
        answer = self.ship.post("/", "depth")
        self.assertEqual((self.origin.requests[0].body, answer.text), (b"depth", "hello"))
        self.assertEqual(self.seen("Probe"), ["a", "b", "c"])
        self.assertEqual(answer.headers.get_all("Probe"), ["c", "b", "a"])

        answer = self.ship.get("/skip")
        self.assertEqual((answer.text, answer.headers["Probe"], self.seen("Probe")), ("hello", None, None))

    def test_it_changes_bodies_and_their_lengths(self):
        self.filtered_pair([probe("a")], [probe("b")])
        self.origin.answer = lambda asked: Reply(asked.body.lower())
        for size in 1, 300_000:
            answer = self.ship.post("/shout", b"x" * size)
            self.assertEqual(self.origin.requests[-1].body, b"X" * size + b"!!")
            self.assertEqual(answer.body, b"X" * size + b"!!!!")

    def test_it_answers_or_refuses_and_what_comes_after_it_sees_nothing(self):
        self.filtered_pair(shore=[probe("a"), probe("b")])
        for body in "", "x" * 300_000:
            answer, refusal = self.ship.post("/answer", body), self.ship.post("/refuse", body[:9])
            self.assertEqual((answer.status, answer.text, refusal.status), (203, "a", 403))
            self.assertIn("a will not have it", refusal.text)
        self.assertEqual(self.origin.requests, [])
        self.assertNotIn("probe b", self.shore.log)

    def test_its_answer_to_head_has_no_body(self):
        for plan in {"ship": [probe("four")]}, {"shore": [probe("four")]}:
            self.filtered_pair(**plan)
            client = self.client(request("HEAD /answer"), request())
            self.assertEqual((client.hear_head().status, client.headers["Content-Length"]), (203, "4"))
            self.assertEqual((client.hear_message(), client.line), (b"hello", OK))

    def test_it_answers_in_place_of_a_reply_or_a_failure(self):
        self.alone(probe("a"), raw=True)
        client, origin = self.begin(request("GET /replace"))
        origin.say(reply(b"the origin's own"))
        self.assertEqual((client.hear_message(), client.status), (b"replaced", 203))

        origin.close()
        self.site.close()
        self.assertEqual((self.ship.get("/rescue").text, self.ship.get("/").status), ("rescued", 503))

    def test_it_delays_a_request_and_the_body_is_kept(self):
        self.alone(probe("a"))
        body = bytes(range(256)) * 1000
        began_at = time.monotonic()
        self.assertEqual(self.ship.post("/delay", body).text, "hello")
        self.assertGreater(time.monotonic() - began_at, 0.09)
        self.assertEqual(self.origin.requests[0].body, body)

    def test_it_delays_a_reply_and_the_body_is_kept(self):
        self.filtered_pair([probe("a")], [probe("b")])
        for body in b"short", bytes(range(256)) * 8000:
            self.origin.answer = lambda asked: Reply(body)
            answer = self.ship.get("/delay-reply")
            self.assertEqual((answer.body, answer.headers.get_all("Probe")), (body, ["b", "a"]))

    def test_its_answer_to_a_failure_is_not_added_to_a_reply_that_has_begun(self):
        self.alone(probe("a"), raw=True)
        client, origin = self.begin(request("GET /rescue"))
        origin.say(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")
        self.assertEqual(client.hear_head().status, 200)
        origin.close()
        with contextlib.suppress(ConnectionResetError):
            self.assertEqual(client.hear_rest(), b"4\r\npart\r\n")

    def test_reads_that_differ_only_in_a_word_share_no_reply(self):
        self.alone(probe("a"), raw=True)
        exchanges = [self.begin(request("GET /count")) for _ in range(2)]
        for number, (client, origin) in enumerate(exchanges):
            origin.say(reply(b"%d" % number))
            self.assertEqual(client.hear_message(), b"%d" % number)

    def test_a_queued_write_that_it_refuses_is_set_aside_and_holds_up_no_other(self):
        self.plan_pair(ship_pipeline={"queue": {"max": "1MB"}}, shore_pipeline={"filters": [probe("a")]})
        self.relay.cut()
        self.start_pair()
        for target in "/1", "/refuse", "/answer", "/2":
            self.assertEqual(self.ship.post(target, "x").status, 202)
        self.relay.mend()
        wait_until(lambda: self.ship.status()["queues"][0]["waiting"] == 0, "the queue is empty")
        self.assertEqual([asked.target for asked in self.origin.requests], ["/1", "/2"])
        self.assertEqual([(write["target"], write["status"])
                          for write in self.ship.status()["queues"][0]["rejections"]], [("/refuse", 403)])
        self.assertEqual(self.shore.log.count("finished /2"), 1)

    def test_a_client_whose_request_is_held_is_paused(self):
        self.alone(probe("a"))
        client = self.client(request("POST /hold", f"Content-Length: {32 << 20}"))
        sending = self.threads.submit(client.say, bytes(32 << 20))
        self.ship.await_log("holds")
        client.await_stall(sending)

        self.ship.get("/release")
        self.assertEqual((client.hear_message(), len(self.origin.requests[0].body)), (b"hello", 32 << 20))

    def test_it_knows_who_asks_and_its_words_cross_links_but_reach_no_origin(self):
        self.filtered_pair([probe("a", words={"tide": "high", "calm": "bare", "gone": "soon"}),
                            probe("b", words={"tide": "low", "gone": []})], [probe("c")])
        self.assertEqual(self.ship.get("/", {"Ibid-Hop": "forged=1"}).text, "hello")
        self.assertIn("probe a: from nobody with []", self.ship.log)
        self.assertIn("probe b: from nobody with [tide=high;calm;gone=soon]", self.ship.log)
        self.assertIn("probe c: from ship with [calm;tide=low]", self.shore.log)
        self.assertNotRegex(str(self.origin.requests[0].headers), "(?i)ibid-hop|tide|forged")

    def test_a_node_with_no_filter_passes_words_on(self):
        self.plan_pair(ship_pipeline={"filters": [probe("a", words={"tide": "high"})]})
        self.shore.config["pipelines"] = [{"match": {"from": "ship"}, "via": "buoy"}]
        self.start_pair()
        buoy = self.node("buoy", links=[self.dialling("shore", self.link_address)],
                         pipelines=[{"origin": self.origin.url, "filters": [probe("b")]}])
        self.await_link()
        self.shore.await_up("buoy")
        self.assertEqual(self.ship.get().text, "hello")
        self.assertIn("probe b: from shore with [tide=high]", buoy.log)

    def test_an_exchange_keeps_its_filters_through_a_reload(self):
        self.alone(probe("old"), headers(set={"Age": "old"}))
        held = self.ship.begin_get("/hold")
        self.ship.await_log("holds")
        self.ship.config["pipelines"][0]["filters"] = [probe("new")]
        self.reload(self.ship)
        self.assertNotIn("probe old: closed", self.ship.log)

        self.assertEqual(self.ship.get("/release").text, "new")
        self.assertEqual((held.result().headers["Probe"], self.seen("Age")), ("old", ["old"]))
        self.ship.await_log("probe old: closed")
        self.assertRegex(self.ship.log, "(?s)probe old: finished /hold.*probe old: closed")

    def test_a_reload_is_refused_if_a_filter_cannot_open(self):
        self.alone(probe("old"))
        self.ship.config["pipelines"][0]["filters"] = [probe("new"), probe("broken")]
        self.assert_refused(self.ship, "this probe cannot open", '"probe"')
        self.assertIn("probe new: closed", self.ship.log)
        self.assertEqual(self.ship.get().headers["Probe"], "old")

    def test_it_hears_that_the_client_has_gone(self):
        self.alone(probe("a"), raw=True)
        client = self.client(request("GET /hold"))
        self.ship.await_log("holds")
        client.reset()
        self.ship.await_log("finished /hold")
        self.ship.get("/release")
        self.assert_origin_undisturbed()

        client, origin = self.begin(request("GET /passed"))
        client.reset()
        origin.await_hang_up()
        self.ship.await_log("finished /passed")
        for path in "/hold", "/passed":
            self.assertRegex(self.ship.log, f"(?s)cancelled {path}.*finished {path}")
        self.ship.await_active(0)

    def test_a_node_that_stops_says_that_a_held_request_did_not_run(self):
        self.ship = self.node("ship", drain_timeout="10ms",
                              pipelines=[{"origin": self.origin.url, "filters": [probe("a")]}])
        held = self.ship.begin_get("/hold")
        self.ship.await_log("holds")
        self.ship.stop()
        self.assertEqual((held.result().status, self.origin.requests), (503, []))
        self.assertRegex(self.ship.log, "(?s)finished /hold.*probe a: closed")


class Headers(Filtering):
    def key_file(self, content):
        (self.folder / "key").write_bytes(content)
        return self.folder / "key"

    def test_it_sets_and_removes_at_either_end_of_a_link(self):
        edit = headers(set={"X-Site": "quay", "Accept": ["a/b", "c/d"]}, remove="cookie",
                       set_from_file={"X-Key": self.key_file(b"sesame\n")},
                       reply={"set": {"Cache-Control": "no-store"}, "remove": ["Server"]})
        self.origin.serve("hello", headers={"Server": "old", "cache-control": "public", "X-Site": "kept"})
        for end in "ship", "shore":
            self.filtered_pair(**{end: [edit]})
            answer = self.ship.get("/", {"Cookie": "a=b", "accept": "*/*", "X-Other": "kept"})
            self.assertEqual([self.seen(name) for name in ("X-Site", "Accept", "X-Key", "Cookie", "X-Other")],
                             [["quay"], ["a/b", "c/d"], ["sesame"], None, ["kept"]])
            self.assertEqual([answer.headers.get_all(name) for name in ("Server", "Cache-Control", "X-Site")],
                             [None, ["no-store"], ["kept"]])

    def test_trace_cannot_show_a_value_from_a_file(self):
        self.alone(headers(set_from_file={"X-Key": self.key_file(b"sesame")}))
        client = self.client(request("TRACE /"))
        self.assertEqual((client.hear_head().status, self.origin.requests), (405, []))

    def test_a_host_that_names_the_peer_cannot_be_changed(self):
        self.pair(ship_pipeline={"match": {"host": "{peer}.fleet"}, "via": "{peer}",
                                 "filters": [headers(set={"Host": "shore.local"})]})
        answer = self.ship.get("/", {"Host": "shore.fleet"})
        self.assertEqual((answer.status, self.origin.requests), (500, []))
        self.assertIn("the headers filter has changed Host", answer.text)

    def test_the_clients_host_is_kept(self):
        edit = headers(set={"X-Site": "quay"})
        self.pair(ship_pipeline={"filters": [edit]},
                  shore_pipeline={"match": {"host": "tide.buoy"}, "filters": [edit]})
        self.assertEqual(self.ship.get("/", {"Host": "tide.buoy:81"}).text, "hello")
        self.assertEqual(self.seen("Host"), ["tide.buoy:81"])

    def test_a_client_can_neither_drop_nor_add_to_what_is_set(self):
        self.alone(headers(set={"X-User": "deck"}, remove="X-Role"), raw=True)
        client, origin = self.begin(
            request("POST /", "X-User: captain", "x-user: mate", "X_User: cook", "X_Role: admin", CHUNKED,
                    "Trailer: X-User, X-Role, X-Sum"),
            chunk(b"log"), b"0\r\n", head("X-User: captain", "X-Role: admin", "X-Sum: 3"))
        self.assertEqual((origin.hear_body(), origin.trailers.items()), (b"log", [("X-Sum", "3")]))
        self.assertEqual([item for item in origin.headers.items() if item[0].lower()[2:] in ("user", "role")],
                         [("X-User", "deck")])
        origin.say(reply())
        client.hear_message()

        client.say(request("GET /", "Connection: X-User"))
        self.assertEqual(origin.hear_head().headers.get_all("X-User"), ["deck"])
        origin.say(reply())
        client.hear_message()

    def test_what_is_removed_from_a_reply_is_removed_from_its_trailers(self):
        self.alone(headers(reply={"remove": "X-Debug"}), raw=True)
        client, origin = self.begin(request("GET /", "TE: trailers"))
        origin.say(head(OK, CHUNKED, "Trailer: X-Debug, X-Sum"), chunk(b"log"), LAST_CHUNK[:3],
                   head("X-Debug: 1", "X-Sum: 3"))
        self.assertEqual((client.hear_message(), client.trailers.items()), (b"log", [("X-Sum", "3")]))

    def test_a_head_that_it_would_make_too_large_is_refused(self):
        self.alone(headers(set={"X-Key": "k" * 16_000}))
        self.assertEqual([self.ship.get("/", {"X-Fill": "f" * size}).status for size in (45_000, 46_000)],
                         [200, 431])

    def test_a_file_is_read_again_at_each_reload_however_it_was_saved(self):
        self.alone(headers(set_from_file={"X-Key": self.key_file(b"first\n")}))
        for content, value in [(b"no newline", "no newline"), (b"windows\r\n", "windows"),
                               (b"\xef\xbb\xbfmarked\r\n\r\n", "marked"), (b"k" * 16384, "k" * 16384)]:
            self.key_file(content)
            self.reload(self.ship)
            self.ship.get()
            self.assertEqual(self.seen("X-Key"), [value])

    def test_a_bad_file_is_refused_unquoted_and_the_last_value_holds(self):
        self.alone(headers(set_from_file={"X-Key": self.key_file(b"first\n")}))
        for content in b"sesame\nX-Role: admin\n", b"sesame\rmore", b"sesame\0", b"\n", b"sesame" * 2731:
            self.assert_refused(self.ship, str(self.key_file(content)), '"headers"')
        (self.folder / "key").unlink()
        self.assert_refused(self.ship, "No such file", '"headers"')
        self.assertEqual(ibid("status", "-c", self.ship.file).returncode, 0)
        self.ship.get()
        self.assertEqual(self.seen("X-Key"), ["first"])
        self.assertNotIn("sesame", self.ship.log)

    def test_a_mistake_is_named_with_its_file_and_line(self):
        for mistake, cause in [('set: {X-Key: "a\\r\\nX-Role: admin"}', "must be one line"),
                               ('set: {"X Key": a}', "not a header's name"),
                               ("set: {X-Key: []}", "needs a value"),
                               ("set_from_file: {X-Key: []}", "needs a value"),
                               ("set: {Host: [a, b]}", "one Host"),
                               ("set: {content-length: 1}", "written by ibid itself"),
                               ("set: {Ibid-Hop: essential}", "written by ibid itself"),
                               ("set: X-Key", '"name: value" pairs'),
                               ("remove: host", "one Host"),
                               ("remvoe: Cookie", 'closest: "remove"'),
                               ("reply: {remove: Transfer-Encoding}", "written by ibid itself")]:
            with self.subTest(mistake):
                (self.folder / "ship.yaml").write_text(
                    f"node: ship\npipelines:\n- origin: {self.origin.url}\n  filters:\n  - type: headers\n"
                    f"    {mistake}\nstate_dir: state\n")
                result = ibid("check", "-c", "ship.yaml", cwd=self.folder)
                self.assertEqual(result.returncode, 2)
                self.assertRegex(result.stderr, r"^ship\.yaml:6: .*\n$")
                self.assertIn(cause, result.stderr)


class RateLimit(Filtering):
    def setUp(self):
        super().setUp()
        self.build_plugin("rate_limit", (SOURCE / "doc/example/rate_limit.c").read_text(), "-Wall", "-Werror")

    def test_each_caller_has_its_own_burst_and_is_then_told_when_to_come_back(self):
        self.filtered_pair(shore=[{"type": "rate_limit", "burst": 2, "interval": "1h"}])
        buoy = self.node("buoy", links=[self.dialling("shore", self.link_address)],
                         pipelines=[{"via": "shore"}])
        buoy.await_up("shore")
        for node in self.ship, buoy, self.shore:
            answers = [node.get(), node.post("/", "log"), node.post("/", "log"), ask(node.http, "HEAD", "/")]
            self.assertEqual([answer.status for answer in answers], [200, 200, 429, 429])
            self.assertIn(int(answers[-1].headers["Retry-After"]), range(3500, 3601))
        self.assertEqual(len(self.origin.requests), 6)

    def test_tokens_come_back_and_a_refusal_takes_none(self):
        self.alone({"type": "rate_limit", "burst": 1, "interval": "200ms"})
        began_at = time.monotonic()
        self.assertEqual(self.ship.get().status, 200)
        wait_until(lambda: self.ship.get().status == 200, "a token has come back")
        self.assertGreater(time.monotonic() - began_at, 0.19)


if __name__ == "__main__":
    unittest.main()
