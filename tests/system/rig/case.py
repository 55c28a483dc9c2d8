"""The usual cast: a ship that dials a shore through a relay, and an origin behind the shore."""

import json
import tempfile
import unittest
from pathlib import Path

from .node import Node
from .origin import Origin, as_bytes
from .relay import Relay
from .tools import HOST, MEMORY_CAP, SOURCE, Address, ibid, run


def readings(**changes):
    """A JSON body with enough in it to be worth a diff."""
    gauges = {f"gauge_{number}": number * 7919 % 1009 for number in range(40)}
    return json.dumps({"station": "north quay", "depth": 12.5, **gauges, **changes})


class Case(unittest.TestCase):
    # For each node. None lifts the cap on CPU too.
    memory_cap: int | None = MEMORY_CAP

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="ibid-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.origin = self.closed_later(Origin())
        self.secret = self.new_secret("link.secret")

    def doCleanups(self):
        # A held reply would keep a stopping node waiting.
        self.origin.release()
        return super().doCleanups()

    def closed_later(self, thing):
        self.addCleanup(thing.close)
        return thing

    def address(self, host=HOST):
        return self.closed_later(Address(host))

    def new_secret(self, name):
        self.assertEqual(ibid("keygen", self.folder / name).returncode, 0)
        return self.folder / name

    def build_plugin(self, name, source, *flags):
        """Compiles the text `source` into `folder`, for a plugin_path."""
        built = run("cc", "-shared", "-fPIC", f"-I{SOURCE}/core/include", *flags,
                    "-o", self.folder / f"{name}.so", "-xc", "-", input=source)
        self.assertEqual(built.returncode, 0, built.stderr)

    def new_node(self, name, **config):
        """Its store is in memory unless the test says otherwise. It must exit cleanly when the test ends."""
        folder = Path(tempfile.mkdtemp(prefix=name, dir=self.folder))
        config = {"secret_file": self.secret, "store": {"type": "memory"}, **config}
        return self.closed_later(Node(folder, name, self.address(), self.address(), config, self.memory_cap))

    def node(self, name, **config):
        node = self.new_node(name, **config)
        node.start()
        return node

    @staticmethod
    def listening(address, **options):
        return {"transport": "tcp", "listen": str(address), "mode": "semantic", **options}

    @staticmethod
    def dialling(peer, address, **options):
        return {"transport": "tcp", "peer": peer, "connect": str(address), "mode": "semantic",
                "redial_max": "100ms", **options}

    def plan_pair(self, ship_link=None, shore_link=None, ship_pipeline=None, shore_pipeline=None, **link):
        """Makes `ship`, `shore` and `relay`, with the nodes yet to start. `link` is for both ends."""
        self.link_address = self.address()
        self.relay = self.closed_later(Relay(self.link_address))
        self.shore = self.new_node(
            "shore", links=[self.listening(self.link_address, **{**link, **(shore_link or {})})],
            pipelines=[{"origin": self.origin.url, **(shore_pipeline or {})}])
        self.ship = self.new_node(
            "ship", links=[self.dialling("shore", self.relay.address, **{**link, **(ship_link or {})})],
            pipelines=[{"via": "shore", **(ship_pipeline or {})}])

    def start_pair(self):
        self.shore.start()
        self.ship.start()

    def await_link(self):
        self.ship.await_up("shore")
        self.shore.await_up("ship")

    def pair(self, **plan):
        self.plan_pair(**plan)
        self.start_pair()
        self.await_link()

    def cross(self, body, target="/", request_headers=None, **reply):
        """Has the origin serve `body` and the ship fetch it, exactly. Adds its `cost` on the link."""
        self.origin.serve(body, **reply)
        before = self.relay.size()
        answer = self.ship.get(target, request_headers)
        answer.cost = self.relay.size() - before
        self.assertEqual((answer.status, answer.body), (reply.get("status", 200), as_bytes(body)))
        return answer

    def verdicts(self, *bodies, **how):
        return [self.cross(body, **how).verdict for body in bodies]

    def assert_mistaken(self, node, cause):
        """`ibid check` refuses the node's `config`, and names the cause."""
        node.write_config()
        result = ibid("check", "-c", node.file)
        self.assertEqual(result.returncode, 2)
        self.assertIn(cause, result.stderr)
