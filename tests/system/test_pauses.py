"""A page that pauses is waited for, so that it can be a difference. A stream is not."""

import time
import unittest

from rig.raw import OK, RawCase, head, request

# Longer than any stream is held.
PAUSE = 0.6


class Pauses(RawCase):
    def setUp(self):
        super().setUp()
        self.raw_pair()

    def fetch_together(self, pages, pause=PAUSE):
        """`pages` has headers and two parts of a body for each path. Returns the verdicts."""
        exchanges = [self.begin(request(f"GET {path}")) for path in pages]
        for (_, origin), (header, first, _) in zip(exchanges, pages.values()):
            origin.say(head(OK, header, "Connection: close"), first)
        time.sleep(pause)
        for (client, origin), (_, first, rest) in zip(exchanges, pages.values()):
            origin.say(rest)
            origin.close()
            self.assertEqual(client.hear_message(), first + rest)
        return [client.headers["Ibid-Verdict"].split(";")[0] for client, _ in exchanges]

    def test_a_page_is_waited_for_from_the_first(self):
        pages = {"/html": ("Content-Type: text/html", b"Depth\n", b"4"),
                 "/head": ("Content-Type: application/octet-stream", b"", b"4"),
                 "/json": ("Content-Type: application/json", b'{\n"depth":\n', b"4}"),
                 "/untyped": ("Server: logger", b"<p>\n", b"4"),
                 "/text": ("Content-Type: text/plain", b"depth=", b"4"),
                 "/sized": ("Content-Length: 3", b"a\n", b"4")}
        self.fetch_together(pages, 2.3)
        self.assertEqual(self.fetch_together(pages), ["same"] * len(pages))

    def test_what_looks_like_a_stream_is_waited_for_once_it_is_known_to_end(self):
        pages = {"/csv": ("Content-Type: text/csv", b"1,2\n", b"3,4\n"),
                 "/binary": ("Content-Type: application/octet-stream", b"\1\2", b"\3")}
        self.assertEqual([self.fetch_together(pages) for _ in range(3)][-1], ["same"] * len(pages))

    def test_a_stream_begins_at_once_though_it_never_falls_silent(self):
        for number, header in enumerate((
                "Content-Type: multipart/x-mixed-replace; boundary=B", "Content-Type: application/x-ndjson",
                "Content-Type: Audio/MPEG", "Content-Type: video/mp2t", "X-Accel-Buffering: no")):
            client, origin = self.begin(request(f"GET /{'x' * number}"))
            began = time.monotonic()
            origin.say(head(OK, header))
            heard = self.threads.submit(client.hear_head)
            while not heard.done():
                origin.say(b"x")
                time.sleep(0.02)
            self.assertLess(time.monotonic() - began, 1.5, header)

    def test_a_camera_that_states_a_length_is_not_held(self):
        client, origin = self.begin(request())
        began = time.monotonic()
        origin.say(head(OK, "Content-Type: multipart/x-mixed-replace", "Content-Length: 1000000"), b"--B")
        self.assertEqual(client.hear_head().hear(3), b"--B")
        self.assertLess(time.monotonic() - began, 1.5)

    def test_whole_lines_are_not_held(self):
        for kind, line in ("text/plain", b"[12:00] started\n"), ("application/json", b'{"type":"ADDED"}\n'):
            client, origin = self.begin(request(f"GET /{kind}"))
            began = time.monotonic()
            origin.say(head(OK, f"Content-Type: {kind}"), line)
            self.assertEqual(client.hear_head().hear_chunks(len(line)), line)
            self.assertLess(time.monotonic() - began, 3)

    def test_a_list_of_records_that_comes_at_once_has_a_reference(self):
        pages = {"/": ("Content-Type: application/x-ndjson", b"{}\n", b"{}\n")}
        self.assertEqual([self.fetch_together(pages, 0) for _ in range(2)][-1], ["same"])


if __name__ == "__main__":
    unittest.main()
