"""Links through one NATS server."""

import random
import shutil
import signal
import unittest

from rig import SOURCE, Case, Reply, ibid, readings, wait_until
from rig.nats import NatsCase
from rig.relay import Relay
from rig.reloading import Reloading


class Reloads(NatsCase, Reloading):
    def test_a_pair_moves_to_another_server_with_its_references(self):
        first, second = self.server(), self.server()
        self.meet(first.url)
        self.fetch(readings())
        self.ship.config["pipelines"][0].update(wait_for_link="1m", idempotent=True)
        self.shore.config["links"][0]["url"] = self.ship.config["links"][0]["url"] = second.url

        self.reload(self.shore, self.ship)

        self.ship.await_log("lost shore")
        self.assertEqual(self.fetch(readings()).verdict, "same")


class Carrying(NatsCase):
    def test_only_what_changed_crosses(self):
        self.meet(self.server().url)
        verdicts = [self.fetch(body).verdict for body in (readings(), readings(), readings(depth=13))]
        self.assertEqual(verdicts, ["full", "same", "diff"])
        self.assertEqual(self.ship.peer("shore")["transport"], "nats")

    def test_a_body_far_larger_than_the_servers_limit(self):
        server = self.server(max_payload=512)
        self.meet(server.url)
        self.origin.answer = lambda request: Reply(request.body[::-1])
        body = random.Random(1).randbytes(300_000)
        self.assertTrue(self.ship.post("/", body).body == body[::-1])
        self.assertNotIn("maximum payload", server.log.lower())

    def test_the_waiting_end_asks_the_dialler(self):
        url = self.server().url
        shore = self.node("shore", links=[self.link(url)], pipelines=[{"via": "ship"}])
        self.node("ship", links=[self.link(url, peer="shore")], pipelines=[{"origin": self.origin.url}])
        shore.await_up("ship")
        self.assertEqual(shore.get().text, "hello")

    def test_both_ends_may_dial(self):
        url = self.server().url
        self.start_shore(url, peer="ship")
        self.start_ship(url)
        self.await_service()

    def test_names_may_hold_dots_anywhere(self):
        url = self.server().url
        self.node("hub..eu.", links=[self.link(url)], pipelines=[{"origin": self.origin.url}])
        ship = self.node("ship.1", links=[self.link(url, peer="hub..eu.")], pipelines=[{"via": "hub..eu."}])
        ship.await_up("hub..eu.")
        self.assertEqual(ship.get().text, "hello")

    def test_a_prefix_keeps_to_the_subjects_that_a_user_is_allowed(self):
        user = {"user": "u", "password": "p", "permissions": {"publish": "sea.x.>", "subscribe": "sea.x.>"}}
        url = f"nats://u:p@{self.server(authorization={'users': [user]}).address}"
        self.meet(url, prefix="sea.x")
        self.fetch("hello")
        self.start_ship(url).await_log("Permissions Violation")


class Outages(NatsCase):
    def test_a_server_that_starts_late_dies_and_returns(self):
        server = self.new_server()
        for node in self.start_shore(server.url), self.start_ship(server.url):
            node.await_log(f"cannot connect to {server.url}")
        self.assertEqual(self.ship.get().status, 503)
        server.start()
        self.await_link()
        self.fetch(readings())

        server.kill()
        self.ship.await_log(f"lost {server.url}")
        server.start()
        self.await_service()
        self.assertEqual(self.fetch(readings()).verdict, "same")
        self.ship.stop()

    def test_a_server_that_returns_with_a_lower_limit(self):
        server = self.server()
        self.meet(server.url, keepalive="1s", dead_after="1s")
        server.kill()
        server.config["max_payload"] = 512
        server.start()
        self.await_service()
        self.fetch(random.Random(2).randbytes(50_000))

    def test_a_failure_is_logged_once(self):
        server = self.server(authorization={"token": "right"})
        ship = self.start_ship(server.url)
        wait_until(lambda: server.log.count("authentication error") >= 4, "the ship has tried again")
        self.assertEqual(ship.log.count("cannot connect to"), 1, ship.log)

    def test_a_subscription_that_is_refused_or_withdrawn_is_tried_again(self):
        def allow(subjects):
            server.config["authorization"] = {"users": [
                {"user": "ship", "password": "p"},
                {"user": "shore", "password": "p", "permissions": {"subscribe": subjects}}]}

        server = self.new_server()
        allow("ibid.*")
        server.start()
        self.start_shore(f"nats://shore:p@{server.address}")
        self.shore.await_log("Permissions Violation for Subscription")
        self.start_ship(f"nats://ship:p@{server.address}")
        allow("ibid.>")
        server.reload()
        self.await_service()

        allow("other")
        server.reload()
        allow("ibid.>")
        server.reload()
        self.await_service()
        self.assertEqual((self.shore.log.count("Violation"), self.shore.log.count("nats: connected")), (1, 1))

    def test_what_is_no_nats_server_is_named(self):
        address = self.address()
        with address.listen() as listener:
            ship = self.start_ship(str(address))
            with listener.accept()[0] as stranger:
                stranger.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
                ship.await_log("what it sent is not the NATS protocol")

    def test_a_silent_server_is_left_for_the_next(self):
        first, second = self.server(), self.server()
        self.meet([first.url, second.url], ping_interval="200ms")
        first.process.send_signal(signal.SIGSTOP)
        self.ship.await_log(f"lost {first.url}: pings went unanswered")
        self.await_service()

    def test_a_stalled_server_holds_up_neither_the_node_nor_its_exit(self):
        server = self.server()
        self.meet(server.url, dead_after="1s", keepalive="1s")
        server.process.send_signal(signal.SIGSTOP)
        upload = self.ship.begin_post("/", random.Random(3).randbytes(500_000))
        self.ship.await_down("shore")
        self.assertIn(upload.result().status, (502, 503, 504))
        self.ship.stop()

    def test_a_server_that_stalls_in_the_tls_handshake_is_given_up(self):
        address = self.address()
        with address.listen() as listener:
            ship = self.start_ship(f"tls://{address}", connect_timeout="500ms")
            with listener.accept()[0] as stalled:
                stalled.sendall(b'INFO {"tls_required":true,"max_payload":1024}\r\n')
                ship.await_log("cannot connect to")
                listener.accept()[0].close()
                ship.stop()

    def test_a_limit_too_small_for_any_packet_is_named(self):
        self.start_ship(self.server(max_payload=20).url).await_log("max_payload must be at least")


class Cost(NatsCase):
    def test_an_unchanged_exchange_is_small(self):
        server = self.server()
        relay = self.closed_later(Relay(server.address))
        self.start_shore(server.url).await_log("nats: connected")
        self.start_ship(f"nats://{relay.address}")
        self.await_link()
        self.fetch(readings())
        before = relay.size()
        for _ in range(20):
            self.fetch(readings())
        self.assertLess((relay.size() - before) / 20, 300)


class Settings(Case):
    def check(self, options):
        file = self.folder / "node.yaml"
        file.write_text("node: a\nsecret_file: link.secret\nstate_dir: state\n"
                        f"links: [{{transport: nats, {options}}}]\n")
        return ibid("check", "-c", file)

    def test_the_examples(self):
        for name in "nats-hub.yaml", "nats-vessel.yaml":
            result = ibid("check", "-c", shutil.copy(SOURCE / "etc" / name, self.folder))
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_urls_as_people_write_them(self):
        for url in "localhost", "NATS://localhost:4222/", " tls://[::1]:4222", "nats://a:p@ss@[::1]":
            self.assertEqual(self.check(f'url: "{url}"').stderr, "")

    def test_each_limit_holds_at_its_value(self):
        for most, complaint, options in [
                (32, "1 to 32 servers", lambda count: f"url: {['localhost'] * count}"),
                (64, "1 to 64 letters", lambda size: f"url: localhost, prefix: {'p' * size}"),
                (4096, "at most 4096 bytes", lambda size: f"url: 'nats://u:{'p' * size}@localhost'")]:
            with self.subTest(complaint):
                self.assertEqual(self.check(options(most)).stderr, "")
                self.assertIn(complaint, self.check(options(most + 1)).stderr)

    def test_a_mistake_is_named_without_the_password(self):
        for options, words in [
            ('url: "ws://u:hunter2@localhost"', "nats:// or tls://"),
            ('url: "nats://u:hunter2@localhost,nats://localhost"', "as a list"),
            ('url: [localhost, "nats://u:hunter2@localhost:70000"]', "server 2: the port"),
            ('url: "nats://u:hunter2@"', "the host"),
            ('url: "nats://u:hunter2%22@localhost"', "double quote"),
            ('url: "nats://u:hunter2@localhost", credentials_file: login', "keep one"),
            ('url: "nats://localhost", ca_file: ca.pem', "must begin with tls://"),
            ('url: "tls://localhost", key_file: key.pem', "both cert_file and key_file"),
            ('url: localhost, prefix: "a.>"', '"prefix" must be'),
            ("url: []", '"url"'),
        ]:
            with self.subTest(options):
                result = self.check(options)
                self.assertEqual(result.returncode, 2)
                self.assertIn(words, result.stderr)
                self.assertNotIn("hunter2", result.stderr)


if __name__ == "__main__":
    unittest.main()
