"""A repository's settings, reports, users and the like, with stock fossil at the other end."""

import unittest

from rig.cards import CardClient, CardServer, sha3
from rig.fossil import FossilCase, add_user, column, fossil, project_code, rows, url

# Later than anything that Fossil sets by itself.
LATE = 4000000000
SETTINGS = {"project-name": "Ship's log", "css": "a {\n  content: '';\n}", "logo-image": b"\0\xff'",
            "ignore-glob": "*.o", "ticket-common": "set a 1", "walias:/home": "/wiki", "interwiki:w": "{}",
            "xfer-push-script": "", "hash-policy": "1"}
LOCAL = {"last-sync-pw": "secret", "editor": "ed", "email-send-command": "mail"}
PUBLIC = ["SELECT name, value, mtime FROM config WHERE mtime = 4000000000",
          "SELECT title, owner, cols, sqlcode, mtime FROM reportfmt", "SELECT uuid, scom, mtime FROM shun"]
USERS = "SELECT login, pw, cap, info, photo FROM user WHERE login = 'eve'"
ADDRESSES = "SELECT hash, content FROM concealed"


def put(repository, settings, mtime=LATE):
    for name, value in settings.items():
        rows(repository, "REPLACE INTO config(name, value, mtime) VALUES(?, ?, ?)", name, value, mtime)


def setting(repository, name):
    return next(iter(column(repository, "SELECT value FROM config WHERE name = ?", name)), None)


def furnish(repository):
    put(repository, SETTINGS)
    put(repository, LOCAL, LATE + 1)
    add_user(repository, "cleo", "eo")
    add_user(repository, "eve", "i")
    rows(repository, "UPDATE user SET photo = x'0102', info = 'Eve' WHERE login = 'eve'")
    rows(repository, "INSERT INTO reportfmt(title, mtime, sqlcode) VALUES('Mine', 5, 'SELECT ''a''')")
    rows(repository, "INSERT INTO shun VALUES(?, 5, NULL)", sha3("spam"))
    rows(repository, "INSERT INTO concealed VALUES('ab', 5, 'eve@example.org')")
    return repository


def config(table, record):
    return f"config {table} {len(record.encode())}\n{record}"


class SettingsCase(FossilCase):
    def assert_copied(self, source, copy, *secrets):
        """Of the secrets, only those that are named."""
        for query in [*PUBLIC, USERS, ADDRESSES]:
            self.assertTrue(rows(source, query))
            expected = rows(source, query) if query in [*PUBLIC, *secrets] else set()
            self.assertEqual(rows(copy, query), expected)
        self.assertEqual([name for name, value in LOCAL.items() if setting(copy, name) == value], [])


class Client(SettingsCase):
    def test_a_clone_has_what_its_user_may_read(self):
        source = furnish(self.blank())
        address = self.stock_server(source)
        for login, secrets in [(None, []), ("cleo:pw", [ADDRESSES]), ("ada:pw", [USERS, ADDRESSES])]:
            with self.subTest(login):
                clone = self.path(f"clone{len(secrets)}")
                self.ibid_fossil("clone", url(address, login), clone)
                self.assert_copied(source, clone, *secrets)

    def test_a_clone_keeps_its_own_setup_user(self):
        source = self.blank()
        add_user(source, "bob", "a")
        self.ibid_fossil("clone", url(self.stock_server(source), "bob:pw"), self.path("clone"))
        self.assertEqual(column(self.path("clone"), "SELECT cap FROM user WHERE login = 'bob'"), {"s"})

    def test_a_clone_has_the_ticket_fields_of_its_source(self):
        source = self.blank()
        tables = column(source, "SELECT sql FROM sqlite_master WHERE name IN ('ticket', 'ticketchng')")
        put(source, {"ticket-table": ";".join(tables).replace("title TEXT", "title TEXT, berth TEXT")})
        fossil("rebuild", source)
        fossil("ticket", "add", "title", "Leak", "berth", "7", "-R", source)
        self.ibid_fossil("clone", url(self.stock_server(source)), self.path("clone"))
        self.assertEqual(rows(self.path("clone"), "SELECT title, berth FROM ticket"), {("Leak", "7")})

    def test_a_server_sets_only_what_may_travel_and_only_in_a_clone(self):
        repository = self.blank()
        code = project_code(repository)
        offered = [config("/config", f"{LATE} '{name}' value 'x'")
                   for name in ["project-name", "editor", "th1-setup", "project-code"]]
        empty_clone = ["clone_seqno 0", f"push {code} {code}"]
        server = self.closed_later(CardServer(lambda cards: empty_clone if cards.of("clone") else offered))
        self.ibid_fossil("clone", server.url, self.path("clone"))
        self.assertEqual(column(self.path("clone"), "SELECT name FROM config WHERE value = 'x'"),
                         {"project-name"})
        self.ibid_fossil("pull", repository, server.url)
        self.assertIsNone(setting(repository, "project-name"))


class Server(SettingsCase):
    def setUp(self):
        super().setUp()
        self.server = self.blank("server")
        self.served = self.hub(self.server).fossil

    def send(self, *cards, login="ada:pw"):
        return CardClient(self.served, project_code(self.server), login).send(*cards)

    def test_a_pull_has_what_its_user_may_read(self):
        furnish(self.server)
        for login, secrets in [(None, []), ("cleo:pw", [ADDRESSES]), ("ada:pw", [USERS, ADDRESSES])]:
            with self.subTest(login):
                client = self.blank(f"client{len(secrets)}")
                fossil("config", "pull", "all", url(self.served, login), "-R", client)
                self.assert_copied(self.server, client, *secrets)

    def test_every_group_has_the_rows_that_stock_fossil_sends(self):
        stock = self.stock_server(furnish(self.server))
        for group in "all alias css email interwiki project shun skin ticket user xfer nonesuch".split():
            for login in [None, "ada:pw"]:
                ours, theirs = (
                    sorted((card.words[0], card.payload.split(b"'")[:2]) for card in
                           CardClient(address, project_code(self.server), login).send(f"reqconfig /{group}")
                           .of("config")) for address in [self.served, stock])
                self.assertEqual(ours, theirs, (group, login))

    def test_plain_names_get_bare_values(self):
        furnish(self.server)
        names = ["project-code", "project-name", "server-code"]
        reply = self.send(f"reqconfig {' '.join(names)} last-sync-pw", "reqconfig project-name")
        self.assertEqual([(card.words[0], card.payload.decode()) for card in reply.of("config")],
                         [(name, setting(self.server, name)) for name in names])

    def test_nothing_is_read_without_the_right(self):
        add_user(furnish(self.server), "nobody", "g")
        self.assertEqual(self.send("reqconfig /all project-name", login=None).of("config", "error"), [])

    def test_an_administrator_pushes(self):
        client = furnish(self.blank("client"))
        fossil("config", "push", "all", url(self.served), "-R", client)
        self.assert_copied(client, self.server, USERS, ADDRESSES)

    def test_nobody_else_does(self):
        add_user(self.server, "bob", "eioxy")
        reply = self.send(config("/config", f"{LATE} 'css' value ''"), login="bob:pw")
        self.assertEqual(reply.error, "not authorized to push configuration")
        self.assertIsNone(setting(self.server, "css"))

    def test_the_newer_wins(self):
        put(self.server, {"css": "ours", "header": "ours", "footer": "ours"}, 100)
        self.send(*(config("/config", f"{mtime} '{name}' value 'theirs'")
                    for name, mtime in [("css", 99), ("header", 100), ("footer", 1000)]))
        self.assertEqual([setting(self.server, name) for name in ["css", "header", "footer"]],
                         ["ours", "ours", "theirs"])

    def test_a_record_is_data(self):
        before = rows(self.server, "SELECT * FROM config")
        reply = self.send(config("/config", f"{LATE} 'header' value (SELECT max(pw) FROM user)"),
                          config("/config", f"{LATE} 'editor' value 'ed'"),
                          config("/blob", f"{LATE} 'a' content 'b'"),
                          config("/config", f"{LATE} 'css' value '''); --' name 'editor'"))
        self.assertIn(b"could\\snot\\sbe\\sread", reply.plain)
        self.assertEqual(rows(self.server, "SELECT * FROM config") - before, {("css", "'); --", LATE)})

    def test_a_repository_without_the_newest_columns(self):
        rows(self.server, "ALTER TABLE reportfmt DROP COLUMN jx")
        self.send(config("/reportfmt", "5 'Mine' sqlcode 'SELECT 1' jx '{}'"))
        self.assertIn(b"5 'Mine' owner NULL cols NULL sqlcode 'SELECT 1'",
                      [card.payload for card in self.send("reqconfig /ticket").of("config")])


if __name__ == "__main__":
    unittest.main()
