"""Headless Chromium, through two nodes."""

import base64
import contextlib
import hashlib
import json
import queue
import shutil
import unittest

from rig.browser import Browser
from rig.raw import CHUNKED, OK, UPGRADE, CutOff, RawCase, chunk, head, reply
from rig.relay import in_thread
from rig.tools import PATIENCE

PAGE = b"""<!doctype html><link rel=icon href=data:,><script type=module>
const next = (source, name) => new Promise(resolve => source.addEventListener(name, resolve, {once: true}));
const event = await next(new EventSource("/events"), "message");
const socket = new WebSocket(`ws://${location.host}/socket`);
await next(socket, "open");
socket.send("ahoy");
const echo = await next(socket, "message");
fetch("/report", {method: "POST", body: JSON.stringify([document.cookie, event.data, echo.data])});
</script>"""
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
TEXT_FRAME = 0x81


def echo_in_capitals(talker):
    digest = hashlib.sha1((talker.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
    talker.say(head("HTTP/1.1 101 Switching Protocols", *UPGRADE,
                    f"Sec-WebSocket-Accept: {base64.b64encode(digest).decode()}"))
    size, mask = talker.hear(2)[1] & 0x7f, talker.hear(4)
    text = bytes(byte ^ mask[place % 4] for place, byte in enumerate(talker.hear(size)))
    talker.say(bytes([TEXT_FRAME, size]), text.upper())
    talker.await_hang_up()


@unittest.skipUnless(shutil.which("chromium"), "needs chromium")
class Chromium(RawCase):
    def answer(self, talker):
        body = talker.hear_message()
        target = talker.line.split()[1]
        if target == "/page":
            self.assertEqual(talker.headers.get("Accept-Encoding"), "identity", "the nodes were bypassed")
        if target == "/":
            talker.say(reply(b"", f"Location: http://{self.site_address}/page", "Set-Cookie: shown=1",
                             "Set-Cookie: hidden=2; HttpOnly", status="HTTP/1.1 302 Found"))
        elif target == "/page":
            talker.say(reply(PAGE, "Content-Type: text/html"))
        elif target == "/events":
            talker.say(head(OK, "Content-Type: text/event-stream", CHUNKED), chunk(b"data: high water\n\n"))
        elif target == "/socket":
            echo_in_capitals(talker)
        else:
            self.reports.put((talker.headers["Cookie"], json.loads(body)))
            talker.say(reply())

    def converse(self, talker):
        with contextlib.suppress(CutOff, OSError, ValueError), contextlib.closing(talker):
            while True:
                self.answer(talker)

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                in_thread(self.converse, self.accept())

    def test_a_page_with_a_redirect_cookies_an_event_stream_and_a_websocket(self):
        self.reports = queue.Queue()
        self.raw_pair()
        in_thread(self.serve)
        with contextlib.closing(Browser(self.folder)) as browser:
            browser.open(f"http://{self.ship.http}/")
            report = self.reports.get(timeout=2 * PATIENCE)
        self.assertEqual(report, ("shown=1; hidden=2", ["shown=1", "high water", "AHOY"]))
        self.shore.await_active(0)


if __name__ == "__main__":
    unittest.main()
