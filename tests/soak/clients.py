"""The clients of one route. Each waits for its reply and then pauses, which bounds the rate."""

import contextlib
import http.client
import itertools
import random
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from rig.tools import Address

from . import content
from .journal import Journal
from .route import Route

# Seconds. No fault lasts nearly so long.
LONGEST_SILENCE = 90
LINK_TROUBLE = {502, 503, 504}


@dataclass
class Answer:
    status: int = 0  # if none came
    verdict: str = ""
    body: bytes = b""
    is_whole: bool = False

    @property
    def succeeded(self) -> bool:
        return self.status == 200 and self.is_whole


class Client:
    subject: str
    pause: float  # seconds, on average

    def __init__(self, route: Route, address: Address, journal: Journal, seed: int) -> None:
        self.route, self.address, self.journal = route, address, journal
        self.name = f"{seed}.{route.host}.{type(self).__name__}"
        self.chance = random.Random(self.name)
        self.numbers = itertools.count()
        self.is_hurried = False

    def step(self) -> Answer:
        """Makes one request, and judges its answer."""
        raise NotImplementedError

    def next_pause(self) -> float:
        return self.chance.uniform(0, 2 * self.pause) * (2 if self.route.is_slow else 1)

    def expect(self, holds: bool, otherwise: str) -> None:
        self.journal.expect(holds, f"{self.route.host}: {otherwise}")

    def ask(self, path: str, query: dict[str, object], body: Iterable[bytes] | bytes | None = None,
            most: int | None = None) -> Answer:
        """Leaves once it has `most` bytes of the reply."""
        answer, target = Answer(), f"{path}?{urlencode(query)}"
        connection = http.client.HTTPConnection(self.address.host, self.address.port, LONGEST_SILENCE)
        with contextlib.closing(connection), contextlib.suppress(ConnectionError, http.client.IncompleteRead):
            try:
                connection.request("GET" if body is None else "POST", target, body, {"Host": self.route.host})
                read_answer(connection.getresponse(), answer, most)
            except TimeoutError:
                self.expect(False, f"{target} hung")
        self.expect(answer.status in {0, 200, 202, *LINK_TROUBLE}, f"{target} got {answer}")
        self.journal.count(self.subject, describe(answer))
        return answer


def read_answer(response: http.client.HTTPResponse, answer: Answer, most: int | None) -> None:
    with response:
        answer.status = response.status
        answer.verdict = response.headers.get("Ibid-Verdict", "").partition(";")[0]
        while piece := response.read1(65536):
            answer.body += piece
            if most is not None and len(answer.body) >= most:
                return
        answer.is_whole = not response.length


def describe(answer: Answer) -> str:
    if not answer.is_whole:
        return "cut short" if answer.status else "unanswered"
    return f"with {answer.status} {answer.verdict if answer.succeeded else ''}".strip()


class Poller(Client):
    subject, pause = "polls", 0.5

    def step(self) -> Answer:
        # A large table is coded off the loop.
        is_large = not self.route.is_slow and self.chance.random() < 0.02
        form, rows = ("text", 1500) if is_large else (self.chance.choice(list(content.FORMATS)), 40)
        name = f"{self.name}.{form}.{rows}"
        query: dict[str, object] = {"name": name, "form": form, "rows": rows}
        # Requests that never come again, so that references must be evicted.
        if self.chance.random() < 0.3:
            query["once"] = next(self.numbers)

        oldest = self.route.versions[name]
        answer = self.ask(f"/table/{form}/{rows}", query)
        self.route.verdicts[answer.verdict if answer.succeeded else ""] += 1
        if answer.status == 200:
            fresh = (content.table(name, form, rows, version)
                     for version in range(self.route.versions[name], oldest - 1, -1))
            self.expect(any(is_true_to(answer, body) for body in fresh), f"a wrong or stale reply to {query}")
        return answer


def is_true_to(answer: Answer, body: bytes) -> bool:
    return answer.body == body if answer.is_whole else body.startswith(answer.body)


class Streamer(Client):
    subject, pause = "streams", 10

    def step(self) -> Answer:
        name = f"{self.name}.{next(self.numbers)}"
        size = self.chance.randrange(100, 4000 if self.route.is_slow or self.is_hurried else 400_000)
        lasts = 0 if self.is_hurried else self.chance.uniform(0, 4)
        most = size // 2 if self.chance.random() < 0.2 else None
        answer = self.ask("/stream", {"name": name, "size": size, "lasts": lasts}, most=most)
        if answer.status == 200:
            self.expect(is_true_to(answer, content.blob(name, size)), f"wrong bytes in the stream {name}")
        return answer


class Writer(Client):
    subject, pause, kind = "plain writes", 1.0, "plain"

    def step(self) -> Answer:
        number = next(self.numbers)
        query: dict[str, object] = {"name": self.name, "number": number}
        body = content.reading(self.name, number)
        is_upload = not self.is_hurried and self.chance.random() < 0.03
        if is_upload:
            query["size"] = size = self.chance.randrange(100, 4000 if self.route.is_slow else 100_000)
            body = content.blob(f"{self.name} {number}", size)

        answer = self.ask(f"/{self.kind}", query, dawdle(body) if is_upload else body)
        self.route.audits[self.kind].told(number, answer.status)
        if answer.status == 200:
            self.expect(is_true_to(answer, content.receipt(body)), f"the wrong reply to {query}: {answer}")
        return answer


def dawdle(body: bytes) -> Iterator[bytes]:
    """Falls silent for long enough that a plain write becomes a stream."""
    yield body[:len(body) // 2]
    time.sleep(0.6)
    yield body[len(body) // 2:]


class QueueWriter(Writer):
    subject, kind = "queued writes", "queued"


CLIENTS = [Poller, Streamer, Writer, QueueWriter]
