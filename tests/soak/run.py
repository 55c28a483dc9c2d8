"""One soak: a third of it with SIGKILLs, the rest without so that growth can show, and then the reckoning."""

import contextlib
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from rig.tools import ibid

from .clients import CLIENTS, Client
from .faults import Faults
from .folders import Folder
from .growth import Watch
from .journal import Journal
from .write_audit import QueuedWriteAudit
from .network import Network
from .origin import Origin
from .route import PATHS, Route

# Seconds. In a shorter run, caches are still filling at the end.
LEAST_TO_JUDGE_GROWTH = 20 * 60
FULL_PACE_FROM = 5 * 60
TIME_TO_RECOVER = 120


class Actor(Protocol):
    def step(self) -> object: ...

    def next_pause(self) -> float: ...


@contextlib.contextmanager
def acting(actors: Sequence[Actor], journal: Journal) -> Iterator[None]:
    over = threading.Event()

    def act(actor: Actor) -> None:
        try:
            actor.step()
            while not over.wait(actor.next_pause()):
                actor.step()
        except Exception:
            journal.fail(traceback.format_exc())

    with ThreadPoolExecutor(len(actors)) as threads:
        try:
            threads.map(act, actors)
            yield
        finally:
            over.set()


def retry_set_aside(network: Network, route: Route, journal: Journal) -> None:
    """A kill of the far node may leave one write of unknown fate, and nothing else may."""
    node, audit = network.nodes[route.path[0]], route.audits["queued"]
    [queue] = (each for each in node.status()["queues"] if each["name"] == audit.name)
    assert isinstance(audit, QueuedWriteAudit)
    journal.expect(queue["rejected"] <= network.kills[route.path[-1]] and
                   all(each["status"] == 502 for each in queue["rejections"]),
                   f"{audit.name}: writes were set aside without cause: {queue['rejections']}")
    audit.retries = queue["rejected"]
    ibid("queue", "retry", "-c", node.file, audit.name, "rejected")


def await_recovery(network: Network, clients: list[Client], journal: Journal) -> None:
    deadline = time.monotonic() + TIME_TO_RECOVER

    def eventually(condition: Callable[[], bool], otherwise: str) -> None:
        while not condition():
            if time.monotonic() > deadline:
                return journal.fail(otherwise)
            time.sleep(0.1)

    def await_service(client: Client) -> None:
        client.is_hurried = True
        eventually(lambda: client.step().succeeded, f"{client.route.host}: {client.subject} never recovered")

    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(await_service, clients))
    for folder in network.folders:
        eventually(folder.is_in_step, f"{folder.name}: the copy never caught up")
    for node in network.nodes.values():
        eventually(lambda: not any(each["waiting"] for each in node.status()["queues"]),
                   f"{node.name}: its queues never emptied")
    for route in {client.route for client in clients}:
        retry_set_aside(network, route, journal)
    for node in network.nodes.values():
        eventually(lambda: not any(each["waiting"] or each["rejected"] for each in node.status()["queues"]),
                   f"{node.name}: its retried writes were never delivered")
        eventually(lambda: not node.status()["active_requests"], f"{node.name}: requests never ended")


def weather(network: Network, routes: list[Route], journal: Journal, seconds: float, seed: int) -> None:
    clients = [kind(route, network.nodes[route.path[0]].http, journal, seed)
               for route in routes for kind in CLIENTS]
    faults = Faults(network, journal, seed, pace=min(1, seconds / FULL_PACE_FROM))
    watch = Watch(list(network.nodes.values()), network.folder / "samples.tsv")

    for client in clients:
        client.is_hurried = seconds < 30
    for route in routes:
        network.nodes[route.path[0]].await_up(route.path[1])
    began = time.monotonic()
    with acting([*clients, *network.folders], journal):
        faults.rage(began + seconds / 3, kills=True)
        journal.note("no more nodes are killed")
        with acting([watch], journal):
            faults.rage(began + seconds, kills=False)
    await_recovery(network, clients, journal)
    for route in routes:
        for audit in route.audits.values():
            audit.close()
        journal.expect(seconds < FULL_PACE_FROM or route.was_well_used(),
                       f"{route.host}: too few polls were served or coded: {route.verdicts}")
    if seconds >= LEAST_TO_JUDGE_GROWTH:
        watch.judge(journal)
    else:
        print(f"Growth is not judged in under {LEAST_TO_JUDGE_GROWTH // 60} minutes.")


def soak(folder: Path, seconds: float, seed: int) -> list[str]:
    """Returns the failures."""
    journal = Journal(folder / "events")
    routes = [Route(path, journal) for path in PATHS]
    folders = [Folder(folder, *ends, journal, seed) for ends in [("ship", "shore"), ("shore", "buoy")]]
    before = os.times()

    try:
        with contextlib.closing(Origin(routes, journal, seed)) as origin:
            with Network(folder, origin, folders) as network:
                network.open()
                weather(network, routes, journal, seconds, seed)
    finally:
        journal.print_counts()
    *cpu, elapsed = (now - then for now, then in zip(os.times(), before))
    print(f"It took {elapsed:.0f} s, and {sum(cpu) / elapsed:.0%} of a core.")
    return journal.failures
