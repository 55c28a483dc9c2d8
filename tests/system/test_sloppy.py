"""Replies as routers, cameras and loggers write them. The real curl is the judge of what must be accepted."""

import gzip
import subprocess
import unittest

from rig.raw import RawCase, reply, request

BODY = b"hello device"
OK = b"HTTP/1.1 200 OK\r\n"
LENGTH = b"Content-Length: 12\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
SIZED = LENGTH + b"\r\n" + BODY
CHUNKS = b"\r\nc\r\nhello device\r\n0\r\n\r\n"


def chunked(body):
    return OK + CHUNKED + b"\r\n" + body


def of_length(text):
    return OK + b"Content-Length:" + text + b"\r\n\r\n" + BODY


# Each says where it ends, so it is answered with its connection still open.
DELIMITED = {
    "a length after chunked": OK + CHUNKED + LENGTH + CHUNKS,
    "a wrong length before chunked": OK + b"Content-Length: 3\r\n" + CHUNKED + CHUNKS,
    "a blank before a colon": OK + b"Cache-Control : no-cache\r\n" + SIZED,
    "a blank before the length's colon": OK + b"Content-Length : 12\r\n\r\n" + BODY,
    "a blank in a name": OK + b"Last Modified: today\r\n" + SIZED,
    "brackets in a name": OK + b"X-Temp(C): 4\r\n" + SIZED,
    "a high byte in a name": OK + b"X-Gr\xf6\xdfe: 4\r\n" + SIZED,
    "no name": OK + b": 4\r\n" + SIZED,
    "no colon": OK + b"no-cache\r\n" + SIZED,
    "a second status line": OK + OK + SIZED,
    "line feeds in the head": (OK + SIZED).replace(b"\r", b""),
    "a line feed to end the head": OK + LENGTH + b"\n" + BODY,
    "doubled returns": OK + b"Server: x\r\r\n" + SIZED,
    "a folded line": OK + b"Server: a\r\n\tb\r\n" + SIZED,
    "a folded length": OK + b"Content-Length:\r\n 12\r\n\r\n" + BODY,
    "an indented first header": OK + b" Server: a\r\n" + SIZED,
    "a line of blanks": OK + b"Server: a\r\n  \r\n" + SIZED,
    "a control byte in a value": OK + b"Server: a\x01\x7fb\r\n" + SIZED,
    "a NUL in a value": OK + b"Server: a\0\r\n" + SIZED,
    "a return in a value": OK + b"Server: a\rContent-Length: 3\r\n" + SIZED,
    "two blanks before the status": b"HTTP/1.1  200  OK\r\n" + SIZED,
    "a tab before the status": b"HTTP/1.1\t200 OK\r\n" + SIZED,
    "no blank after the status": b"HTTP/1.1 200OK\r\n" + SIZED,
    "no status": b"HTTP/1.1 OK\r\n" + SIZED,
    "a lower-case version": b"http/1.1 200 ok\r\n" + SIZED,
    "version 2": b"HTTP/2 200\r\n" + SIZED,
    "version 1.2": b"HTTP/1.2 200 OK\r\n" + SIZED,
    "no version": b"HTTP 200 OK\r\n" + SIZED,
    "ICY": b"ICY 200 OK\r\n" + SIZED,
    "blank lines first": b"\r\n\n" + OK + SIZED,
    "a byte order mark first": b"\xef\xbb\xbf" + OK + SIZED,
    "the length twice": OK + LENGTH + SIZED,
    "a list of equal lengths": of_length(b" 12, 12"),
    "a signed length": of_length(b" +12"),
    "a length with a unit": of_length(b" 12 bytes"),
    "a length with a semicolon": of_length(b" 12;"),
    "a length with a parameter": of_length(b" 12; charset=utf-8"),
    "a length with a point": of_length(b" 12.0"),
    "bytes after the body": OK + SIZED + b"\r\n\0",
    "identity": OK + b"Transfer-Encoding: identity\r\n" + SIZED,
    "identity and chunked": OK + b"Transfer-Encoding: identity, chunked\r\n" + CHUNKS,
    "chunked twice": OK + CHUNKED + CHUNKED + CHUNKS,
    "chunks in version 1.0": b"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + CHUNKED + CHUNKS,
    "line feeds around chunks": chunked(b"c\nhello device\n0\n\n"),
    "blanks after a chunk's size": chunked(b"c  \r\nhello device\r\n0 \r\n\r\n"),
    "blanks before a chunk's size": chunked(b"   c\r\nhello device\r\n   0\r\n\r\n"),
    "a blank line between chunks": chunked(b"5\r\nhello\r\n\r\n7\r\n device\r\n0\r\n\r\n"),
    "a trailer with no colon": chunked(b"c\r\nhello device\r\n0\r\ndone\r\n\r\n"),
}

# These may leave their connection fit for use, or end with it.
OTHERS = {
    "no reason": b"HTTP/1.1 200\r\n" + SIZED,
    "odd bytes in the reason": b"HTTP/1.1 200 D\xe9j\xe0\x01\r\n" + SIZED,
    "high bytes in a value": OK + b"Server: cam\xe9ra\r\n" + SIZED,
    "no blank after a colon": of_length(b"12"),
    "a padded length": of_length(b"   0012   "),
    "a padded chunk size": chunked(b"0000000C;x=y\r\nhello device\r\n00000000\r\n\r\n"),
    "100 Continue unasked": b"HTTP/1.1 100 Continue\r\n\r\n" + OK + SIZED,
    "no last blank line": chunked(b"c\r\nhello device\r\n0\r\n"),
    "identity until the close": OK + b"Transfer-Encoding: identity\r\n\r\n" + BODY,
    "keep-alive with no length": OK + b"Connection: keep-alive\r\n\r\n" + BODY,
    "no headers": b"HTTP/1.0 200 OK\n\n" + BODY,
}

IN_DOUBT = {
    "two lengths": (OK + b"Content-Length: 3\r\n" + SIZED, "not one number"),
    "a list of two lengths": (of_length(b" 3, 12"), "not one number"),
    "a negative length": (of_length(b" -1"), "not one number"),
    "an empty length": (of_length(b""), "not one number"),
    "a length in hexadecimal": (of_length(b" 0x0c1"), "not one number"),
    "a length of letters": (of_length(b" 0xc"), "not one number"),
    "a huge length": (of_length(b" " + b"9" * 30), "not one number"),
    "a length with no colon": (OK + b"Content-Length 99\r\n\r\n" + BODY, "frames the body"),
    "an unknown coding": (OK + b"Transfer-Encoding: rot13\r\n" + SIZED, "Transfer-Encoding"),
    "a chunk longer than its size": (chunked(b"5\r\nhello device\r\n0\r\n\r\n"), "not framed"),
    "a size that begins with 0x": (chunked(b"0xc\r\nhello device\r\n0\r\n\r\n"), "not framed"),
    "a size that overflows": (chunked(b"1" + b"0" * 16 + b"\r\n\r\n"), "not framed"),
    "chunked without chunks": (chunked(BODY + b"\n"), "not framed"),
    "no blank line before the body": (OK + b"<html>\r\n\r\n" + BODY, "before the head has ended"),
    "a status of four digits": (b"HTTP/1.1 2000 OK\r\n" + SIZED, "three digits"),
    "a word for a status": (b"HTTP/1.1 Error\r\n" + SIZED, "three digits"),
    "HTTP/0.9": (BODY, "status line"),
    "another protocol": (b"SSH-2.0-dropbear\r\n", "status line"),
}


class Sloppy(RawCase):
    def setUp(self):
        super().setUp()
        self.raw_pair()

    def curl(self, address, text):
        """Returns the status and body that curl makes of `text`, or None."""
        with subprocess.Popen(["curl", "-qs", "--noproxy", "*", "--compressed", "-m", "20", "-w",
                               "%{http_code}", f"http://{address}/"], stdout=subprocess.PIPE) as curl:
            origin = self.accept().hear_head()
            origin.say(text)
            origin.close()
            output = curl.stdout.read()
        return None if curl.returncode else (int(output[-3:]), output[:-3])

    def test_each_is_passed_on_as_curl_reads_it(self):
        for kind, text in {**DELIMITED, **OTHERS}.items():
            with self.subTest(kind):
                self.assertIn(self.curl(self.site_address, text), [(200, BODY), None])
                self.assertEqual(self.curl(self.ship.http, text), (200, BODY))

    def test_the_connection_is_not_used_again(self):
        client = self.client()
        for kind, text in DELIMITED.items():
            with self.subTest(kind):
                client.say(request())
                self.accept().hear_head().say(text)
                self.assertEqual(client.hear_message(), BODY)

    def test_what_is_passed_on_is_clean(self):
        client, origin = self.begin(request("GET /", "Connection: close"))
        origin.say(b"http/1.0  404 nope\nA : 1\n\tand 2\njunk\n and more\nB:x\0y\rZ: 1\nC D: 1\nDate: soon\n"
                   b"Content-Length: 9\n" + CHUNKED + CHUNKS)
        lines = [line for line in client.hear_rest().split(b"\r\n") if not line.startswith(b"Ibid-")]
        self.assertEqual(lines, [b"HTTP/1.1 404 Not Found", b"A: 1 and 2", b"B: x y Z: 1", b"Date: soon",
                                 b"Connection: close", b"Content-Length: 12", b"", BODY])

    def test_a_compression_among_the_transfer_codings_is_named_for_the_client(self):
        packed = gzip.compress(BODY)
        for codings in b"gzip, chunked", b"chunked, gzip":
            text = OK + b"Transfer-Encoding: %s\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (codings, len(packed), packed)
            self.assertEqual(self.curl(self.ship.http, text), (200, BODY))

    def test_a_head_with_no_body_may_end_with_its_connection(self):
        for text, status in (b"HTTP/1.1 204 No Content\r\n", 204), (OK + b"Content-Length: 0\r\n", 200):
            self.assertEqual(self.curl(self.ship.http, text), (status, b""))

    def test_one_whose_end_is_in_doubt_is_refused_with_the_cause(self):
        for kind, (text, cause) in IN_DOUBT.items():
            with self.subTest(kind):
                client, origin = self.begin(request())
                origin.say(text)
                self.assert_fault(client, 502, f"bad reply: .*{cause}")

    def test_one_that_is_cut_anywhere_never_looks_whole(self):
        announced = OK + b"Trailer: Sum\n" + CHUNKED + b"\nc\nhello device\n0\nSum: 1\n\n"
        client = self.client()
        for text, spare in ((DELIMITED["a length after chunked"], 2), (DELIMITED["identity"], 0),
                            (DELIMITED["line feeds around chunks"], 1), (announced, 0),
                            (DELIMITED["a blank before the length's colon"], 0)):
            for size in range(len(text) - spare):
                client.say(request())
                origin = self.accept().hear_head()
                origin.say(text[:size])
                origin.close()
                client.hear_message()
                self.assertEqual(client.status, 502, text[:size])

    def test_a_sound_reply_leaves_its_connection_in_use(self):
        client, origin = self.begin(request())
        for text in reply(BODY), OK + CHUNKED + CHUNKS, reply(BODY):
            origin.say(text)
            self.assertEqual(client.hear_message(), BODY)
            client.say(request())
            origin.hear_head()


if __name__ == "__main__":
    unittest.main()
