"""Fossil's sync protocol card by card: a client that says what a test likes, and a server that does."""

import hashlib
import os
import string
import struct
import zlib
from dataclasses import dataclass

from .node import ask
from .origin import Origin, Reply, as_bytes

VERSION = "pragma client-version 22100 20230226 192424"
COMPRESSED, PLAIN = "application/x-fossil", "application/x-fossil-uncompressed"
# Which of a card's arguments is the size of its payload.
SIZE_AT = {"file": -1, "cfile": -1, "config": -1, "uvfile": 3, "schema": -1, "xrow": -1, "xdelete": -1}
DIGITS = f"{string.digits}{string.ascii_uppercase}_{string.ascii_lowercase}~"


def sha1(data):
    return hashlib.sha1(as_bytes(data)).hexdigest()


def sha3(data):
    return hashlib.sha3_256(as_bytes(data)).hexdigest()


def blob_compress(data):
    return struct.pack(">I", len(data)) + zlib.compress(data)


def blob_uncompress(data):
    plain = zlib.decompress(data[4:])
    assert len(plain) == int.from_bytes(data[:4], "big"), "the size prefix is wrong"
    return plain


def numeral(number):
    return (numeral(number // 64) if number >= 64 else "") + DIGITS[number % 64]


def delta(source, target):
    """Copies the start that they share, and inserts the rest."""
    shared = len(os.path.commonprefix([source, target]))
    words = struct.iter_unpack(">I", target + bytes(-len(target) % 4))
    copy = f"{numeral(shared)}@0," if shared else ""
    return (f"{numeral(len(target))}\n{copy}{numeral(len(target) - shared)}:".encode() + target[shared:] +
            f"{numeral(sum(word for word, in words) % 2**32)};".encode())


def file_card(content, source=None, name=None):
    """Sends `content` whole, or as a delta on the content `source`."""
    payload = content if source is None else delta(source, content)
    names = [name or sha3(content), *([] if source is None else [sha3(source)])]
    return f"file {' '.join(names)} {len(payload)}\n".encode() + payload


def cfile_card(content, source=None, name=None):
    payload = blob_compress(content if source is None else delta(source, content))
    names = [name or sha3(content), *([] if source is None else [sha3(source)])]
    return f"cfile {' '.join(names)} {len(content)} {len(payload)}\n".encode() + payload + b"\n"


def message(*cards):
    """Text is a line, and bytes go as they are."""
    return b"".join(card if isinstance(card, bytes) else f"{card}\n".encode() for card in cards)


def login_card(project, login, rest):
    user, password = login.split(":")
    return f"login {user} {sha1(rest)} {sha1(sha1(rest) + sha1(f'{project}/{user}/{password}'))}"


@dataclass
class Card:
    kind: str
    words: list
    payload: bytes = b""


class Cards(list):
    def __init__(self, plain):
        self.plain, at = plain, 0
        while at < len(plain):
            end = plain.index(b"\n", at)
            kind, *words = plain[at:end].decode().split() or ["#"]
            omitted = kind not in SIZE_AT or kind == "uvfile" and int(words[4]) & 5
            at = end + 1 + (0 if omitted else int(words[SIZE_AT[kind]]))
            if not kind.startswith("#"):
                self.append(Card(kind, words, plain[end + 1:at]))

    def of(self, *kinds):
        return [card for card in self if card.kind in kinds]

    def named(self, *kinds):
        """The first argument of each card of these kinds."""
        return {card.words[0] for card in self.of(*kinds)}

    @property
    def error(self):
        return " ".join(self.named("error")).replace("\\s", " ")


def post(address, body, headers=None):
    return ask(address, "POST", "/", body, {"Content-Type": COMPRESSED, **(headers or {})})


def cards_of(answer):
    assert answer.status == 200, f"{answer.status}: {answer.text}"
    is_compressed = answer.headers["Content-Type"] == COMPRESSED
    return Cards(blob_uncompress(answer.body) if is_compressed else answer.body)


class CardClient:
    def __init__(self, address, project, login=None):
        self.address, self.project, self.login = address, project, login
        self.pull, self.push = f"pull 0 {project}", f"push 0 {project}"

    def signed_as(self, login):
        return CardClient(self.address, self.project, login)

    def post(self, body, headers=None):
        return cards_of(post(self.address, body, headers))

    def plain(self, *cards):
        """The request as it is before compression: salted, and signed if there is a login."""
        rest = message(VERSION, *cards, f"# {os.urandom(20).hex()}")
        return message(login_card(self.project, self.login, rest), rest) if self.login else rest

    def send(self, *cards):
        return self.post(blob_compress(self.plain(*cards)))


class CardServer(Origin):
    """`script` takes each request's Cards, and returns a list for `message` or a whole Reply."""

    def __init__(self, script):
        super().__init__()
        self.script, self.heard = script, []

    def take(self, request):
        self.heard.append(Cards(blob_uncompress(request.body)))
        said = self.script(self.heard[-1])
        if isinstance(said, Reply):
            return said
        return Reply(blob_compress(message(*said)), headers={"Content-Type": COMPRESSED})
