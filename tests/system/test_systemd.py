"""What a node tells systemd, and what systemd makes of the unit."""

import os
import re
import signal
import socket
import time
import unittest

from rig import BUILD, Case, ibid, run
from rig.tools import IBID, PATIENCE


class Notifying(Case):
    def supervised(self, name=None, **environment):
        """Returns a node that is running, and keeps what it tells systemd in `news`."""
        name = name or str(self.folder / "notify")
        self.news = self.closed_later(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.news.bind(re.sub("^@", "\0", name))
        self.news.settimeout(PATIENCE)
        node = self.new_node("shore", pipelines=[{"origin": self.origin.url}])
        node.start(environment={"NOTIFY_SOCKET": name, **environment})
        return node

    def news_so_far(self):
        self.news.setblocking(False)
        heard = []
        try:
            while True:
                heard.append(self.news.recv(100))
        except BlockingIOError:
            self.news.settimeout(PATIENCE)
            return heard

    def test_a_node_serves_once_ready_and_says_when_it_stops(self):
        self.origin.serve("tide")
        for name in str(self.folder / "notify"), f"@{self.folder}":
            with self.subTest(name):
                node = self.supervised(name)
                self.assertEqual(self.news.recv(100), b"READY=1")
                self.assertEqual(node.get().text, "tide")
                node.stop()
                self.assertEqual(self.news_so_far(), [b"STOPPING=1"])

    def test_a_node_that_cannot_start_is_never_ready(self):
        node = self.supervised()
        self.assertEqual(self.news.recv(100), b"READY=1")

        second = ibid("run", "-c", node.file, env={**os.environ, "NOTIFY_SOCKET": self.news.getsockname()})

        self.assertEqual((second.returncode, self.news_so_far()), (1, []))

    def test_a_reload_ends_in_ready_even_if_it_is_refused(self):
        node = self.supervised()
        self.assertEqual(self.news.recv(100), b"READY=1")
        sound = node.file.read_text()
        for text, generation in (sound, 2), ("nonsense: true", 2):
            node.file.write_text(text)
            asked = time.monotonic_ns() // 1000

            node.process.send_signal(signal.SIGHUP)

            began = re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=(\d+)", self.news.recv(100))[1]
            self.assertTrue(asked <= int(began) <= time.monotonic_ns() // 1000)
            self.assertEqual(self.news.recv(100), b"READY=1")
            node.file.write_text(sound)
            self.assertEqual(node.status()["config"]["generation"], generation)

    def test_the_watchdog_is_fed_again_and_again(self):
        node = self.supervised(WATCHDOG_USEC="150000")

        self.assertEqual([self.news.recv(100) for _ in range(4)], [b"READY=1"] + 3 * [b"WATCHDOG=1"])
        node.process.send_signal(signal.SIGTERM)
        while self.news.recv(100) != b"STOPPING=1":
            pass
        node.await_exit()

    def test_a_watchdog_for_another_process_is_not_fed(self):
        node = self.supervised(WATCHDOG_USEC="3", WATCHDOG_PID=str(os.getpid()))
        node.status()
        node.stop()

        self.assertEqual(self.news_so_far(), [b"READY=1", b"STOPPING=1"])

    def test_a_socket_that_cannot_be_reached_is_only_a_warning(self):
        for name in str(self.folder / "absent"), "/" + "long" * 50:
            node = self.new_node("shore")
            node.start(environment={"NOTIFY_SOCKET": name})
            node.await_log("cannot notify systemd")
            self.assertEqual(node.status()["node"], "shore")


class Unit(Case):
    def setUp(self):
        super().setUp()
        self.unit = self.folder / "ibid.service"
        text = (BUILD / "system" / "ibid.service").read_text()
        self.unit.write_text(re.sub(r"(?m)^(Exec\w+)=\S+", rf"\1={IBID}", text))

    def test_systemd_finds_no_fault(self):
        result = run("systemd-analyze", "verify", "--man=no", self.unit)

        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("ibid.service", result.stderr)

    def test_its_reload_command_works(self):
        start, reload = (re.search(rf"(?m)^{key}=(.*)", self.unit.read_text())[1].split()
                         for key in ("ExecStart", "ExecReload"))
        node = self.new_node("shore")
        node.start()

        self.assertEqual(start[1:], ["run", "-c", reload[-1]])
        self.assertEqual(run(*reload[:-1], node.file).returncode, 0)
        self.assertEqual(node.status()["config"]["generation"], 2)

    def test_it_has_nowhere_to_write_that_is_deleted_when_it_stops(self):
        text = self.unit.read_text()

        self.assertRegex(text, r"(?m)^ProtectSystem=strict$")
        self.assertNotRegex(text, r"(?m)^(PrivateTmp|DynamicUser|TemporaryFileSystem|RuntimeDirectory)=")

    def test_systemd_rates_its_exposure_at_most_2_of_10(self):
        result = run("systemd-analyze", "security", "--offline=yes", "--threshold=20", self.unit)

        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


if __name__ == "__main__":
    unittest.main()
