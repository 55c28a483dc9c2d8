"""What is recorded of the wire. A capture holds its own scene, so these may change freely between releases.

In each step the ship's user makes a `request`, to which the shore's origin gives `reply`, or runs a
`command`. `ship` and `shore` add to each node's config, `link` to both ends of the link, and `from_sample`
names the parts of the stored state that each begins with."""

import json
import random

from rig import readings

from .state import CHARTS


def noise(size):
    return "\0" + random.Random(1).randbytes(size).decode("latin-1")


def prose(words):
    """So much that is new that zstd does better than the field coder."""
    return " ".join(random.Random(2).choices(["gale", "north", "backing", "later", "rough", "fog"], k=words))


def get(target, body, verdict, **reply):
    return {"request": {"target": target}, "reply": {"body": body, **reply}, "verdict": verdict}


def post(target, body, verdict):
    return {"request": {"method": "POST", "target": target, "body": body}, "reply": {"body": "stored"},
            "verdict": verdict}


def series(target, make, count=3):
    return [get(target, make(turn), "diff" if turn else "full") for turn in range(count)]


def tracks(turn):
    """Records that slide, with times, rising numbers and words."""
    return json.dumps([{"id": f"b{row}", "at": f"2024-05-01T12:{row:02}:{turn * 10:02}Z",
                        "lat": round(58.1 + row * 0.013 + turn * 0.001, 3), "pings": row * 100 + turn * 7,
                        "up": row % 3 == turn, "sky": ["fog", "clear", None][(row + turn) % 3]}
                       for row in range(turn, turn + 6)])


def xml(turn):
    rows = "".join(f'<tank id="{row}"><level>{row * 17 + turn}</level></tank>' for row in range(6))
    return f'<?xml version="1.0"?><tanks>{rows}</tanks>'


def html(turn):
    rows = "".join(f"<tr><td>pump {row}<td>{row * 31 - turn}" for row in range(6))
    return f"<!DOCTYPE html><html><body><table>{rows}</table></body></html>"


def metrics(turn):
    return "".join(f'volts{{cell="{row}"}} {3.2 + row / 10 + turn / 100:.2f}\n' for row in range(8))


EXCHANGES = [
    get("/tides", readings(), "full"),
    get("/tides", readings(), "same"),
    get("/tides", readings(depth=13.25, gauge_3=-7, gauge_4=None, gauge_5=True, station="pier"), "diff"),
    get("/tides?port=wick", readings(depth=14), "diff"),
    get("/tides", readings(station="gale " * 60), "diff"),
    get("/tides", "broken", "full", status=500),
    post("/log", readings(), "full"),
    post("/log", readings(gauge_3=77), "same"),
    *series("/xml", xml, 2), *series("/html", html, 2), *series("/metrics", metrics, 2),
]
EVENTS = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
FILES = {"services": [{"type": "files"}]}
FOSSIL = {"services": [{"type": "fossil", "repository": "site.fossil"}]}

SCENES = {
    "strict": {"link": {"wire": "strict"}, "steps": EXCHANGES},
    "compact": {"steps": [
        *EXCHANGES, *series("/tracks", tracks, 5),
        get("/blob", noise(300), "full"), get("/blob", "\0new" + noise(300), "diff"),
        get("/blob", noise(300) + prose(1500), "diff"),
        get("/events", "data: calm\n\n", "full", headers=EVENTS),
        get("/events", "data: gale\n\n" * 60, "full", headers=EVENTS),
        {**get("/socket", "no", "full"),
         "request": {"target": "/socket", "headers": {"Connection": "Upgrade", "Upgrade": "websocket"}}}]},
    "serial": {"link": {"transport": "serial", "baud": 115200, "mtu": 128},
               "steps": [get("/blob", noise(1500), "full")]},
    "budget": {"shore": {"link": {"budget": {"limit": "10KB/month", "warn_at": "1%", "stop_bulk_at": "1%"}},
                         "pipelines": [{"match": {"path": "/tides"}, "origin": "ORIGIN", "priority": "bulk"},
                                       {"match": {"host": "station", "port": 80, "path": "/alarms"},
                                        "origin": "ORIGIN", "essential": True}]},
               "steps": [get("/alarms", "none", "full"), {"request": {"target": "/tides"}, "refused": 503}]},
    # In fast mode, since what is random in the next two would otherwise be hashed.
    "queue": {"link": {"mode": "fast"},
              "ship": {"pipelines": [{"via": "shore", "priority": "low", "queue": {"max": "1MB"}}]},
              "steps": [post("/log", "first", "full"), post("/log", "second", "full")]},
    "amendment": {"link": {"mode": "fast"},
                  "steps": [{"command": "reload",
                             "config": {"pipelines": [{"via": "shore", "handlers": ["json"]}]}}]},
    "mesh": {"link": {"mode": "fast"},
             "ship": {"mesh": {"accept": "*", "debounce": "1ms"}, "pipelines": [{"via": "mesh"}]},
             "shore": {"mesh": {"advertise": ["station", "quay"], "debounce": "1d"}},
             "steps": [get("/tides", "high", "full"),
                       {"command": "reload", "config": {"mesh": {"advertise": "deck", "debounce": "1ms"}}}]},
    "files": {"ship": FILES, "shore": FILES, "from_sample": ["state/files"],
              "steps": [{"command": "files pull shore charts charts", "leaves": {"charts": CHARTS}}]},
    "fossil": {"ship": FOSSIL, "shore": FOSSIL, "from_sample": ["site.fossil"],
               "steps": [{"command": "fossil sync site.fossil ibid://shore"},
                         {"command": "fossil table list site.fossil buoys", "prints": "Ness\t\\N\t\\N\n5\t"},
                         {"command": "fossil table list site.fossil tides", "prints": "Wick"}]},
}
