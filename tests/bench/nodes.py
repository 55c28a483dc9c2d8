"""Plays exchanges through two real nodes on loopback."""

import contextlib
import http.client
import statistics
import time
from collections.abc import Iterator

from rig import Case
from rig.tools import HOST, PATIENCE
from workloads import Exchange


@contextlib.contextmanager
def two_nodes(security: str, tapped: bool) -> Iterator[Case]:
    """The tap is a relay in Python, which would add latency of its own."""
    cast = Case()
    cast.setUp()
    try:
        cast.plan_pair(security=security, ship_pipeline={"compare": "exact"})
        if not tapped:
            cast.ship.config["links"][0]["connect"] = str(cast.link_address)
        cast.start_pair()
        cast.await_link()
        yield cast
    finally:
        cleanly = cast.doCleanups()
    assert cleanly, "a node did not stop cleanly"


def connect(cast: Case, port: int) -> http.client.HTTPConnection:
    client = http.client.HTTPConnection(HOST, port, PATIENCE)
    cast.closed_later(client)
    return client


def play(cast: Case, client: http.client.HTTPConnection, exchange: Exchange) -> float:
    """Checks that both bodies arrive exactly, and returns the seconds taken."""
    cast.origin.serve(exchange.reply, headers={"Content-Type": exchange.content_type})
    began = time.perf_counter()
    client.request(exchange.method, exchange.target, exchange.upload or None, exchange.request_headers)
    body = client.getresponse().read()
    took = time.perf_counter() - began
    assert (cast.origin.requests.pop().body, body) == (exchange.upload, exchange.reply), "a body was changed"
    return took


def tapped_bytes(exchanges: list[Exchange]) -> float:
    """The mean in both directions, after the first exchange."""
    with two_nodes("plain", tapped=True) as cast:
        client = connect(cast, cast.ship.http.port)
        play(cast, client, exchanges[0])
        before = cast.relay.size()
        for exchange in exchanges[1:]:
            play(cast, client, exchange)
        return float(cast.relay.size() - before) / (len(exchanges) - 1)


def added_latency(exchanges: list[Exchange]) -> float:
    """Seconds: the median through the nodes, less the median straight to the origin."""
    with two_nodes("tls", tapped=False) as cast:
        clients = connect(cast, cast.ship.http.port), connect(cast, cast.origin.port)
        times = [[play(cast, client, exchange) for client in clients] for exchange in exchanges][1:]
    return statistics.median(pair[0] for pair in times) - statistics.median(pair[1] for pair in times)
