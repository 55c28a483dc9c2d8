"""An HTTP server that answers as the test says, and remembers what it was asked."""

import contextlib
import http.server
import threading
from dataclasses import dataclass, field
from email.message import Message

from .tools import HOST, PATIENCE, wait_until


def as_bytes(body):
    return body.encode() if isinstance(body, str) else body


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        # self.path has had its leading slashes merged.
        target = self.requestline.split()[1]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.origin.take(Request(self.command, target, self.headers, body))
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if reply.status != 304 and "Transfer-Encoding" not in reply.headers:
            self.send_header("Content-Length", len(as_bytes(reply.body)))
        self.end_headers()
        self.wfile.write(as_bytes(reply.body))

    do_GET = do_POST = do_PUT = answer

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128


class Origin:
    def __init__(self):
        self.requests = []
        self.held_target = None
        self.released = threading.Event()
        self.serve("hello")
        self.server = Server((HOST, 0), Handler)
        self.server.origin = self
        self.port = self.server.server_port
        self.url = f"http://{HOST}:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def serve(self, body, status=200, headers=None):
        """Gives everyone this reply. For anything more, set `answer` to a function of the request."""
        self.answer = lambda request: Reply(body, status, headers or {})

    def hold(self, target):
        """Requests for `target` are run, but their replies wait for `release`."""
        self.released.clear()
        self.held_target = target

    def release(self):
        self.released.set()

    def take(self, request):
        reply = self.answer(request)
        self.requests.append(request)
        if request.target == self.held_target:
            self.released.wait(2 * PATIENCE)
        return reply

    def await_requests(self, count):
        wait_until(lambda: len(self.requests) >= count, f"the origin has had {count} requests")

    def close(self):
        self.release()
        self.server.shutdown()
        self.server.server_close()
