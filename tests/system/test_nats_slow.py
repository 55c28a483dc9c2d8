"""A slow or long line to a NATS server, with the server's and the nodes' own defaults."""

import random
import unittest

from rig import wait_until
from rig.nats import NatsClient, NatsTlsCase
from rig.relay import Relay


class SlowLine(NatsTlsCase):
    def line_to(self, server, delay=0, bytes_a_second=float("inf")):
        relay = self.closed_later(Relay(server.address))
        relay.delay, relay.bytes_a_second = delay, bytes_a_second
        return relay

    def test_tls_at_a_round_trip_of_1200_ms(self):
        server = self.server(tls=self.issue("server", "IP:127.0.0.1"), authorization={"token": "right"})
        trust = {"ca_file": self.authority["cert_file"]}
        self.start_shore(f"tls://right@{server.address}", **trust)

        self.start_ship(f"tls://right@{self.line_to(server, delay=0.6).address}", **trust)

        self.await_service()

    def test_a_login_at_a_round_trip_longer_than_the_server_allows_for_one(self):
        relay = self.line_to(self.server(authorization={"token": "right"}), delay=1.2)
        self.start_ship(f"nats://right@{relay.address}").await_log("nats: connected")

    def test_the_first_packets_of_a_long_reply_each_take_seconds_at_2400_bits_a_second(self):
        """tests/sim/packet_test.c follows such a reply to its end."""
        server = self.server()
        relay = self.line_to(server)
        self.start_shore(server.url).await_log("nats: connected")
        self.start_ship(f"nats://{relay.address}")
        self.await_link()
        onlooker = self.closed_later(NatsClient(server.address))
        onlooker.subscribe("ibid.*")
        relay.bytes_a_second = 300
        body = random.Random(1).randbytes(40_000)
        self.origin.serve(body)

        answer = self.ship.begin_get()

        wait_until(lambda: sum(len(message.body) for message in onlooker.heard) > 4000, "the reply sets out")
        self.assertLess(max(len(message.body) for message in onlooker.heard), 5 * relay.bytes_a_second)
        relay.bytes_a_second = float("inf")
        self.assertTrue(answer.result().body == body)

    def test_a_server_is_not_left_while_a_long_message_from_it_is_arriving(self):
        server = self.server()
        relay = self.line_to(server)
        self.start_shore(f"nats://{relay.address}", ping_interval="300ms").await_log("nats: connected")
        relay.bytes_a_second = 20_000

        self.closed_later(NatsClient(server.address)).publish("ibid.to.shore.ship", bytes(40_000))

        wait_until(lambda: len(relay.back.crossed) > 40_000, "it has arrived")
        self.assertNotIn("nats: lost", self.shore.log)


if __name__ == "__main__":
    unittest.main()
