"""Unversioned files, with stock fossil at the other end."""

import random
import re
import unittest

from rig import ibid
from rig.cards import CardClient, CardServer, sha1, sha3, blob_uncompress
from rig.fossil import FossilCase, add_user, column, fossil, project_code, rows, url

EARLY, LATE = 1700000000, 1700000060
LOSER, WINNER = sorted([b"one", b"two"], key=sha3)
# For each name, the time and content at the client and at the server. No content is a tombstone.
CASES = {
    "only/client": ((EARLY, b"c" * 1000), None),
    "only/server": (None, (EARLY, b"s" * 1000)),
    "empty/client": ((EARLY, b""), None),
    "empty/søkart": (None, (EARLY, b"")),
    "same": ((EARLY, b"x"), (EARLY, b"x")),
    "edited/client": ((LATE, LOSER), (EARLY, WINNER)),
    "edited/server": ((EARLY, WINNER), (LATE, LOSER)),
    "touched/client": ((LATE, b"x"), (EARLY, b"x")),
    "touched/server": ((EARLY, b"x"), (LATE, b"x")),
    "tied/client": ((EARLY, WINNER), (EARLY, LOSER)),
    "tied/server": ((EARLY, LOSER), (EARLY, WINNER)),
    "deleted/client": ((LATE, None), (EARLY, b"x")),
    "deleted/server": ((EARLY, b"x"), (LATE, None)),
    "revived/client": ((LATE, b"x"), (EARLY, None)),
    "revived/server": ((EARLY, None), (LATE, b"x")),
}
AT_CLIENT = {name: client for name, (client, _) in CASES.items() if client}
AT_SERVER = {name: server for name, (_, server) in CASES.items() if server}
MERGED = {name: client if name.endswith("client") else server for name, (client, server) in CASES.items()}


def put(repository, held):
    fossil("uv", "list", "-R", repository)  # makes the table
    for name, (mtime, content) in held.items():
        rows(repository, "REPLACE INTO unversioned(name, mtime, hash, sz, encoding, content)"
             " VALUES(?, ?, ?, ?, 0, ?)", name, mtime, None if content is None else sha3(content),
             len(content or b""), content)
    rows(repository, "DELETE FROM config WHERE name = 'uv-hash'")
    return repository


def files(repository):
    if not rows(repository, "SELECT 1 FROM sqlite_master WHERE name = 'unversioned'"):
        return {}
    found = {}
    for name, mtime, digest, size, encoding, stored in rows(
            repository, "SELECT name, mtime, hash, sz, encoding, content FROM unversioned"):
        content = blob_uncompress(stored) if encoding else stored or b""
        assert size == len(content) and digest in (None, sha3(content)), name
        found[name] = (mtime, content if digest else None)
    return found


def live(held):
    return {name: edition for name, edition in held.items() if edition[1] is not None}


def noise(prefix, count, size):
    return {f"{prefix}{n}": (EARLY, random.Random(f"{prefix}{n}").randbytes(size)) for n in range(count)}


def uvfile(name, mtime, content, digest=None):
    return f"uvfile {name} {mtime} {digest or sha3(content)} {len(content)} 0\n".encode() + content


def catalog_hash(repository):
    return fossil("uv", "hash", "-R", repository).strip()


class UnversionedCase(FossilCase):
    def setUp(self):
        super().setUp()
        self.client, self.server = put(self.blank("client"), AT_CLIENT), put(self.blank("server"), AT_SERVER)

    def assert_files(self, at_client, at_server):
        self.assertEqual(files(self.client), at_client)
        self.assertEqual(files(self.server), at_server)

    def add_more_than_a_round_holds(self):
        """They take three rounds, after the one that lists them. Returns all that both ends should have."""
        up, down = noise("up", 4, 200_000), noise("down", 4, 2_600_000)
        put(self.client, up)
        put(self.server, down)
        return {**MERGED, **up, **down}


class Client(UnversionedCase):
    def sync(self, verb, *options):
        return self.ibid_fossil(verb, self.client, url(self.stock_server(self.server)), *options)

    def test_a_sync_settles_every_case(self):
        before = catalog_hash(self.client)
        self.sync("sync", "--uv")
        self.assert_files(MERGED, MERGED)
        self.assertNotEqual(catalog_hash(self.client), before)
        self.assertEqual(column(self.client, "SELECT name FROM unversioned WHERE encoding"), {"only/server"})
        self.assertEqual(fossil("uv", "cat", "only/server", "-R", self.client), "s" * 1000)

    def test_a_pull_only_takes(self):
        self.sync("pull", "--uv")
        self.assert_files(MERGED, AT_SERVER)

    def test_a_push_only_gives(self):
        self.sync("push", "--uv")
        self.assert_files(AT_CLIENT, MERGED)

    def test_nothing_moves_unasked(self):
        self.sync("sync")
        self.assert_files(AT_CLIENT, AT_SERVER)

    def test_a_clone_takes_them_if_asked(self):
        address = url(self.stock_server(self.server), login=None)
        self.ibid_fossil("clone", address, self.path("with"), "--uv")
        self.ibid_fossil("clone", address, self.path("without"))
        self.assertEqual(files(self.path("with")), live(AT_SERVER))
        self.assertEqual(files(self.path("without")), {})

    def test_a_clone_says_if_it_was_not_shown_them(self):
        empty = self.blank()
        address = url(self.stock_server(empty), login=None)
        self.assertNotIn("unversioned", self.ibid_fossil("clone", address, self.path("one"), "--uv").stderr)
        add_user(empty, "nobody", "g")
        self.assertIn("does not let this user read unversioned files",
                      self.ibid_fossil("clone", address, self.path("two"), "--uv").stderr)

    def test_a_push_to_a_repository_that_never_had_any(self):
        self.server = self.blank()
        self.sync("push", "--uv")
        self.assertEqual(files(self.server), live(AT_CLIENT))

    def test_many_rounds(self):
        everything = self.add_more_than_a_round_holds()
        self.assertIn(" 4 rounds ", self.sync("sync", "--uv").stdout)
        self.assertTrue(files(self.client) == files(self.server) == everything)

    def test_having_no_right_to_give_fails_once_the_rest_is_done(self):
        add_user(self.server, "bob", "i")
        result = ibid("fossil", "sync", self.client, url(self.stock_server(self.server), "bob:pw"), "--uv")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("not authorized to write unversioned files", result.stderr)
        self.assert_files(MERGED, AT_SERVER)

    def test_a_damaged_file_is_named_and_the_rest_go(self):
        rows(self.client, "UPDATE unversioned SET content = zeroblob(sz) WHERE name = 'only/client'")
        result = ibid("fossil", "push", self.client, url(self.stock_server(self.server)), "--uv")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("only/client is damaged", result.stderr)
        self.assertEqual(files(self.server), {name: MERGED[name] for name in MERGED if name != "only/client"})

    def test_a_faulty_server_fails_the_pull(self):
        right = sha3(b"right")
        for name, card, complaint in [("new", uvfile("new", LATE, b"wrong", right), "not match its hash"),
                                      ("../new", uvfile("../new", LATE, b"right"), "not a name"),
                                      ("new", "# nothing", "did not send unversioned file new")]:
            with self.subTest(complaint):
                listing = ["pragma uv-pull-only", f"uvigot {name} {LATE} {right} 5"]
                server = self.closed_later(CardServer(lambda said: [card] if said.of("uvgimme") else listing))
                result = ibid("fossil", "pull", self.client, server.url, "--uv")
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(complaint, result.stderr)
                self.assertEqual(files(self.client), AT_CLIENT)
                self.assertEqual([said.named("uvgimme") for said in server.heard],
                                 [set(), {"new"}] if name == "new" else [set()])

    def test_a_file_is_asked_for_again_each_time_that_it_is_only_announced(self):
        listing = ["pragma uv-pull-only", f"uvigot new {LATE} {sha3(b'late')} 4"]
        replies = iter([listing, listing, listing, [uvfile("new", LATE, b"late")]])
        server = self.closed_later(CardServer(lambda said: next(replies)))
        self.ibid_fossil("pull", self.client, server.url, "--uv")
        self.assertEqual([said.named("uvgimme") for said in server.heard], [set(), {"new"}, {"new"}, {"new"}])
        self.assertEqual(files(self.client)["new"], (LATE, b"late"))


class Server(UnversionedCase):
    def setUp(self):
        super().setUp()
        self.served = self.hub(self.server).fossil

    def caller(self, login="ada:pw"):
        return CardClient(self.served, project_code(self.server), login)

    def test_a_sync_settles_every_case(self):
        catalog_hash(self.server)  # has Fossil remember it
        fossil("uv", "sync", url(self.served), "-R", self.client)
        self.assert_files(MERGED, MERGED)
        self.assertEqual(catalog_hash(self.server), catalog_hash(self.client))

    def test_many_rounds(self):
        everything = self.add_more_than_a_round_holds()
        said = fossil("uv", "sync", url(self.served), "-R", self.client)
        self.assertEqual(re.findall(r"Round-trips: (\d+)", said)[-1], "4")
        self.assertTrue(files(self.client) == files(self.server) == everything)
        fossil("clone", "--unversioned", url(self.served, login=None), self.path("clone"))
        self.assertTrue(files(self.path("clone")) == live(everything))

    def test_the_right_to_clone_is_enough_for_a_clone(self):
        add_user(self.server, "nobody", "g")
        fossil("clone", "--unversioned", url(self.served, login=None), self.path("clone"))
        self.assertEqual(files(self.path("clone")), live(AT_SERVER))

    def test_a_name_that_fossil_refuses_does_not_hold_up_the_rest(self):
        put(self.server, {"a b": (EARLY, b"x"), "a🌊": (EARLY, b"x")})
        said = fossil("uv", "sync", url(self.served), "-R", self.client)
        self.assertIn("not a name for an unversioned file: a b", said)
        self.assertEqual(files(self.client), MERGED)

    def test_an_equal_catalog_is_not_listed(self):
        self.assertEqual(self.caller().send(f"pragma uv-hash {sha1('')}").named("uvigot"), set(AT_SERVER))
        reply = self.caller().send(f"pragma uv-hash {catalog_hash(self.server)}")
        self.assertEqual(reply.of("uvigot", "error"), [])

    def test_past_the_budget_files_are_only_announced(self):
        large = noise("large", 3, 2_600_000)
        put(self.server, large)
        reply = self.caller().send(*(f"uvgimme {name}" for name in large))
        self.assertEqual((reply.named("uvfile"), reply.named("uvigot")), ({"large0", "large1"}, {"large2"}))

    def test_reading_and_writing_need_rights(self):
        add_user(self.server, "nobody", "")
        add_user(self.server, "bob", "s")
        for card in [f"pragma uv-hash {sha1('')}", "uvgimme same", f"uvigot same 1 {sha3(b'')} 0"]:
            reply = self.caller(login=None).send(card)
            self.assertEqual((reply.error, reply.of("uvigot", "uvfile")), ("not authorized to read", []))
        bob = self.caller("bob:pw")
        self.assertIn("uv-pull-only", bob.send(f"pragma uv-hash {sha1('')}").named("pragma"))
        self.assertIn("not authorized to write", bob.send(uvfile("new", LATE, b"x")).error)
        bob.send(f"uvigot same {LATE} - 0")
        self.assertEqual(files(self.server), AT_SERVER)

    def test_what_is_wrong_or_stale_changes_nothing(self):
        for card, error in [(uvfile("same", LATE, b"y", sha3(b"z")), "does not match its hash"),
                            (uvfile("same", LATE, b"", sha3(b"z")), "does not match its hash"),
                            (uvfile("a/../b", LATE, b"y"), "not a name"),
                            (f"uvfile same {LATE} {sha3(b'y')} 1 1", "both deleted and not"),
                            (f"uvfile same {LATE} {sha3(b'y')} 1 4", "^$"),
                            (f"uvfile unheard-of {LATE} - 0 1", "^$"),
                            (uvfile("same", EARLY - 1, b"y"), "^$")]:
            with self.subTest(card):
                self.assertRegex(self.caller().send(card).error, error)
                self.assertEqual(files(self.server), AT_SERVER)

    def test_a_client_may_announce_its_files(self):
        reply = self.caller().send(f"uvigot new {LATE} {sha3(b'y')} 1", f"uvigot same 1 {sha3(b'y')} 1")
        self.assertEqual((reply.named("uvgimme"), reply.named("uvfile")), ({"new"}, {"same"}))


if __name__ == "__main__":
    unittest.main()
