"""Each limit on clients, and its status."""

import contextlib
import functools
import os
import resource
import signal
import unittest

from rig import wait_until
from rig.raw import OK, RawCase, head, reply, request
from rig.rogue import KIB, MIB

HARD_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)[1]


class Limits(RawCase):
    def test_a_head_of_up_to_60_kib_crosses_and_a_larger_one_is_refused(self):
        def filled(size, message, name):
            return message(f"{name}: " + "c" * (size - len(message(f"{name}: "))))

        asking, replying = functools.partial(request, "GET /"), functools.partial(reply, b"")
        self.raw_pair()
        client, origin = self.begin(filled(60 * KIB, asking, "Cookie"))
        origin.say(filled(60 * KIB, replying, "Set-Cookie"))
        self.assertEqual(client.hear_head().status, 200)
        self.assertIn("c" * 61000, origin.headers["Cookie"])
        self.assertIn("c" * 61000, client.headers["Set-Cookie"])

        client.say(request())
        origin.hear_head().say(filled(60 * KIB + 1, replying, "Set-Cookie"))
        self.assert_fault(client, 502, "node shore, origin .*: bad reply")
        self.assert_fault(self.client(filled(60 * KIB + 1, asking, "Cookie")), 431, "^ship: ")
        self.assert_fault(self.client(request("GET /" + "a" * 60 * KIB)), 414, "^ship: ")

    def test_past_max_connections_a_client_gets_503_until_one_leaves(self):
        self.raw_pair(service={"max_connections": 1}, pipeline={"origin": self.origin.url})
        first, second = self.client(), self.client(request())
        self.assert_fault(second, 503, "^ship: .*max_connections")
        self.assertIn("Retry-After", second.headers)
        first.close()
        second.close()
        wait_until(lambda: self.ship.get().status == 200, "there is room")

    def test_256_clients_are_told_that_there_is_no_room_and_take_none_themselves(self):
        self.ship = self.new_node("ship", pipelines=[{"origin": self.origin.url}])
        self.ship.config["services"][0]["max_connections"] = 1
        self.ship.start()
        first = self.client()
        # It takes them all in at once, so none has had time to be let go.
        self.ship.process.send_signal(signal.SIGSTOP)
        try:
            *refused, last = (self.client() for _ in range(257))
        finally:
            self.ship.process.send_signal(signal.SIGCONT)
        self.assertEqual(last.hear_rest(), b"")

        first.end()
        first.await_hang_up()
        self.assertEqual(self.ship.get().status, 200)
        self.assertEqual({client.hear_head().status for client in refused}, {503})

    def test_a_request_of_up_to_128_kib_is_sent_again_if_its_pooled_connection_dies(self):
        def put(size):
            return request("PUT /", f"Content-Length: {size}") + bytes(size)

        self.ship = self.node("ship", pipelines=[{"origin": f"http://{self.site_address}",
                                                  "host_header": "client"}])
        most = 2 * 128 * KIB - len(put(128 * KIB))
        client, origin = self.begin(request())
        origin.say(reply())
        client.hear_message()

        client.say(put(most))
        origin.hear_message()
        origin.close()
        origin = self.accept()
        self.assertEqual(origin.hear(128 * KIB), put(most))
        origin.say(reply())
        client.hear_message()

        client.say(put(most + 1))
        origin.hear_message()
        origin.close()
        self.assert_fault(client, 502, "no reply")

    def test_a_reply_of_up_to_4_mib_is_shared(self):
        self.ship = self.node("ship", pipelines=[{"origin": self.origin.url}])
        for size, runs in (4 * MIB, 1), (4 * MIB + 1, 2):
            self.origin.serve(bytes(size))
            self.origin.hold("/")
            self.origin.requests.clear()
            reads = [self.ship.begin_get() for _ in range(2)]
            self.ship.await_active(2)
            self.origin.release()
            self.assertEqual([len(read.result().body) for read in reads], [size, size])
            self.assertEqual(len(self.origin.requests), runs)
            self.ship.await_active(0)

    def test_a_client_that_stalls_in_its_request_gets_408(self):
        self.raw_pair(service={"client_timeout": "200ms"})
        for part in b"GET / HT", request("POST /", "Content-Length: 9") + b"part":
            self.assert_fault(self.client(part), 408, "^ship: .*client_timeout")

    def test_an_idle_client_is_closed_without_a_word(self):
        self.raw_pair(service={"idle_timeout": "200ms"})
        self.assertEqual(self.client().hear_rest(), b"")

    def test_a_client_that_stops_reading_is_dropped_and_the_origin_let_go(self):
        self.raw_pair(service={"client_timeout": "200ms"})
        _, origin = self.begin(request())
        origin.say(head(OK, "Content-Length: 1000000000000"))
        with self.assertRaises(ConnectionError):
            while True:
                origin.say(bytes(65536))

    @unittest.skipIf(HARD_LIMIT < 6000, "needs a hard limit of 6000 descriptors")
    def test_5000_clients_are_served_by_a_node_started_with_the_usual_limit(self):
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, HARD_LIMIT))
        self.pair()
        resource.setrlimit(resource.RLIMIT_NOFILE, (HARD_LIMIT, HARD_LIMIT))
        clients = [self.client() for _ in range(5000)]
        for first in range(0, len(clients), 250):
            for client in clients[first:first + 250]:
                client.say(request())
            self.assertEqual({client.hear_message() for client in clients[first:first + 250]}, {b"hello"})
        self.assertGreater(len(os.listdir(f"/proc/{self.ship.process.pid}/fd")), 5000)


class NoDescriptors(RawCase):
    def setUp(self):
        super().setUp()
        self.raw_pair(pipeline={"origin": f"http://localhost:{self.origin.port}"})

    @contextlib.contextmanager
    def starving(self, node):
        usual = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (3, HARD_LIMIT))
        try:
            yield
        finally:
            resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, usual)

    def test_a_new_client_waits_and_an_old_one_is_still_served(self):
        old = self.client(request())
        old.hear_message()
        with self.starving(self.ship):
            new = self.client(request())
            self.ship.await_log("cannot accept connections for now: Too many open files")
            old.say(request())
            self.assertEqual(old.hear_message(), b"hello")
        self.assertEqual(new.hear_message(), b"hello")

    def test_an_origin_that_cannot_be_dialled_is_a_503_for_now(self):
        with self.starving(self.shore):
            self.assert_fault(self.client(request()), 503, "node shore, origin .*Too many open files")
        self.assertEqual(self.ship.get().text, "hello")


if __name__ == "__main__":
    unittest.main()
