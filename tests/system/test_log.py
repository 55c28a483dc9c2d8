"""What a node logs, in either form, and what it never does."""

import json
import socket
import unittest

from rig import Case


class Log(Case):
    def start(self, **settings):
        self.plan_pair()
        for node in self.ship, self.shore:
            node.config.update(settings)
        self.start_pair()
        self.await_link()

    def lines(self, node, level):
        return [line for line in map(json.loads, node.log_file.read_bytes().splitlines())
                if line["level"] == level]

    def send_raw(self, request):
        with socket.create_connection((self.ship.http.host, self.ship.http.port)) as client:
            client.sendall(request + b" HTTP/1.1\r\nHost: station\r\n\r\n")
            client.recv(1)

    def test_requests_are_logged_only_on_asking(self):
        self.start()
        self.cross("calm", "/tides")
        self.ship.stop()
        self.assertNotIn("tides", self.ship.log)

    def test_each_hop_logs_a_request_once(self):
        self.start(access_log=True)
        self.cross("calm", "/tides")
        self.ship.await_log("access: from=local method=GET host=station path=/tides status=200 bytes=4 ms=")
        self.shore.await_log("access: from=ship method=GET host=station path=/tides status=200 bytes=4 ms=")
        self.assertEqual((self.ship.log.count("access:"), self.ship.log.count(" verdict=full\n")), (1, 1))

    def test_a_failure_has_its_status_and_cause(self):
        self.start(access_log=True, log_format="json")
        self.relay.cut()
        self.ship.await_down("shore")
        self.assertEqual(self.ship.post("/log", "x").status, 503)
        self.ship.await_log('"access"')
        [line] = self.lines(self.ship, "access")
        self.assertEqual((line["method"], line["status"], line["bytes"]), ("POST", 503, 0))
        self.assertIn("shore", line["error"])

    def test_json_stays_json_whatever_a_client_sends(self):
        self.start(access_log=True, log_format="json")
        self.origin.serve("calm")
        self.send_raw(b'GET /a"\\\xc3\xa9\xff\xed\xa0\x80\xc2\x9b')
        self.send_raw(b"GET /" + b"\xff" * 20000)
        self.ship.stop()
        short, long = (line["path"] for line in self.lines(self.ship, "access"))
        self.assertEqual(short, '/a"\\é\\xff\\xed\\xa0\\x80\\xc2\\x9b')
        self.assertTrue(long.startswith("/\\xff\\xff") and len(long) < 2000)
        self.assertIn("ship is running", [line["message"] for line in self.lines(self.ship, "info")])

    def test_no_level_logs_a_secret(self):
        self.start(access_log=True, log_level="debug")
        headers = {"Authorization": "Bearer hush1", "Cookie": "a=hush2"}
        self.cross("hush3", "/page?key=hush4", headers)
        self.ship.post("/page", "hush5", headers)
        self.ship.get("http://ada:hush6@station/page?hush7")
        self.ship.get("/../page?hush8")
        self.relay.cut()
        self.assertGreater(self.ship.get("/page?hush9", headers).status, 500)
        for node in self.ship, self.shore:
            node.stop()
            self.assertIn("path=/page", node.log)
            self.assertNotIn("hush", node.log)
            self.assertNotIn(self.secret.read_text().strip()[-32:].lower(), node.log.lower())


if __name__ == "__main__":
    unittest.main()
