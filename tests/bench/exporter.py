"""A workload that is recorded on the spot: this machine's own Prometheus metrics."""

import contextlib
import http.client
import subprocess
import time

from rig import wait_until
from rig.tools import PATIENCE, Address
from workloads import Exchange

# Those of its usual collectors that only read /proc and /sys.
COLLECTORS = ("cpu diskstats entropy filefd filesystem loadavg meminfo netstat pressure schedstat sockstat "
              "softnet stat time vmstat").split()
SCRAPES, SECONDS_APART = 30, 1


def scrape(address: Address) -> Exchange | None:
    with contextlib.closing(http.client.HTTPConnection(address.host, address.port, PATIENCE)) as client:
        try:
            client.request("GET", "/metrics")
        except ConnectionRefusedError:
            return None
        reply = client.getresponse()
        return Exchange(reply.read(), reply.headers["Content-Type"], "/metrics")


def record() -> list[Exchange]:
    exchanges = []
    with contextlib.closing(Address()) as address:
        exporter = subprocess.Popen(
            ["prometheus-node-exporter", f"--web.listen-address={address}", "--collector.disable-defaults",
             *(f"--collector.{name}" for name in COLLECTORS)], stderr=subprocess.DEVNULL)
        try:
            wait_until(lambda: scrape(address), "the exporter answers")
            for _ in range(SCRAPES):
                time.sleep(SECONDS_APART)
                exchange = scrape(address)
                assert exchange, "the exporter has stopped"
                exchanges.append(exchange)
        finally:
            exporter.kill()
            exporter.wait()
    return exchanges
