"""Today's node at each end of what every release said on the wire."""

import json
import unittest

from pins import capture, releases, stage
from pins.packets import Reader
from rig.wire import envelope

SERVER_HELLO = b"\x16\x03\x03"
# The extension by which a server takes the first key that was offered, having checked its binder.
KEY_ACCEPTED = b"\x00\x29\x00\x02\x00\x00"


def captures(release):
    found = {file.stem: json.loads(file.read_text()) for file in sorted(release.glob("wire/*.json"))}
    assert found, f"{release} has no captures"
    return found


class Captures(unittest.TestCase):
    def replay(self, live):
        for release in releases():
            for title, scene in captures(release).items():
                with self.subTest(release=release.name, scene=title):
                    capture.replay(release, scene, live)

    def test_it_dials_and_asks_an_older_node(self):
        self.replay("ship")

    def test_it_is_dialled_and_asked_by_an_older_node(self):
        self.replay("shore")

    def test_the_packets_in_which_those_are_played_are_the_older_nodes(self):
        for release in releases():
            scene = captures(release)["serial"]
            for name in capture.ROLES:
                with self.subTest(release=release.name, node=name):
                    reader = Reader(release / "link.secret", node_dials=name == "ship")
                    stream = reader.read(bytes.fromhex(scene["lines"][name]))
                    for step in scene["steps"]:
                        for sender, frame in capture.frames_of(step):
                            self.assertEqual(envelope(frame) in stream, sender == name)

    def test_it_takes_an_older_nodes_tls_key(self):
        for release in releases():
            with self.subTest(release.name), stage(release) as case:
                shore = capture.new_node(case, release, {"link": {"security": "tls"}}, "shore")
                connection = capture.start(case, shore).carrier
                connection.sendall(bytes.fromhex((release / "wire/client-hello.hex").read_text()))
                reply = connection.recv(4096)
                self.assertTrue(reply.startswith(SERVER_HELLO) and KEY_ACCEPTED in reply, shore.log)


if __name__ == "__main__":
    unittest.main()
