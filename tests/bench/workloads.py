"""Seeded imitations of what people poll. Each yields one exchange after another, for ever."""

import collections
import itertools
import json
import random
import re
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

EPOCH = 1_790_000_000
PROSE = Path("/usr/share/common-licenses")


@dataclass(frozen=True)
class Exchange:
    reply: bytes
    content_type: str = "application/json"
    target: str = "/"
    upload: bytes = b""

    @property
    def method(self) -> str:
        return "POST" if self.upload else "GET"

    @property
    def request_headers(self) -> dict[str, str]:
        content_type = {"Content-Type": self.content_type} if self.upload else {}
        return {"Host": "station", "Accept-Encoding": "identity", **content_type}

    @property
    def request_head(self) -> str:
        headers = "".join(f"{name}: {value}\r\n" for name, value in self.request_headers.items())
        return f"{self.method} {self.target} HTTP/1.1\r\n{headers}\r\n"

    @property
    def reply_head(self) -> str:
        return f"200\r\nContent-Type: {self.content_type}\r\n\r\n"

    @property
    def texts(self) -> tuple[bytes, bytes]:
        """The request and the reply, as the codec spells them."""
        return self.request_head.encode() + self.upload, self.reply_head.encode() + self.reply


Workload = Callable[[random.Random], Iterator[Exchange]]


def take(workload: Workload, count: int) -> list[Exchange]:
    return list(itertools.islice(workload(random.Random(1)), count))


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def as_json(value: object, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent, separators=None if indent else (",", ":")).encode()


def ticks(step: int) -> Iterator[int]:
    return iter(range(EPOCH, 2 * EPOCH, step))


def sentences(dice: random.Random) -> Iterator[str]:
    """A random walk over pairs of English words, so that new text does not repeat old sentences."""
    licences = [(PROSE / name).read_text() for name in ("GPL-3", "Apache-2.0", "MPL-2.0")]
    words = re.findall("[a-z]+", " ".join(licences).lower())
    followers = collections.defaultdict(list)
    for word, follower in itertools.pairwise(words + words[:1]):
        followers[word].append(follower)
    while True:
        sentence = [dice.choice(words)]
        for _ in range(dice.randrange(10, 30)):
            sentence.append(dice.choice(followers[sentence[-1]]))
        yield " ".join(sentence).capitalize() + "."


def metrics(dice: random.Random, devices: int = 24) -> Iterator[Exchange]:
    """Prometheus text: most series rest, some count up, and some wander."""
    kinds = ["rx_bytes_total", "rx_packets_total", "errors_total", "busy_seconds_total",
             "queue_length", "celsius"]
    names = [f"{part}_{kind}" for part in ("modem", "disk", "pump", "battery") for kind in kinds]
    series = [(name, device) for name in names for device in range(devices)]
    rates = {key: dice.choice([0, 0, 0, 0, 10 ** dice.uniform(0, 5)]) for key in series}
    values = {key: float(dice.randrange(10**6)) * bool(rates[key]) for key in series}
    while True:
        lines = []
        for name, device in series:
            step = dice.lognormvariate(0, 0.3) if "total" in name else dice.gauss(0, 0.01)
            values[name, device] += rates[name, device] * step
            if device == 0:
                lines += [f"# HELP station_{name} The {name.replace('_', ' ')} of each unit.",
                          f"# TYPE station_{name} {'counter' if 'total' in name else 'gauge'}"]
            value = round(values[name, device], 2 if "seconds" in name or "celsius" in name else 0)
            lines.append(f'station_{name}{{unit="u{device}",site="north"}} {value:.12g}')
        yield Exchange("\n".join([*lines, ""]).encode(), "text/plain")


def status_page(dice: random.Random, rows: int = 180) -> Iterator[Exchange]:
    """An HTML table that is sorted again each time, so rows change places."""
    loads = {f"worker-{dice.randrange(16**5):05x}": [dice.expovariate(1 / 300), 0.0] for _ in range(rows)}
    for now in ticks(10):
        for load in dice.sample(list(loads.values()), rows // 8):
            load[0] = abs(load[0] + dice.gauss(0, 8))
            load[1] += load[0] * 37
        cells = "".join(
            f'<tr class="unit"><td class="name"><a href="/units/{name}">{name}</a></td><td class="state">'
            f'{"busy" if rate > 300 else "idle"}</td><td class="number">{rate:.1f} req/s</td>'
            f'<td class="number">{int(total):,} B</td></tr>\n'
            for name, (rate, total) in sorted(loads.items(), key=lambda item: -item[1][0]))
        page = f"<!DOCTYPE html>\n<html><body><h1>Units</h1><p>As of {iso(now)}</p><table>\n{cells}"
        yield Exchange(f"{page}</table></body></html>".encode(), "text/html")


def vessels(dice: random.Random, count: int = 200) -> Iterator[Exchange]:
    """GeoJSON of ships that move, arrive and leave."""
    def launch() -> dict[str, float]:
        return {"mmsi": dice.randrange(2 * 10**8, 8 * 10**8), "x": dice.uniform(3, 9),
                "y": dice.uniform(52, 58), "dx": dice.gauss(0, 0.002), "dy": dice.gauss(0, 0.002),
                "speed": dice.uniform(2, 20), "seen": EPOCH}

    ships = [launch() for _ in range(count)]
    for now in ticks(30):
        for _ in range(dice.randrange(3)):
            ships.pop(dice.randrange(len(ships)))
            ships.insert(dice.randrange(len(ships)), launch())
        for ship in dice.sample(ships, count // 3):
            ship.update(x=ship["x"] + ship["dx"] * dice.gauss(1, 0.1),
                        y=ship["y"] + ship["dy"] * dice.gauss(1, 0.1),
                        speed=abs(ship["speed"] + dice.gauss(0, 0.2)), seen=now - dice.randrange(30))
        yield Exchange(as_json({"type": "FeatureCollection", "features": [
            {"type": "Feature",
             "properties": {"mmsi": s["mmsi"], "sog": round(s["speed"], 1), "seen": iso(s["seen"])},
             "geometry": {"type": "Point", "coordinates": [round(s["x"], 5), round(s["y"], 5)]}}
            for s in ships]}))


def tide_window(dice: random.Random, rows: int = 720) -> Iterator[Exchange]:
    """The last half day of readings as CSV, under a new URL each time."""
    lines, level = [], 1.5
    for now in ticks(60):
        level += dice.gauss(0, 0.01)
        water, pressure = dice.gauss(11.2, 0.1), dice.gauss(1013, 0.4)
        lines.append(f"{iso(now)},{level:.3f},{water:.1f},{pressure:.1f},verified\n")
        if len(lines) >= rows and now % 180 < 60:
            body = "time,level_m,water_c,pressure_hpa,quality\n" + "".join(lines[-rows:])
            yield Exchange(body.encode(), "text/csv", f"/tide.csv?station=9414290&end={now}")


def log_tail(dice: random.Random, rows: int = 400) -> Iterator[Exchange]:
    """The end of a log: a few new lines come and as many old ones go."""
    lines: list[str] = []
    for now in ticks(7):
        unit = dice.randrange(12)
        message = dice.choice([
            f"INFO  sampler: read channel {unit} in {dice.randrange(4, 90)} ms",
            f"INFO  uplink: sent batch {now // 7 % 100000} ({dice.randrange(200, 9000)} bytes) "
            f"to 10.0.3.{unit}",
            f"WARN  power: panel {unit} is low at {dice.uniform(9, 12):.2f} V, shedding load",
            f"DEBUG http: GET /api/v1/units/{unit}/state 200 trace={dice.randrange(16**8):08x}"])
        lines.append(f"{iso(now)[:-1]}.{dice.randrange(1000):03}Z {message}\n")
        if len(lines) >= rows and dice.random() < 0.2:
            yield Exchange("".join(lines[-rows:]).encode(), "text/plain")


def notices(dice: random.Random, count: int = 75) -> Iterator[Exchange]:
    """An RSS feed whose newest item, of new prose, goes on top."""
    prose = sentences(dice)
    items: list[str] = []
    for now in ticks(1740):
        if len(items) < count or dice.random() < 0.6:
            date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(now))
            items.insert(0, f"<item><title>{next(prose)[:50]}</title>"
                            f"<link>https://example.org/notices/{now // 1740}</link>"
                            f"<pubDate>{date}</pubDate><description>{next(prose)} {next(prose)}"
                            "</description></item>\n")
        if len(items) >= count:
            feed = f'<?xml version="1.0"?>\n<rss><channel><updated>{iso(now)}</updated>\n'
            feed += "".join(items[:count]) + "</channel></rss>\n"
            yield Exchange(feed.encode(), "application/rss+xml")


def sparklines(dice: random.Random) -> Iterator[Exchange]:
    """Bare arrays of numbers that slide, with nothing to name a point by."""
    series = {name: [20.0] for name in ("wind", "gust", "air", "sea", "wave", "period")}
    for now in ticks(60):
        for points in series.values():
            points.append(round(points[-1] + dice.gauss(0, 0.3), 2))
        if len(series["wind"]) >= 240:
            recent: dict[str, object] = {name: points[-240:] for name, points in series.items()}
            yield Exchange(as_json({"end": now} | recent))


def sensor_uploads(dice: random.Random, count: int = 30) -> Iterator[Exchange]:
    """Many sensors post small readings to one URL, in no fixed order."""
    sensors = [[dice.uniform(0, 30), dice.uniform(980, 1030), dice.uniform(3.5, 4.2)] for _ in range(count)]
    for now in ticks(2):
        number = dice.randrange(count)
        sensor = sensors[number]
        sensor[:] = [sensor[0] + dice.gauss(0, 0.1), sensor[1] + dice.gauss(0, 0.2),
                     sensor[2] - dice.random() / 500]
        yield Exchange(b'{"ok":true}', target="/readings", upload=as_json({
            "sensor": 100 + number, "at": iso(now), "celsius": round(sensor[0], 1),
            "hpa": round(sensor[1], 1), "volts": round(sensor[2], 2), "firmware": "2.4.1"}))


def registers(dice: random.Random, count: int = 500) -> Iterator[Exchange]:
    """Packed binary that no handler understands."""
    values = [dice.randrange(1 << 20) for _ in range(count)]
    while True:
        for index in dice.sample(range(count // 4), count // 25):
            values[4 * index] += dice.randrange(60)
        yield Exchange(struct.pack(f"<{count}I", *values), "application/octet-stream")


def noise(dice: random.Random) -> Iterator[Exchange]:
    """The negative control: nothing can shrink this."""
    while True:
        yield Exchange(dice.randbytes(20_000), "application/octet-stream")


GENERATORS: list[Workload] = [metrics, status_page, vessels, tide_window, log_tail, notices, sparklines,
                              sensor_uploads, registers, noise]
WORKLOADS = {generator.__name__.replace("_", "-"): generator for generator in GENERATORS}
