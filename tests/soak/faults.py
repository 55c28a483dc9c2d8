"""What is done to the network. Each fault is undone before the next."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial

from rig.tools import ibid

from .journal import Journal
from .network import Config, Network

# Seconds. The longest outage is enough for a silent peer to be given up.
LONGEST_OUTAGE, LONGEST_LULL = 8, 10
# A change to one of these replaces its link, and makes no other difference here.
IDLE_KEYS = {"tcp": "connect_timeout", "nats": "connect_timeout", "serial": "turnaround"}


class Faults:
    def __init__(self, network: Network, journal: Journal, seed: int, pace: float) -> None:
        """`pace` scales outages and lulls, so that a short run meets many faults too."""
        self.network, self.journal, self.pace = network, journal, pace
        self.chance = random.Random(f"{seed}.faults")

    def rage(self, until: float, kills: bool) -> None:
        deck = self.deck(kills)
        while time.monotonic() < until:
            kind, strike = next(deck)
            self.journal.count("faults", kind)
            strike()
            self.journal.note("mended")
            lull = self.chance.uniform(0, LONGEST_LULL) * self.pace
            time.sleep(max(0, min(lull, until - time.monotonic())))

    def deck(self, kills: bool) -> Iterator[tuple[str, Callable[[], None]]]:
        """Deals every fault once before any comes again."""
        cards: list[tuple[str, Callable[[], None]]] = [
            ("cuts", partial(self.cut, "tcp")), ("cuts", partial(self.cut, "nats")), ("cuts", self.unplug),
            ("kills of nats-server", self.kill_nats)]
        for name in self.network.nodes:
            cards += 2 * [("reloads", partial(self.reload, name))]
            cards += 4 * kills * [("kills of a node", partial(self.kill, name))]
        cards.append(("freezes", self.freeze))
        while True:
            yield from self.chance.sample(cards, len(cards))

    def endure(self, outage: str) -> None:
        self.journal.note(outage)
        time.sleep(self.chance.random() ** 2 * LONGEST_OUTAGE * self.pace)

    def cut(self, transport: str) -> None:
        relay = self.network.relays[transport]
        relay.cut()
        self.endure(f"{transport} is cut")
        # The relay would keep them to the end of the run.
        while relay.sockets:
            relay.sockets.pop().close()
        relay.mend()

    def unplug(self) -> None:
        self.network.unplug_cable()
        self.endure("the cable is unplugged")
        self.network.plug_cable()

    def kill_nats(self) -> None:
        self.network.nats.kill()
        self.endure("nats-server is killed")
        self.network.nats.start()

    def kill(self, name: str) -> None:
        self.network.kill(name)
        self.endure(f"{name} is killed")
        self.network.start(name)

    def freeze(self) -> None:
        """To its peers, both of a node's links fall silent."""
        node = self.chance.choice(list(self.network.nodes.values()))
        assert node.process
        node.process.send_signal(signal.SIGSTOP)
        try:
            self.journal.note(f"{node.name} is frozen")
            time.sleep(LONGEST_OUTAGE * self.pace)
        finally:
            node.process.send_signal(signal.SIGCONT)

    def reload(self, name: str) -> None:
        node = self.network.nodes[name]
        self.journal.note(f"{name} reloads with a new {self.amend(node.config)}")
        node.write_config()
        result = ibid("reload", "-c", node.file)
        self.journal.expect(result.returncode == 0, f"{name} did not reload: {result.stderr}")

    def amend(self, config: Config) -> str:
        link, services = self.chance.choice(config["links"]), config["services"]
        duration = f"{self.chance.randrange(5000, 10000)}ms"
        entry, key, value = self.chance.choice([
            (link, IDLE_KEYS[link["transport"]], duration),
            (link, "mode", self.chance.choice(["semantic", "auto", "fast"])),
            (self.chance.choice(config["pipelines"]), "collapse_wait", duration),
            (services[0], "idle_timeout", duration),
            (self.chance.choice(services[-1]["folders"]), "ignore", f"*.{duration}")])
        entry[key] = value
        return f"{entry.get('transport', '')} {key}: {value}".strip()
