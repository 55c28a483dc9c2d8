"""NTLM and Negotiate, which log a connection in."""

import time
import unittest

from rig.raw import RawCase, reply, request

REFUSED = "HTTP/1.1 401 Unauthorized"


class Logins(RawCase):
    def log_in(self, scheme="NTLM", between_steps=lambda: None):
        """Returns a client and the origin's connection on which it has logged in."""
        client, origin = self.begin(request("GET /", f"Authorization: {scheme} c3RlcDE="))
        origin.say(reply(b"", f"WWW-Authenticate: {scheme} c3RlcDI=", status=REFUSED))
        client.hear_message()
        between_steps()
        client.say(request("GET /", f"Authorization: {scheme} c3RlcDM="))
        origin.hear_head().say(reply(b"welcome"))
        self.assertEqual(client.hear_message(), b"welcome")
        return client, origin

    def assert_gets_a_new_connection(self, *headers):
        client, origin = self.begin(request("GET /", *headers))
        origin.say(reply(b"public", "Connection: close"))
        self.assertEqual(client.hear_message(), b"public")

    def assert_is_shared(self, origin):
        client = self.client(request())
        origin.hear_head().say(reply(b"shared"))
        self.assertEqual(client.hear_message(), b"shared")

    def test_a_connection_serves_its_own_client_and_no_other(self):
        self.raw_pair()
        sessions = [self.log_in(scheme, self.assert_gets_a_new_connection)
                    for scheme in ("NTLM", "negotiate")]
        self.assert_gets_a_new_connection()
        for client, origin in sessions:
            client.say(request())
            origin.hear_head().say(reply(b"private"))
            self.assertEqual((client.hear_message(), origin.headers.keys()),
                             (b"private", ["Host", "Accept-Encoding"]))

    def test_a_login_outlasts_a_slow_round_trip(self):
        self.raw_pair()
        self.log_in(between_steps=lambda: time.sleep(1.7))

    def test_a_connection_that_was_challenged_is_not_shared(self):
        self.raw_pair()
        client, origin = self.begin(request())
        origin.say(reply(b"", 'WWW-Authenticate: Basic realm="x", Negotiate', status=REFUSED))
        client.hear_message()
        self.assert_gets_a_new_connection()

    def test_other_logins_share_connections(self):
        self.raw_pair()
        client, origin = self.begin(request("GET /", "Authorization: Basic eDp5"))
        origin.say(reply(b"", 'WWW-Authenticate: Basic realm="NTLM"', status=REFUSED))
        client.hear_message()
        self.assert_is_shared(origin)

    def test_its_requests_are_not_collapsed_with_anonymous_ones_nor_share_their_references(self):
        self.raw_pair()
        client, origin = self.log_in()
        client.say(request())
        origin.hear_head()
        anonymous, second = self.begin(request())
        origin.say(reply(b"the same"))
        client.hear_message()
        second.say(reply(b"the same"))
        anonymous.hear_message()
        self.assertIn("why=first", anonymous.headers["Ibid-Verdict"])

    def test_a_client_cannot_set_the_token(self):
        self.raw_pair()
        client, origin = self.begin(request("GET /", "Proxy-Login-Token: borrowed"))
        origin.say(reply(b""))
        client.hear_message()
        self.assert_is_shared(origin)

    def test_others_wait_for_the_steps_of_a_login_but_not_for_its_idle_connection(self):
        self.raw_pair(pipeline={"max_connections": 1})
        waiting = self.client()

        def ask_meanwhile():
            waiting.say(request("GET /other"))
            self.shore.await_active(1)

        _, origin = self.log_in(between_steps=ask_meanwhile)
        self.assertEqual(origin.hear_rest(), b"")
        self.accept().hear_head().say(reply(b"other"))
        self.assertEqual(waiting.hear_message(), b"other")


if __name__ == "__main__":
    unittest.main()
