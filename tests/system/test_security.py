"""Who is let onto a link, and what an onlooker sees."""

import ssl
import unittest

from rig import Case, readings, run, wait_until
from rig.wire import Op, frames

TLS_HANDSHAKE_RECORD = b"\x16\x03"
TLS_DATA_RECORD = b"\x17\x03\x03"


class Names(Case):
    def test_the_fleets_secret_cannot_take_the_name_of_a_peer_with_its_own(self):
        for_office = self.listening(self.address(), peer="office", secret_file=self.new_secret("own.secret"))
        for_fleet = self.address()
        shore = self.node("shore", links=[for_office, self.listening(for_fleet)])

        self.node("office", links=[self.dialling("shore", for_fleet)])

        shore.await_log("the secret that office offers is not one that admits it")
        self.assertFalse(shore.peer("office")["up"])

    def test_giving_a_name_its_own_secret_drops_whoever_holds_it_by_the_fleets(self):
        peers = self.folder / "peers"
        peers.mkdir()
        for_fleet = self.address()
        links = [self.listening(self.address(), secrets_dir=peers), self.listening(for_fleet)]
        shore = self.node("shore", links=links)
        self.node("office", links=[self.dialling("shore", for_fleet)])
        shore.await_up("office")

        self.new_secret("own.secret").rename(peers / "office.secret")

        shore.await_log("its name now belongs to another secret")
        self.assertFalse(shore.peer("office")["up"])


class Secrecy(Case):
    def test_a_link_is_encrypted_by_default(self):
        self.pair(wire="strict")

        self.cross("the cargo is saffron", "/manifest")

        self.assertTrue(self.relay.out.crossed.startswith(TLS_HANDSHAKE_RECORD))
        for words in b"FNW1", b"shore", b"manifest", b"saffron":
            self.assertNotIn(words, self.relay.out.crossed + self.relay.back.crossed)

    def test_a_plain_link_is_readable_but_both_ends_first_prove_the_secret(self):
        self.pair(wire="strict", security="plain")

        self.cross("the cargo is saffron")

        self.assertIn(b"saffron", self.relay.back.crossed)
        for direction in self.relay.out, self.relay.back:
            opening = [frame.opcode for frame in frames(direction)[:3]]
            self.assertEqual(opening, [Op.HELLO, Op.OFFER, Op.PROOF])

    def test_a_recorded_plain_conversation_cannot_be_played_again(self):
        self.pair(wire="strict", security="plain")
        self.ship.post("/pay", "100")

        with self.link_address.connect() as stranger:
            stranger.sendall(self.relay.out.crossed)
            self.shore.await_log("ship did not prove the secret")

        self.assertEqual(len(self.origin.requests), 1)


class Refusals(Case):
    def assert_refused(self, ship_logs, shore_logs, **plan):
        self.plan_pair(**plan)
        self.start_pair()

        self.ship.await_log(ship_logs)
        self.shore.await_log(shore_logs)
        self.assertEqual((self.ship.get().status, self.origin.requests), (503, []))

    def test_the_wrong_secret_under_tls(self):
        self.assert_refused("does not share this link's secret", "has a secret that this link does not",
                            ship_link={"secret_file": self.new_secret("other.secret")})

    def test_a_listener_that_has_a_certificate_in_place_of_the_secret(self):
        pem, address = self.folder / "shore.pem", self.address()
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-keyout", pem, "-out", pem, "-subj",
            "/CN=shore", check=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)

        with address.listen() as listener:
            ship = self.node("ship", links=[self.dialling("shore", address)])
            # Were the handshake to finish, frames might be read before the connection was judged.
            with self.assertRaisesRegex(ssl.SSLError, "UNKNOWN_CA"):
                context.wrap_socket(listener.accept()[0], server_side=True).close()
        ship.await_log("does not share this link's secret")

    def test_damage_on_a_proved_link_is_not_blamed_on_the_secret(self):
        self.pair()
        self.cross("proved")

        self.relay.out.inject(TLS_DATA_RECORD + (32).to_bytes(2, "big") + bytes(32))

        self.shore.await_log("TLS failed: ")

    def test_the_wrong_secret_on_a_plain_link(self):
        reason = "the secret that ship offers is not one that admits it"
        self.assert_refused(reason, reason, security="plain",
                            ship_link={"secret_file": self.new_secret("other.secret")})

    def test_tls_dialling_plain(self):
        self.assert_refused('the same "security"', 'the same "security"', shore_link={"security": "plain"})

    def test_plain_dialling_tls(self):
        # TLS hangs up without a word, so only the listener can name the cause.
        self.assert_refused("before the secret was proved", 'the same "security"',
                            ship_link={"security": "plain"})

    def test_a_node_other_than_the_one_expected(self):
        reason = "the link is for the peer tanker, but the node that came is ship"
        self.assert_refused(reason, reason, shore_link={"peer": "tanker"})

    def test_a_link_that_leads_back_to_its_own_node(self):
        self.plan_pair(security="plain")
        self.ship.config["links"].append(self.listening(self.link_address, security="plain"))
        self.ship.config["links"][0]["redial_max"] = "60s"
        self.ship.start()

        self.ship.await_log("does the link loop back?")
        wait_until(lambda: [frame.opcode for frame in frames(self.relay.back)] == [Op.RTT_LOOP],
                   "the only answer is RTT_LOOP")
        self.assertEqual(self.ship.get().status, 503)

    def test_a_secret_in_secrets_dir_admits_only_the_node_it_is_named_for(self):
        peers = self.folder / "peers"
        peers.mkdir()
        (peers / "tanker.secret").write_text(self.secret.read_text())
        reason = "the secret that ship offers is not one that admits it"
        self.assert_refused(reason, reason, shore_link={"secrets_dir": peers})

        (peers / "tanker.secret").rename(peers / "ship.secret")

        self.await_link()
        self.assertEqual(self.ship.get().text, "hello")


class Changes(Case):
    def setUp(self):
        super().setUp()
        self.old, self.new = self.secret.read_text(), self.new_secret("new.secret").read_text()
        self.ships, self.shores = self.folder / "ship.secret", self.folder / "shore.secret"
        for file in self.ships, self.shores:
            file.write_text(self.old)
        self.pair(ship_link={"secret_file": self.ships}, shore_link={"secret_file": self.shores})
        self.cross(readings())

    def replace(self, file, text):
        (self.folder / "draft").write_text(text)
        (self.folder / "draft").rename(file)

    def test_a_secret_is_rotated_one_node_at_a_time(self):
        self.replace(self.shores, self.old + self.new)
        self.shore.await_log("holds 2 secrets")
        self.assertEqual((self.cross(readings()).verdict, self.relay.connections), ("same", 1))

        self.replace(self.ships, self.new)
        self.ship.await_log("its secret was removed")
        self.await_link()
        self.replace(self.shores, self.new)
        self.shore.await_log("holds 1 secret")

        self.assertEqual((self.cross(readings()).verdict, self.relay.connections), ("same", 2))

    def test_removing_a_secret_ends_its_connection_and_shuts_its_holder_out(self):
        self.shores.unlink()

        self.shore.await_log("its secret was removed")
        self.ship.await_log("does not share this link's secret")
        self.assertEqual(self.ship.get().status, 503)

    def test_a_botched_edit_keeps_the_secrets_read_before(self):
        self.replace(self.shores, "oops\n")

        self.shore.await_log("keeping the secrets read before")
        self.assertEqual((self.cross(readings()).verdict, self.relay.connections), ("same", 1))


if __name__ == "__main__":
    unittest.main()
