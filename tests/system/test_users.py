"""Whose messages may be coded against whose."""

import itertools
import unittest

from rig import Case, Reply, readings


class Credentials(Case):
    def verdicts_of(self, ask):
        self.origin.serve(readings())
        return [ask(user).verdict for user in ("ann", "bob", "ann")]

    def test_a_credential_in_any_header_keeps_users_apart(self):
        self.pair()

        for name in ("Authorization", "Cookie", "X-API-Key", "apikey", "X-Auth-Token", "PRIVATE-TOKEN",
                     "X-Client-Secret", "X-SessionID", "X-Auth", "Ocp-Apim-Subscription-Key", "X-Password",
                     "X-Bearer"):
            with self.subTest(name):
                self.assertEqual(self.verdicts_of(lambda user: self.ship.get("/", {name: user})),
                                 ["full", "full", "same"])

    def test_a_credential_in_the_target_keeps_users_apart(self):
        self.pair()

        for target in ("/?key={}", "/?a=1&api_key={}&b=2", "/?accessToken={}", "/?PHPSESSID={}", "/?sid={}",
                       "/?user=admin&pwd={}", "/page;jsessionid={}?a=1", "/?appid={}"):
            with self.subTest(target):
                self.assertEqual(self.verdicts_of(lambda user: self.ship.get(target.format(user))),
                                 ["full", "full", "same"])

    def test_a_password_in_the_body_keeps_users_apart(self):
        self.pair()

        for body in ("field1=3&api_key=%s", '{"name": "x", "password": "a\\"b %s"}', "<Token>%s</Token>"):
            with self.subTest(body):
                self.assertEqual(self.verdicts_of(lambda user: self.ship.post("/", body % user)),
                                 ["full", "full", "same"])

    def test_what_only_looks_like_a_credential_does_not(self):
        self.pair()
        self.origin.serve(readings())
        self.ship.post("/", "")

        for target, body, name in [("/?keyword=%s", "%s", "Keep-Going"),
                                   ("/?author=%s", "%s", "Idempotency-Key"),
                                   ("/?%s", '{"key": "%s", "session": 1}', "X-Request-Id")]:
            with self.subTest(name):
                self.assertEqual(self.verdicts_of(lambda user: self.ship.post(target % user, body % user,
                                                                              {name: user})), ["same"] * 3)

    def test_users_one_joins_them(self):
        self.pair(ship_pipeline={"users": "one"})

        self.assertEqual(self.verdicts_of(lambda user: self.ship.post(f"/?token={user}", f"password={user}",
                                                                      {"Cookie": f"id={user}"})),
                         ["full", "same", "same"])


class RenewedCookies(Case):
    def setUp(self):
        super().setUp()
        serials = itertools.count()
        self.fresh_cookie = lambda: f"session=s{next(serials)}"
        self.origin.answer = lambda _: Reply(readings(),
                                             headers={"Set-Cookie": f"{self.fresh_cookie()}; Path=/"})

    def visit(self, cookie, target="/"):
        """Returns the verdict, and the cookie to come back with."""
        answer = self.ship.get(target, {"Cookie": f"theme=dark; {cookie}"})
        return answer.verdict, answer.headers["Set-Cookie"].split(";")[0]

    def test_a_session_keeps_its_references_on_every_page(self):
        for wire in "compact", "strict":
            self.pair(wire=wire)
            cookie, verdicts = "session=first", []
            for target in ["/tides", "/wind"] * 3:
                verdict, cookie = self.visit(cookie, target)
                verdicts.append(verdict)

            self.assertEqual(verdicts, ["full"] * 2 + ["diff"] * 4)
            self.assertEqual(self.ship.peer("shore")["misses"], 0)

    def test_two_sessions_stay_apart(self):
        self.pair()
        ann = self.visit("session=ann")[1]

        verdict, bob = self.visit("session=bob")

        self.assertEqual([verdict, self.visit(ann)[0], self.visit(bob)[0]], ["full", "diff", "diff"])

    def test_a_cookie_that_has_been_replaced_no_longer_reaches_the_session(self):
        self.pair()
        second = self.visit("session=known")[1]
        self.visit(self.visit(second)[1])

        self.assertEqual([self.visit(old)[0] for old in ("session=known", second)], ["full", "full"])

    def test_two_users_who_began_with_one_cookie_part(self):
        self.pair()
        ann, bob = (self.visit("session=none")[1] for _ in range(2))

        self.assertEqual([self.visit(ann)[0], self.visit(bob)[0]], ["diff", "full"])

    def test_a_cookie_that_anyone_is_given_continues_nobody(self):
        self.pair()

        for shared, users in ("session=deleted", ["ann"]), ("session=guest", ["bob", "cy"]):
            self.fresh_cookie = lambda: shared
            for user in users:
                self.visit(f"session={user}")
            self.assertEqual(self.visit(shared)[0], "full")


if __name__ == "__main__":
    unittest.main()
