"""How a request is addressed on its way to the origin, and a redirect on its way back."""

import unittest

from rig import Case
from rig.raw import RawCase, head, reply, request


class Addressing(Case):
    def asked(self, target="/", headers=None):
        self.assertEqual(self.ship.get(target, headers).status, 200)
        return self.origin.requests[-1]

    def test_a_client_may_use_the_node_as_its_proxy(self):
        self.pair(shore_pipeline={"match": {"host": "quay.example"}})
        asked = self.asked("http://quay.example/tides?day=1", {"Proxy-Authorization": "Basic eDp5"})
        self.assertEqual((asked.target, asked.headers["Host"]), ("/tides?day=1", "quay.example"))
        self.assertNotIn("Proxy-Authorization", asked.headers)
        self.assertEqual(self.ship.get("http://other.example/").status, 404)

    def test_host_header_chooses_what_the_origin_is_called(self):
        self.plan_pair()
        self.shore.config["pipelines"] = [
            {"match": {"path": f"/{choice}"}, "origin": self.origin.url, "host_header": choice}
            for choice in ("origin", "client", "quay.example:81")]
        self.start_pair()
        self.await_link()
        hosts = [self.asked(path).headers["Host"] for path in ("/origin", "/client", "/quay.example:81")]
        self.assertEqual(hosts, [self.origin.url.removeprefix("http://"), "station", "quay.example:81"])

    def test_strip_path_puts_the_base_in_place_of_the_prefix(self):
        self.pair(shore_pipeline={"match": {"path": "/tides"}, "strip_path": True,
                                  "origin": f"{self.origin.url}/v1"})
        targets = [self.asked(target).target for target in ("/tides/today?at=/tides", "/tides", "/tides?x")]
        self.assertEqual(targets, ["/v1/today?at=/tides", "/v1", "/v1?x"])


class Redirects(Case):
    def assert_rewritten(self, target, cases):
        for sent, expected in cases.items():
            self.origin.serve("", 302, {"Location": sent, "content-location": sent, "X-Next": sent})
            headers = self.ship.get(target).headers
            self.assertEqual([headers["Location"], headers["Content-Location"], headers["X-Next"]],
                             [expected or sent, expected or sent, sent])

    def test_the_origins_own_address_becomes_a_path_and_others_are_left(self):
        self.pair()
        own = self.origin.url
        self.assert_rewritten("/", {
            f"{own}/login?next=/#top": "/login?next=/#top", own.upper(): "/", f"{own}?x": "/?x",
            f"{own.removeprefix('http:')}/x": "/x",
            f"{own}//other.example/": "/.//other.example/", f"{own}/\\other.example": "/./\\other.example",
            "/x": None, "x/y": None, "": None, "mailto:a@quay.example": None, "http://other.example/x": None,
            "//other.example/x": None, "http://127.0.0.1:1/x": None, f"{own}@other.example/": None,
            f"{own.replace('http', 'https')}/x": None})

    def test_the_base_and_the_stripped_prefix_are_undone(self):
        own = self.origin.url
        self.pair(shore_pipeline={"match": {"path": "/tides"}, "strip_path": True, "origin": f"{own}/v1/"})
        self.assert_rewritten("/tides/", {
            f"{own}/v1/today": "/tides/today", "/v1/today": "/tides/today", "/v1": "/tides",
            "/v1?x": "/tides?x", "today": None, "/v10": None, f"{own}/elsewhere": None})

    def test_the_host_that_the_origin_was_sent_is_its_own_too(self):
        self.pair(shore_pipeline={"host_header": "client"})
        self.assert_rewritten("/", {
            "http://Station:80/x": "/x", f"http://station:{self.origin.port}/x": "/x",
            "http://station:1/x": None, "https://station/x": None})


class OtherHeaders(Case):
    def mount(self):
        self.pair(shore_pipeline={"match": {"path": "/dav"}, "strip_path": True,
                                  "origin": f"{self.origin.url}/v1"})

    def assert_sent(self, target, *cases):
        for name, given, expected in cases:
            self.ship.get(target, {name: given})
            self.assertEqual(self.origin.requests[-1].headers[name], expected or given, given)

    def assert_returned(self, target, *cases, asked=None):
        for name, given, expected in cases:
            self.origin.serve("", 200, {name: given})
            self.assertEqual(self.ship.get(target, asked).headers[name], expected or given, given)

    def test_a_requests_own_host_follows_host_and_no_other_does(self):
        self.pair()
        own = self.origin.url
        self.assert_sent(
            "/", ("Destination", "http://Station:80/b?c", f"{own}/b?c"), ("Destination", "/b", None),
            ("Origin", "https://station", own), ("Referer", "http://station/page", f"{own}/page"),
            ("If", '<http://station/a> (<urn:uuid:1> ["<http://station/>"]) <http://other/a> (Not <x>)',
             f'<{own}/a> (<urn:uuid:1> ["<http://station/>"]) <http://other/a> (Not <x>)'),
            *((name, foreign, None) for name in ("Origin", "Referer", "Destination") for foreign in (
                "null", "http://other", "http://station.other", "http://station:81", "http://station@other",
                "http://station:x", "ftp://station", "http://")))

    def test_a_requests_paths_follow_its_target(self):
        self.mount()
        own = self.origin.url
        self.assert_sent(
            "/dav/a", ("Destination", "http://station/dav/b", f"{own}/v1/b"),
            ("Destination", "/dav/b", "/v1/b"),
            ("Destination", "http://station/david", None), ("Origin", "http://station", own),
            ("Referer", "http://station/dav?x", f"{own}/v1?x"), ("Referer", "http://station/x", f"{own}/x"))

    def test_a_host_that_is_kept_is_kept_everywhere(self):
        self.pair(shore_pipeline={"host_header": "client"})
        self.assert_sent("/", ("Origin", "https://station", None), ("Destination", "https://station/b", None))
        self.assert_returned("/", ("Set-Cookie", "a=1; Domain=station; Path=/", None),
                             ("Link", "<http://station/2>; rel=next", None),
                             ("Link", f"<{self.origin.url}/2>; rel=next", "</2>; rel=next"))

    def test_a_replys_addresses_are_put_in_the_clients_terms(self):
        self.mount()
        own = self.origin.url
        self.assert_returned(
            "/dav/", ("Refresh", f"5; URL={own}/v1/x", "5; URL=/dav/x"), ("Refresh", "5", None),
            ("Refresh", "0;url='/v1/x'", "0;url='/dav/x'"), ("Refresh", "0; url=http://other/v1", None),
            ("Link", f'<{own}/v1/2>; rel=next; title="</v1>", <http://other/v1>, </v1/9>',
             '</dav/2>; rel=next; title="</v1>", <http://other/v1>, </dav/9>'),
            ("Set-Cookie", "a=/v1; path=/v1/x; Domain=127.0.0.1; Secure", "a=/v1; path=/dav/x; Secure"),
            ("Set-Cookie", "a=1; Path=/", "a=1; Path=/dav"), ("Set-Cookie", "a=1;Path=/v1/", "a=1;Path=/dav"),
            ("Set-Cookie", "a=1; Path=/v10; Domain=other", None), ("Set-Cookie", "__Host-a=1; Path=/", None))

    def test_only_the_clients_own_origin_is_allowed_in_the_origins_name(self):
        self.pair()
        allow, own = "Access-Control-Allow-Origin", self.origin.url
        self.assert_returned("/", (allow, own, "https://station"), (allow, "*", None),
                             (allow, "http://other", None), asked={"Origin": "https://station"})
        self.assert_returned("/", (allow, own, None), asked={"Origin": "http://other"})


class ForwardedFor(RawCase):
    CLAIMS = ("X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https",
              "x-forwarded-for: 192.0.2.2, 192.0.2.3")

    def test_nothing_is_added_or_changed_by_default(self):
        self.raw_pair()
        _, origin = self.begin(request("GET /", *self.CLAIMS))
        forwarded = [f"{name}: {value}" for name, value in origin.headers.items() if name[0] in "Xx"]
        self.assertEqual(forwarded, list(self.CLAIMS))

    def test_the_client_goes_last_and_cannot_choose_its_scheme(self):
        self.raw_pair(service={"forwarded_for": True})
        _, origin = self.begin(request("GET /", *self.CLAIMS))
        self.assertEqual([origin.headers.get_all(f"X-Forwarded-{name}") for name in ("For", "Proto", "Host")],
                         [["192.0.2.1, 192.0.2.2, 192.0.2.3, 127.0.0.1"], ["http"], ["station"]])

    def test_a_client_with_no_host_is_served(self):
        self.raw_pair(service={"forwarded_for": True})
        client, origin = self.begin(head("GET / HTTP/1.0"))
        origin.say(reply(origin.headers["X-Forwarded-For"].encode()))
        self.assertEqual(client.hear_message(), b"127.0.0.1")


if __name__ == "__main__":
    unittest.main()
