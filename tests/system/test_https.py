"""TLS to origins and from clients."""

import contextlib
import os
import random
import socket
import ssl
import unittest
from concurrent.futures import ThreadPoolExecutor

from rig import Case, run
from rig.tools import HOST, PATIENCE

UPGRADE = b"GET / HTTP/1.1\r\nHost: station\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"
HI = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
LAST_WORDS = random.Random(0).randbytes(1 << 20)


def skip_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


class Https(Case):
    def certify(self, name):
        """Returns a self-signed certificate, in one file with its key."""
        file = self.folder / f"{name}.pem"
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", file, "-out", file,
            "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}")
        return file

    def serve_once(self, certificate, reply, listens=False, unencrypted=b""):
        """Returns a port, and a future of what followed the request's head. Sends no close_notify."""
        listener = self.closed_later(socket.create_server((HOST, 0)))
        listener.settimeout(PATIENCE)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        self.names_asked_for = []
        context.sni_callback = lambda _, name, __: self.names_asked_for.append(name)

        def serve():
            with contextlib.suppress(OSError), context.wrap_socket(listener.accept()[0], True) as connection:
                connection.settimeout(PATIENCE)
                skip_head(connection)
                connection.sendall(reply)
                os.write(connection.fileno(), unencrypted)
                return read_to_end(connection) if listens else b""

        threads = ThreadPoolExecutor(1)
        self.addCleanup(threads.shutdown)
        return listener.getsockname()[1], threads.submit(serve)

    def connect(self, node):
        return self.closed_later(socket.create_connection((node.http.host, node.http.port), PATIENCE))

    def test_an_origin_must_prove_its_name_by_a_trusted_certificate(self):
        right, wrong = self.certify("localhost"), self.certify("elsewhere")
        cases = [("localhost", right, {"ca_file": right}, 200, "hi"),
                 ("localhost", wrong, {"ca_file": wrong}, 503, "not for localhost"),
                 (HOST, right, {"ca_file": right}, 503, f"not for {HOST}"),
                 ("localhost", right, {"ca_file": wrong}, 503, "no trusted authority"),
                 ("localhost", right, {}, 503, "no trusted authority")]

        for host, certificate, trust, status, words in cases:
            port, _ = self.serve_once(certificate, HI)
            answer = self.node("solo", pipelines=[{"origin": f"https://{host}:{port}", **trust}]).get()

            self.assertEqual(answer.status, status)
            self.assertIn(words, answer.text)

    def ask(self, certificate, reply=HI, **options):
        port, _ = self.serve_once(certificate, reply)
        return self.node("solo", pipelines=[{"origin": f"https://{HOST}:{port}", **options}]).get()

    def test_a_refusal_gives_the_fingerprint_that_pins_a_certificate_whatever_it_says(self):
        certificate = self.certify("factory")
        run("openssl", "x509", "-in", certificate, "-signkey", certificate, "-days", "-1",
            "-out", self.folder / "expired.pem", check=True)
        key = certificate.read_text().split("-----BEGIN CERTIFICATE")[0]
        certificate.write_text(key + (self.folder / "expired.pem").read_text())
        spelled = run("openssl", "x509", "-in", certificate, "-noout", "-fingerprint", "-sha256").stdout
        spelled = spelled.split("=")[1].strip()

        refusal = self.ask(certificate).text
        self.assertRegex(refusal, f"fingerprint is {spelled.replace(':', '')}.*pinned_cert.*server_name")
        for fingerprint in spelled, spelled.replace(":", "").lower():
            self.assertEqual(self.ask(certificate, pinned_cert=fingerprint).text, "hi")
        answer = self.ask(self.certify("factory"), pinned_cert=spelled)
        self.assertEqual(answer.status, 503)
        self.assertIn("not the pinned one", answer.text)

    def test_server_name_is_asked_for_and_must_be_proved(self):
        certificate = self.certify("camera.example")
        self.assertEqual(self.ask(certificate, ca_file=certificate, server_name="camera.example").text, "hi")
        self.assertEqual(self.names_asked_for, ["camera.example"])
        self.assertIn("not for other", self.ask(certificate, ca_file=certificate, server_name="other").text)

    def test_mistaken_options_are_named(self):
        for options, cause in (({"pinned_cert": "ab:cd"}, "64 hexadecimal"),
                               ({"server_name": "a:1"}, "no port"),
                               ({"pinned_cert": "ab" * 33}, "64 hexadecimal"),
                               ({"pinned_cert": "ab" * 32, "ca_file": "ca.pem"}, "only one"),
                               ({"server_name": "a", "origin": "http://a"}, "only for an https")):
            self.assert_mistaken(self.new_node("solo", pipelines=[{"origin": "https://a", **options}]), cause)

    def test_a_bare_close_ends_a_reply_unless_more_was_promised(self):
        certificate = self.certify("localhost")
        for header, status in (b"", 200), (b"Content-Length: 9\r\n", 502):
            port, _ = self.serve_once(certificate, b"HTTP/1.0 200 OK\r\n%s\r\nall" % header)
            self.pair(shore_pipeline={"origin": f"https://localhost:{port}", "ca_file": certificate})
            answer = self.ship.get()
            self.assertEqual((answer.status, answer.text == "all"), (status, status == 200))

    def test_a_close_in_the_middle_of_a_record_cuts_a_reply_off(self):
        certificate = self.certify("localhost")
        for start in b"\x17\x03", b"\x17\x03\x03\x01\x00", b"\x17\x03\x03\x01\x00some":
            port, _ = self.serve_once(certificate, b"HTTP/1.0 200 OK\r\n\r\nhalf", unencrypted=start)
            self.pair(shore_pipeline={"origin": f"https://localhost:{port}", "ca_file": certificate})
            self.assertIn("middle of a TLS record", self.ship.get().text)

    def test_an_origin_may_end_a_tunnel_with_a_bare_close(self):
        certificate = self.certify("localhost")
        port, _ = self.serve_once(certificate, SWITCHED + LAST_WORDS)
        self.pair(shore_pipeline={"origin": f"https://localhost:{port}", "ca_file": certificate})
        client = self.connect(self.ship)

        client.sendall(UPGRADE)
        skip_head(client)

        self.assertTrue(read_to_end(client) == LAST_WORDS)

    def test_a_client_may_end_a_tunnel_with_a_bare_close(self):
        certificate = self.certify("localhost")
        port, heard = self.serve_once(certificate, SWITCHED, listens=True)
        self.plan_pair(shore_pipeline={"origin": f"https://localhost:{port}", "ca_file": certificate})
        self.ship.config["services"][0].update(cert_file=certificate, key_file=certificate)
        self.start_pair()
        self.await_link()
        context = ssl.create_default_context(cafile=certificate)

        with context.wrap_socket(self.connect(self.ship), server_hostname="localhost") as client:
            client.sendall(UPGRADE)
            skip_head(client)
            client.sendall(LAST_WORDS)

        self.assertTrue(heard.result() == LAST_WORDS)


if __name__ == "__main__":
    unittest.main()
