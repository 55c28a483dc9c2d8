"""A triangle: ship to shore by TCP, ship to buoy by a noisy serial cable, and buoy to shore by NATS."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Any

from rig.cable import Cable
from rig.nats import NatsServer
from rig.node import Node
from rig.relay import Relay
from rig.tools import Address, ibid

from .folders import Folder
from .origin import Origin
from .route import Route

BAUD = 230400
CABLE_ENDS = ["ship", "buoy"]
LINK = {"mode": "semantic", "keepalive": "2s", "dead_after": "4s", "redial_max": "300ms"}

Config = dict[str, Any]


def pipelines(name: str, routes: list[Route], origin_url: str) -> list[Config]:
    found: list[Config] = []
    for route in (route for route in routes if name in route.path):
        place, match = route.path.index(name), {"host": route.host}
        if name == route.path[-1]:
            found.append({"match": match, "origin": origin_url})
        elif place:
            found.append({"match": {**match, "from": route.path[place - 1]}, "via": route.path[place + 1]})
        else:
            found.append({"match": {**match, "path": "/queued"}, "via": route.path[1],
                          "queue": {"max": "1MB", "reply_wait": "2s", "retry_max": "500ms"}})
            found.append({"match": match, "via": route.path[1]})
    return found


class Network(contextlib.ExitStack):
    def __init__(self, folder: Path, origin: Origin, folders: list[Folder]) -> None:
        super().__init__()
        self.folder, self.origin, self.folders = folder, origin, folders
        self.nodes: dict[str, Node] = {}
        self.kills: Counter[str] = Counter()

    def address(self) -> Address:
        return self.enter_context(contextlib.closing(Address()))

    def open(self) -> None:
        assert ibid("keygen", self.folder / "link.secret").returncode == 0
        self.nats = self.enter_context(contextlib.closing(NatsServer(self.folder, self.address(), {})))
        self.nats.start()
        listener = self.address()
        self.relays = {"tcp": self.enter_context(contextlib.closing(Relay(listener))),
                       "nats": self.enter_context(contextlib.closing(Relay(self.nats.address)))}
        self.plug_cable()
        self.callback(self.unplug_cable)

        serial = {"transport": "serial", "baud": BAUD, "device": "radio"}
        nats = {"transport": "nats", "reconnect_max": "300ms", "ping_interval": "2s"}
        self.add("shore", {"transport": "tcp", "listen": str(listener)}, {**nats, "url": self.nats.url})
        self.add("ship", {"transport": "tcp", "peer": "shore", "connect": self.relays["tcp"].address},
                 {**serial, "peer": "buoy"})
        self.add("buoy", {**nats, "peer": "shore", "url": f"nats://{self.relays['nats'].address}"},
                 {**serial, "peer": "ship"})

    def add(self, name: str, *links: Config) -> None:
        entries = [folder.entry(name) for folder in self.folders if name in (folder.sender, folder.receiver)]
        # So little room for references is soon full, and whatever grows after that is a leak.
        config = {"secret_file": self.folder / "link.secret", "references": {"max_size": "1MiB"},
                  "drain_timeout": "2s", "links": [{**LINK, **link} for link in links],
                  "services": [{"type": "files", "folders": entries}]}
        (self.folder / name).mkdir(exist_ok=True)
        node = Node(self.folder / name, name, self.address(), self.address(), config)
        self.nodes[name] = self.enter_context(contextlib.closing(node))
        self.start(name)

    def start(self, name: str) -> None:
        node = self.nodes[name]
        node.config["pipelines"] = pipelines(name, list(self.origin.routes.values()), self.origin.url)
        node.log_file = node.folder / f"log-{self.kills[name]}"
        node.start()

    def kill(self, name: str) -> None:
        self.kills[name] += 1
        self.nodes[name].kill()
        if name in CABLE_ENDS:
            self.cable.ends[CABLE_ENDS.index(name)].forget_owner()

    def plug_cable(self) -> None:
        for name in CABLE_ENDS:
            (self.folder / name).mkdir(exist_ok=True)
        self.cable = Cable([self.folder / name / "radio" for name in CABLE_ENDS], BAUD, noise=0.002)

    def unplug_cable(self) -> None:
        self.cable.close()
