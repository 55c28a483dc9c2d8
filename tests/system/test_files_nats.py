"""Files between nodes that meet through a NATS server."""

import unittest

from rig.files import FilesCase, await_contents, entry, noise, write
from rig.nats import NatsCase


class Nats(FilesCase, NatsCase):
    def plan(self, **config):
        self.nats = self.server(**config)
        self.files_over(self.link(self.nats.url, peer="shore"), self.link(self.nats.url))

    def connect(self):
        self.shore.start()
        self.shore.await_log("nats: connected")
        self.ship.start()
        self.await_link()

    def test_a_pull_of_batches_far_larger_than_the_servers_limit(self):
        self.plan(max_payload=4096)
        self.connect()
        self.publish({"large": noise(1 << 20), "sub/small": b"1"}, readers=self.account(self.ship))
        self.pull()
        self.assert_in_step()

    def test_a_continuous_folder_outlasts_the_server(self):
        self.plan()
        for node, folder in ((self.shore, entry("send", self.source, peer="ship", settle="10ms")),
                             (self.ship, entry("receive", self.copy, peer="shore"))):
            node.config["services"][-1]["folders"] = [folder]
        self.connect()
        write(self.source, {"a": b"1"})
        await_contents(self.copy, {"a": b"1"})

        self.nats.kill()
        write(self.source, {"b": b"2"})
        self.nats.start()
        await_contents(self.copy, {"a": b"1", "b": b"2"})


if __name__ == "__main__":
    unittest.main()
