"""Origins that serve one connection at a time, with max_connections and without."""

import contextlib
import socket
import threading
import time
import unittest

from rig import Case
from rig.raw import CutOff, RawCase, Talker, reply, request
from rig.tools import HOST

CLIENTS = 6


class Limit(RawCase):
    def test_requests_wait_in_order_whichever_pipeline_took_them(self):
        url = f"http://{self.site_address}"
        self.ship = self.node("solo", pipelines=[
            {"match": {"path": "/a"}, "origin": url, "max_connections": 1}, {"origin": url}])
        targets = ["/a/1", "/a/2", "/b/3", "/a/4", "/b/5"]
        clients = []
        for target in targets:
            clients.append(self.client(request(f"GET {target}")))
            self.ship.await_active(len(clients))

        origin = self.accept()
        for client, target in zip(clients, targets):
            try:
                origin.hear_head()
            except CutOff:
                origin = self.accept().hear_head()
            self.assert_origin_undisturbed()
            origin.say(reply(origin.line.encode()))
            self.assertEqual(client.hear_message().decode(), f"GET {target} HTTP/1.1")

    def test_one_that_waits_too_long_is_told_why_and_was_not_sent(self):
        self.raw_pair(pipeline={"max_connections": 1, "timeout": "300ms"})
        client, origin = self.begin(request())
        origin.say(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        client.hear_head()
        self.assert_fault(self.client(request("POST /", "Content-Length: 0")), 503, "max_connections")
        self.assert_origin_undisturbed()

    def test_one_whose_client_has_gone_gives_up_its_place(self):
        self.ship = self.node("solo", pipelines=[{"origin": f"http://{self.site_address}",
                                                  "max_connections": 1}])
        client, origin = self.begin(request())
        gone = self.client(request("GET /gone"))
        self.ship.await_active(2)
        gone.reset()
        self.ship.await_active(1)
        self.client(request("GET /next"))
        origin.say(reply(b""))
        self.assertEqual(origin.hear_head().line, "GET /next HTTP/1.1")
        origin.say(reply(b""))


class Default(Case):
    """Each device would keep the last client waiting for seconds, or fail it."""

    def serve(self, connection, keeps_alive):
        with contextlib.suppress(CutOff, OSError), contextlib.closing(Talker(connection)) as talker:
            while True:
                talker.hear_message()
                time.sleep(0.03)
                talker.say(reply(talker.line.encode(), *([] if keeps_alive else ["Connection: close"])))
                if not keeps_alive:
                    break

    def assert_all_served(self, device, port, method="POST"):
        def run():
            with contextlib.suppress(OSError):
                device()

        url = f"http://{HOST}:{port}"
        node = self.node("solo", pipelines=[{"match": {"path": "/0"}, "origin": url}, {"origin": url}])
        threading.Thread(target=run, daemon=True).start()
        began = time.monotonic()
        answers = [node.begin_post(f"/{n}", "") if method == "POST" else node.begin_get(f"/{n}")
                   for n in range(CLIENTS)]
        self.assertEqual([answer.result().text for answer in answers],
                         [f"{method} /{n} HTTP/1.1" for n in range(CLIENTS)])
        self.assertLess(time.monotonic() - began, 2.5)

    def assert_served_in_turn(self, backlog, keeps_alive):
        listener = self.closed_later(socket.create_server((HOST, 0), backlog=backlog))

        def device():
            while True:
                self.serve(listener.accept()[0], keeps_alive)

        self.assert_all_served(device, listener.getsockname()[1])

    def test_a_device_that_leaves_the_others_unaccepted(self):
        self.assert_served_in_turn(16, keeps_alive=True)

    def test_a_device_with_no_backlog(self):
        self.assert_served_in_turn(0, keeps_alive=True)

    def test_a_device_with_no_backlog_that_closes_each_connection(self):
        self.assert_served_in_turn(0, keeps_alive=False)

    def test_a_device_that_drops_the_others(self):
        listener = self.closed_later(socket.create_server((HOST, 0)))

        def device():
            serving = threading.Thread()
            while True:
                connection = listener.accept()[0]
                if serving.is_alive():
                    connection.close()
                else:
                    serving = threading.Thread(target=self.serve, args=[connection, False], daemon=True)
                    serving.start()

        self.assert_all_served(device, listener.getsockname()[1], "GET")


class Refusal(RawCase):
    def test_a_request_that_is_refused_while_another_is_served_waits_its_turn(self):
        self.raw_pair()
        first, origin = self.begin(request())
        self.site.close()
        second = self.client(request("POST /second", "Content-Length: 0"))
        self.shore.await_active(2)
        origin.say(reply(b"first"))
        origin.hear_head().say(reply(b"second"))
        self.assertEqual((first.hear_message(), second.hear_message()), (b"first", b"second"))

    def test_it_gets_503_once_the_origin_has_gone(self):
        self.raw_pair()
        first, origin = self.begin(request())
        self.site.close()
        second = self.client(request("POST /second", "Content-Length: 0"))
        self.shore.await_active(2)
        origin.say(reply(b"first", "Connection: close"))
        self.assert_fault(second, 503, "refused")


if __name__ == "__main__":
    unittest.main()
