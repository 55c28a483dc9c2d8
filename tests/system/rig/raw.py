"""HTTP byte by byte: the test itself plays both the client and the origin."""

import concurrent.futures
import http.client
import select
import socket
import struct
import time

from .case import Case
from .tools import HOST, PATIENCE

OK = "HTTP/1.1 200 OK"
CHUNKED = "Transfer-Encoding: chunked"
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket")
LAST_CHUNK = b"0\r\n\r\n"


def head(*lines):
    return "".join(f"{line}\r\n" for line in (*lines, "")).encode()


def request(line="GET /", *headers):
    return head(f"{line} HTTP/1.1", "Host: station", *headers)


def reply(body=b"", *headers, status=OK):
    return head(status, *headers, f"Content-Length: {len(body)}") + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class CutOff(Exception):
    """The connection ended before the message did."""


class Talker:
    """One end of a connection. `line`, `headers` and `trailers` are those of the last message heard."""

    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(PATIENCE)
        self.file = connection.makefile("rb")

    def say(self, *pieces):
        self.socket.sendall(b"".join(pieces))

    def hear(self, size):
        if len(data := self.file.read(size)) < size:
            raise CutOff(data)
        return data

    def hear_line(self):
        if not (line := self.file.readline()):
            raise CutOff()
        return line.decode().rstrip()

    def hear_head(self):
        self.line = self.hear_line()
        self.headers = http.client.parse_headers(self.file)
        return self

    @property
    def status(self):
        return int(self.line.split()[1])

    def hear_chunk(self):
        size = int(self.hear_line(), 16)
        if not size:
            self.trailers = http.client.parse_headers(self.file)
        return self.hear(size + 2)[:-2] if size else b""

    def hear_chunks(self, size):
        """However the nodes have divided them."""
        data = b""
        while len(data) < size and (more := self.hear_chunk()):
            data += more
        return data

    def hear_body(self):
        if self.headers["Transfer-Encoding"]:
            return b"".join(iter(self.hear_chunk, b""))
        return self.hear(int(self.headers.get("Content-Length", 0)))

    def hear_message(self):
        return self.hear_head().hear_body()

    def hear_rest(self):
        return self.file.read()

    def await_hang_up(self):
        try:
            while self.file.read(65536):
                pass
        except ConnectionResetError:
            pass

    def await_stall(self, sending):
        """`sending` is the future of a thread that says more than the buffers on the way can hold."""
        while select.select([], [self.socket], [], 0.2)[1]:
            assert not sending.done(), "all of it was taken, though none was read"
            time.sleep(0.01)

    def end(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()


class RawCase(Case):
    """The origin behind the shore is `site`, a bare listener."""

    mode = "semantic"

    def setUp(self):
        super().setUp()
        self.site = self.closed_later(socket.create_server((HOST, 0)))
        self.site.settimeout(PATIENCE)
        self.site_address = f"{HOST}:{self.site.getsockname()[1]}"
        self.threads = concurrent.futures.ThreadPoolExecutor()
        self.addCleanup(self.threads.shutdown, wait=False)

    def raw_pair(self, service=None, pipeline=None, direct=False, environment=None, **link):
        """`service` has options for the ship's http service, and `pipeline` for the shore's pipeline. A
        `direct` link avoids the relay, which is slow and keeps all that it carries."""
        self.plan_pair(shore_pipeline={"origin": f"http://{self.site_address}", **(pipeline or {})},
                       mode=self.mode, **link)
        self.ship.config["services"][0].update(service or {})
        if direct:
            self.ship.config["links"][0]["connect"] = str(self.link_address)
        for node in self.shore, self.ship:
            node.start(environment=environment)
        self.await_link()

    def talker(self, connection):
        return self.closed_later(Talker(connection))

    def client(self, *pieces):
        client = self.talker(self.ship.http.connect())
        client.say(*pieces)
        return client

    def accept(self):
        return self.talker(self.site.accept()[0])

    def begin(self, *pieces):
        """Returns a client that has sent this, and the origin once it has heard the head."""
        return self.client(*pieces), self.accept().hear_head()

    def assert_fault(self, client, status, words):
        body = client.hear_message().decode()
        self.assertEqual(client.status, status, body)
        self.assertRegex(body, words)

    def assert_cut_off(self, client):
        """A node may have passed on the part that it had, or held it and so be able to say what happened."""
        if client.hear_head().status == 200:
            self.assertRaises(CutOff, client.hear_body)
        else:
            self.assertEqual(client.status, 502)
            self.assertIn(b"cut off", client.hear_body())

    def assert_origin_undisturbed(self):
        self.site.setblocking(False)
        self.assertRaises(BlockingIOError, self.site.accept)
        self.site.settimeout(PATIENCE)
