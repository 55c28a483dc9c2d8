"""TLS to origins and from clients."""

import random
import shutil
import ssl
import unittest

from rig import ibid, run
from rig.raw import CHUNKED, OK, UPGRADE, RawCase, chunk, head, reply, request

LARGE = random.Random(1).randbytes(1 << 20) * 48


@unittest.skipUnless(shutil.which("openssl"), "needs openssl")
class TlsCase(RawCase):
    def setUp(self):
        super().setUp()
        self.authority = self.certificate("authority")["cert_file"]

    def openssl(self, *arguments):
        result = run("openssl", *arguments, cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)

    def certificate(self, name, subject=None):
        """With a subject, the authority signs it."""
        signing = ["-CA", "authority.pem", "-CAkey", "authority.key", "-addext", f"subjectAltName={subject}",
                   "-addext", "basicConstraints=CA:FALSE"]
        self.openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                     "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
                     *(signing if subject else ["-addext", "keyUsage=keyCertSign"]))
        return {"cert_file": self.folder / f"{name}.pem", "key_file": self.folder / f"{name}.key"}

    def assert_large_bodies_wait_for_their_readers(self):
        client = self.client(request("POST /", f"Content-Length: {len(LARGE)}"))
        sending = self.threads.submit(client.say, LARGE)
        origin = self.accept()
        client.await_stall(sending)
        body = origin.hear_message()
        sending.result()
        origin.await_stall(self.threads.submit(origin.say, reply(body)))
        self.assertTrue(client.hear_message() == LARGE)

    def assert_check_says(self, words, service=None, pipeline=None):
        node = self.new_node("ship", pipelines=[{"origin": "https://localhost", **(pipeline or {})}])
        node.config["services"][0].update(service or {})
        node.write_config()
        result = ibid("check", "-c", node.file)
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(result.stderr, rf"node.yaml:\d+: .*{words}")


class Origins(TlsCase):
    def secure_pair(self, host="localhost", subject="DNS:localhost", **pipeline):
        self.names_asked_for = []
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(*self.certificate("site", subject).values())
        self.context.sni_callback = lambda _, name, __: self.names_asked_for.append(name)
        self.url = f"https://{host}:{self.site.getsockname()[1]}"
        pipeline = {"origin": self.url, "ca_file": self.authority, **pipeline}
        self.raw_pair(pipeline={key: value for key, value in pipeline.items() if value}, direct=True)

    def accept(self):
        return self.talker(self.context.wrap_socket(super().accept().socket, server_side=True))

    def assert_served(self):
        client, origin = self.begin(request())
        origin.say(reply(b"hello", f"Location: {self.url}/x"))
        self.assertEqual((client.hear_message(), client.headers["Location"]), (b"hello", "/x"))
        return client, origin

    def assert_distrusted(self, words):
        client = self.client(request())
        self.assertRaises(OSError, self.accept)
        self.assert_fault(client, 503, f"node shore, origin {self.url}: {words}")

    def test_a_name_is_verified_and_sent_and_the_connection_is_used_again(self):
        self.secure_pair(host_header="quay.example")
        client, origin = self.assert_served()
        client.say(request("GET /again"))
        self.assertEqual(origin.hear_head().line, "GET /again HTTP/1.1")
        self.assertEqual(self.names_asked_for, ["localhost"])

    def test_an_address_is_verified_and_not_sent(self):
        self.secure_pair("127.0.0.1", "IP:127.0.0.1")
        self.assert_served()
        self.assertEqual(self.names_asked_for, [None])

    def test_the_systems_roots_are_the_default(self):
        self.secure_pair(ca_file=None)
        self.assert_distrusted("its certificate is from no trusted authority .*ca_file")
        self.shore.stop()
        self.ship.await_down("shore")
        self.shore.start(environment={"SSL_CERT_FILE": str(self.authority)})
        self.await_link()
        self.assert_served()

    def test_a_certificate_for_another_name_is_refused(self):
        self.secure_pair(subject="DNS:other.example")
        self.assert_distrusted("its certificate is not for localhost")

    def test_a_certificate_for_another_address_is_refused(self):
        self.secure_pair("127.0.0.1", "IP:127.0.0.2,DNS:localhost")
        self.assert_distrusted("its certificate is not for 127.0.0.1")

    def test_an_origin_that_speaks_plain_http_is_a_503(self):
        self.secure_pair()
        client = self.client(request())
        super().accept().say(reply(status="HTTP/1.1 400 Bad Request"))
        self.assert_fault(client, 503, "does not speak TLS")

    def test_a_handshake_that_stalls_is_a_503(self):
        self.secure_pair(timeout="200ms")
        self.assert_fault(self.client(request()), 503, "handshake took too long")

    def test_a_reply_that_ends_with_its_connection_is_whole_with_or_without_close_notify(self):
        self.secure_pair()
        client, origin = self.begin(request())
        origin.say(head(OK), b"whole")
        origin.socket.unwrap()
        self.assertEqual(client.hear_message(), b"whole")

        client, origin = self.begin(request())
        origin.say(head(OK), b"bare")
        origin.end()
        self.assertEqual(client.hear_message(), b"bare")

    def test_large_bodies_wait_for_their_readers(self):
        self.secure_pair()
        self.assert_large_bodies_wait_for_their_readers()

    def test_a_half_close_is_a_close_notify_and_the_tunnel_outlives_it(self):
        self.secure_pair()
        client, origin = self.begin(request("GET /", *UPGRADE))
        origin.socket.suppress_ragged_eofs = False
        origin.say(head("HTTP/1.1 101 Switching Protocols", *UPGRADE))
        client.hear_head().end()
        self.assertEqual(origin.hear_rest(), b"")
        origin.say(b"still here")
        origin.socket.unwrap()
        self.assertEqual(client.hear_rest(), b"still here")

    def test_check_reads_ca_file(self):
        self.assert_check_says("cannot read .*absent: No such file", pipeline={"ca_file": "absent"})
        self.assert_check_says("holds no usable certificate", pipeline={"ca_file": self.secret})
        self.assert_check_says("only for an https",
                               pipeline={"ca_file": self.authority, "origin": "http://a"})


class Clients(TlsCase):
    def setUp(self):
        super().setUp()
        self.identity = self.certificate("ship", "DNS:station")

    def client(self, *pieces, address=None):
        context = ssl.create_default_context(cafile=self.authority)
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        connection = (address or self.ship.http).connect()
        client = self.talker(
            context.wrap_socket(connection, server_hostname="station", suppress_ragged_eofs=False))
        client.say(*pieces)
        return client

    def test_large_bodies_wait_for_their_readers(self):
        self.raw_pair(service=self.identity, direct=True)
        self.assert_large_bodies_wait_for_their_readers()

    def test_the_origin_may_learn_the_scheme(self):
        self.raw_pair(service={**self.identity, "forwarded_for": True})
        self.assertEqual(self.begin(request())[1].headers["X-Forwarded-Proto"], "https")

    def test_only_a_whole_reply_ends_with_close_notify(self):
        self.raw_pair(service=self.identity)
        client, origin = self.begin(head("GET / HTTP/1.0"))
        origin.say(head(OK), b"whole")
        origin.close()
        self.assertEqual(client.hear_head().hear_rest(), b"whole")

        client, origin = self.begin(head("GET / HTTP/1.0"))
        origin.say(head(OK, "Content-Type: text/event-stream", CHUNKED), chunk(b"part"))
        self.assertEqual(client.hear_head().hear(4), b"part")
        origin.close()
        self.assertRaises((ssl.SSLError, ConnectionResetError), client.hear_rest)

    def test_a_stalled_handshake_or_plain_http_is_dropped_and_harms_nobody(self):
        self.raw_pair(service={**self.identity, "client_timeout": "500ms"})
        self.assertEqual(super().client().hear_rest(), b"")
        super().client(request()).await_hang_up()
        self.assert_origin_undisturbed()
        self.assertEqual(self.begin(request())[1].line, "GET / HTTP/1.1")

    def test_admin_serves_tls_too(self):
        node = self.new_node("ship")
        node.config["services"][1].update(self.identity)
        node.start()
        self.assertEqual(self.client(request("GET /healthz"), address=node.admin).hear_message(), b"ok")

    def test_check_says_what_is_wrong_with_a_key_or_certificate(self):
        self.openssl("pkey", "-in", "ship.key", "-aes128", "-passout", "pass:word", "-out", "locked.key")
        self.openssl("genpkey", "-algorithm", "ed25519", "-out", "unlike.key")
        for option, file, words in [("key_file", "absent", "cannot read .*absent: No such file"),
                                    ("key_file", "locked.key", "is encrypted"),
                                    ("key_file", "authority.key", "is not the key of the certificate"),
                                    ("key_file", "unlike.key", "is not the key of the certificate"),
                                    ("key_file", "ship.pem", "holds no usable private key"),
                                    ("cert_file", "ship.key", "holds no usable certificate")]:
            self.assert_check_says(f'"{option}": .*{words}', {**self.identity, option: self.folder / file})
        self.assert_check_says('needs a "key_file"', {"cert_file": self.identity["cert_file"]})


if __name__ == "__main__":
    unittest.main()
