"""TLS to origins and from clients."""

import contextlib
import random
import socket
import ssl
import unittest
from concurrent.futures import ThreadPoolExecutor

from rig import Case, run
from rig.tools import HOST, PATIENCE

UPGRADE = b"GET / HTTP/1.1\r\nHost: station\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"
SWITCHED = b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n"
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

    def serve_once(self, certificate, reply, listens=False):
        """Returns a port, and a future of what followed the request's head. Sends no close_notify."""
        listener = self.closed_later(socket.create_server((HOST, 0)))
        listener.settimeout(PATIENCE)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)

        def serve():
            with contextlib.suppress(OSError), context.wrap_socket(listener.accept()[0], True) as connection:
                connection.settimeout(PATIENCE)
                skip_head(connection)
                connection.sendall(reply)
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
            port, _ = self.serve_once(certificate, b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
            answer = self.node("solo", pipelines=[{"origin": f"https://{host}:{port}", **trust}]).get()

            self.assertEqual(answer.status, status)
            self.assertIn(words, answer.text)

    def test_a_body_that_only_a_bare_close_ends_is_not_taken_for_whole(self):
        certificate = self.certify("localhost")
        port, _ = self.serve_once(certificate, b"HTTP/1.0 200 OK\r\n\r\nhalf")
        self.pair(shore_pipeline={"origin": f"https://localhost:{port}", "ca_file": certificate})

        self.assertEqual(self.ship.get().status, 502)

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
