"""The origin behind every node. A target is /LIFE/KIND?..., where LIFE tells which process is asking."""

import contextlib
import http.server
import random
import threading
import time
from urllib.parse import parse_qsl, urlsplit

from rig.tools import HOST

from . import content
from .journal import Journal
from .route import Route

STREAM_PIECES = 8


class Origin(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, routes: list[Route], journal: Journal, seed: int) -> None:
        super().__init__((HOST, 0), Handler)
        self.routes = {route.host: route for route in routes}
        self.journal = journal
        self.chance = random.Random(seed)
        self.url = f"http://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Origin

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self) -> None:
        target = urlsplit(self.path)
        kind = target.path.split("/")[1]
        self.route = self.server.routes[self.headers["Host"]]
        self.query = dict(parse_qsl(target.query))
        if kind == "table":
            self.serve_table()
        elif kind == "stream":
            self.serve_stream()
        else:
            self.take_write(kind)

    do_GET = do_POST = answer

    def begin(self, headers: dict[str, str]) -> None:
        self.send_response_only(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, form: str, body: bytes) -> None:
        self.begin({"Content-Type": content.FORMATS[form], "Content-Length": str(len(body))})
        self.wfile.write(body)

    def serve_table(self) -> None:
        name, form = self.query["name"], self.query["form"]
        self.route.versions[name] += "once" not in self.query and self.server.chance.random() < 0.7
        self.reply(form, content.table(name, form, int(self.query["rows"]), self.route.versions[name]))

    def serve_stream(self) -> None:
        body = content.blob(self.query["name"], int(self.query["size"]))
        step = len(body) // STREAM_PIECES + 1
        self.begin({"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for piece in (body[start:start + step] for start in range(0, len(body), step)):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            time.sleep(float(self.query["lasts"]) / STREAM_PIECES)
        self.wfile.write(b"0\r\n\r\n")

    def read_body(self) -> bytes:
        if "Content-Length" in self.headers:
            return self.read_exactly(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline().strip() or b"-1", 16):
            body += self.read_exactly(size)
            self.read_exactly(2)
        self.read_exactly(2)
        return body

    def read_exactly(self, size: int) -> bytes:
        if size < 0 or len(data := self.rfile.read(size)) < size:
            raise ConnectionError("the request was cut off")
        return data

    def take_write(self, kind: str) -> None:
        body, name, number = self.read_body(), self.query["name"], int(self.query["number"])
        size = int(self.query.get("size", 0))
        expected = content.blob(f"{name} {number}", size) if size else content.reading(name, number)
        self.server.journal.expect(body == expected, f"{self.route.host}: the wrong body for {self.path}")
        self.route.audits[kind].record(number)
        # So that faults often fall between a write's run and its answer.
        time.sleep(self.server.chance.uniform(0, 0.1))
        self.reply("json", content.receipt(body))
