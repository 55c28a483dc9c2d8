"""Nodes that may map no more than 64 MiB."""

import json
import re
import resource
import unittest
from pathlib import Path

from rig import Reply, ibid, wait_until
from rig.files import FilesCase, await_contents, entry, noise, write
from rig.nats import NatsTlsCase
from rig.tools import IBID, IS_SANITIZED

LIMIT = 64 << 20


def page(rows, turn):
    return json.dumps([{"id": row, "name": f"gauge {row}", "level": (row * 7919 + turn * (row % 9)) % 1009}
                       for row in range(rows)])


def figure(node, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{node.process.pid}/status").read_text())[1])


@unittest.skipIf(IS_SANITIZED, "a sanitizer maps terabytes")
class Small(FilesCase):
    def start_small(self):
        for node in self.shore, self.ship:
            del node.config["store"]
            node.start(("prlimit", f"--as={LIMIT}", IBID))
        self.await_link()
        self.addCleanup(lambda: print("most mapped, in KiB:",
                                      *(figure(node, "VmPeak") for node in (self.ship, self.shore))))


class Serving(Small):
    def test_polls_a_queue_and_a_folder_all_at_once(self):
        files = {"photo.jpg": noise(6_000_000), "DATA.CSV": page(40_000, 0).encode(),
                 **{f"day/{day}.json": page(500, day).encode() for day in range(40)}}
        write(self.source, files)
        self.plan_files(ship={"folders": [entry("send", self.source, peer="shore", settle="100ms")]},
                        shore={"folders": [entry("receive", self.copy, peer="ship")]},
                        ship_pipeline={"queue": {"max": "10MB"}})
        self.origin.answer = lambda request: Reply(
            page(*map(int, request.target.split("/")[1].split("?"))) if request.method == "GET" else "")
        self.start_small()

        for turn in range(4):
            sizes = [10, 100, *range(700, 712), 4000, 10_000]
            polls = [(rows, self.ship.begin_get(f"/{rows}?{turn}")) for rows in sizes]
            writes = [self.ship.begin_post("/log", page(100, number)) for number in range(8)]
            for rows, poll in polls:
                self.assertTrue(poll.result().text == page(rows, turn))
            self.assertLessEqual({write.result().status for write in writes}, {200, 202})

        await_contents(self.copy, files)
        wait_until(lambda: sum(request.method == "POST" for request in self.origin.requests) == 32,
                   "every write is delivered")

    def test_bursts_of_large_pages_and_more_references_than_would_fit(self):
        body = page(10_000, 0)
        self.origin.answer = lambda request: Reply(body.replace("gauge", request.target))
        self.plan_pair()
        self.start_small()

        for first in range(0, 96, 8):
            targets = [f"/{'abcdefghijkl'[first // 8]}{letter}" for letter in "abcdefgh"]
            for target, poll in [(target, self.ship.begin_get(target)) for target in targets]:
                self.assertTrue(poll.result().text == body.replace("gauge", target))

    def test_work_goes_on_when_no_more_threads_can_start(self):
        node = self.new_node("shore", store={"type": "bdb"}, links=[self.dialling("hub", self.address())],
                             pipelines=[{"via": "hub", "queue": {"max": "1MB"}}])
        self.add_mock(node, "hog")
        node.start()
        threads = figure(node, "Threads")
        resource.prlimit(node.process.pid, resource.RLIMIT_AS, (1024 * (figure(node, "VmSize") + 500),) * 2)

        for _ in range(2):
            self.assertEqual(ibid("hog", "toggle", "-c", node.file).returncode, 0)

        self.assertEqual(node.post("/log", "kept").status, 202)
        self.assertEqual(figure(node, "Threads"), threads)


class Nats(Small, NatsTlsCase):
    def test_a_folder_through_a_tls_server(self):
        link = self.link(self.tls_url(), ca_file=self.authority["cert_file"])
        self.files_over({**link, "peer": "shore"}, link)
        self.start_small()

        self.publish({"photo.jpg": noise(3_000_000)})
        self.pull()

        self.assert_in_step()


if __name__ == "__main__":
    unittest.main()
