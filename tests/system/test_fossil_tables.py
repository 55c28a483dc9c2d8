"""Extension tables: the command, sync between ibid ends, and what stock fossil makes of them."""

import json
import time
import unittest

from rig.cards import CardClient, CardServer, sha1
from rig.fossil import LOGIN, FossilCase, add_user, assert_sound, fossil, hashes, project_code, rows, url
from rig.tools import ibid

BUOYS = ["buoys", "id:integer:key", "name:text"]
ANNOUNCE = "pragma xtables 1"
TABLE_CARDS = ["schema", "xigot", "xgimme", "xrow", "xdelete"]


def schema_card(name="buoys", conflict="mtime-wins", columns=("id", "name"), version=None, digest=None):
    text = json.dumps({"columns": [{"name": column, "type": "integer" if column == "id" else "text",
                                    "pk": column == "id"} for column in columns], "conflict": conflict})
    return f"schema {name} {version or len(columns)} {digest or sha1(text)} 1 {len(text)}\n{text}"


def row_card(cells, mtime=1000, kind="xrow", key=None):
    text = cells if isinstance(cells, str) else json.dumps(cells)
    return f"{kind} buoys {sha1(key or 'id=' + str(cells['id']))} {mtime} {len(text)}\n{text}"


def refusals(cards):
    return [card.words[2].replace("\\s", " ") for card in cards.of("pragma")
            if card.words[0].endswith("-refused")]


class TableCase(FossilCase):
    def table(self, *words):
        return self.ibid_fossil("table", *words).stdout

    def listed(self, repository, name="buoys"):
        return json.loads(self.table("list", repository, name, "--json"))

    def assert_fails(self, words, cause, status=1):
        result = ibid("fossil", *words)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(cause, result.stderr)

    def serve(self, name="hub"):
        """Of those who log in there, only ada is an administrator."""
        repository = self.blank(name)
        for user in "bob", "eve":
            add_user(repository, user, "gi")
        return repository, self.hub(repository, name).fossil

    def sync(self, repository, address, user="bob", how="sync"):
        self.ibid_fossil(how, repository, url(address, f"{user}:pw"))


class Command(TableCase):
    def test_every_type_is_written_listed_and_readable_by_sql(self):
        mine = self.blank()
        self.table("create", mine, *BUOYS, "depth:real", "order:blob")
        self.table("put", mine, "buoys", "id=9223372036854775807", "name=é\t'); DROP TABLE blob;--\x1b",
                   "depth=0.1", "order=00FF")
        self.table("put", mine, "buoys", "id=-2", "name=", "order=")
        self.assertEqual(self.table("list", mine, "buoys").splitlines(), [
            "id\tname\tdepth\torder", "-2\t\t\\N\t",
            "9223372036854775807\té\\t'); DROP TABLE blob;--\\x1b\t0.1\t00ff"])
        self.assertEqual(self.listed(mine)[1], {"id": 2**63 - 1, "name": "é\t'); DROP TABLE blob;--\x1b",
                                                "depth": 0.1, "order": "AP8="})
        self.assertEqual(rows(mine, 'SELECT depth, "order" FROM fx_buoys'), {(0.1, b"\0\xff"), (None, b"")})
        self.assertEqual(self.table("list", mine),
                         "buoys id:integer:key name:text depth:real order:blob --conflict mtime-wins\n")

    def test_put_changes_only_what_it_names(self):
        mine = self.blank()
        self.table("create", mine, *BUOYS)
        self.table("put", mine, "buoys", "id=7", "name=a=b")
        self.table("create", mine, *BUOYS, "depth:real")
        self.table("put", mine, "buoys", "id=7", "depth=3")
        self.assertEqual(self.listed(mine), [{"id": 7, "name": "a=b", "depth": 3}])
        self.table("put", mine, "buoys", "id=7", "--null", "name")
        self.assertEqual(self.listed(mine), [{"id": 7, "name": None, "depth": 3}])
        self.table("delete", mine, "buoys", "id=7")
        self.assertEqual(self.listed(mine), [])
        self.table("put", mine, "buoys", "id=7")
        self.assertEqual(self.listed(mine), [{"id": 7, "name": None, "depth": None}])

    def test_mistakes_are_named_and_change_nothing(self):
        mine = self.blank()
        rows(mine, "CREATE TABLE fx_Theirs(x)")
        self.table("create", mine, *BUOYS, "--conflict=self-write")
        self.table("put", mine, "buoys", "id=7", "name=a", "--user", "bob")
        before = self.table("list", mine), self.listed(mine)
        for line, cause, status in [
                ("create ibid_rows_1 id:text:key", "reserved", 1), ("create a;b id:text:key", "a-z", 1),
                ("create theirs id:text:key", "did not make", 1), ("create t id:text", "needs a key", 1),
                ("create t id:date:key", "date", 1), ("create t mtime:text:key", "reserved", 1),
                ("create buoys id:integer:key", "name cannot be dropped", 1),
                ("create buoys id:integer:key name:blob", "from text to blob", 1),
                ("create buoys id:integer:key name:text n:text:key", "key cannot change", 1),
                ("create buoys id:integer:key name:text --conflict mtime-wins", "strategy cannot change", 1),
                ("put boats id=1", "no such table", 1), ("put buoys id=7", "--user", 1),
                ("put buoys id=7x --user bob", "integer", 1), ("put buoys name=b --user bob", "id needs", 1),
                ("put buoys id=7 size=1 --user bob", "no column size", 1),
                ("put buoys id=8 --user \x1b", "control characters", 1),
                ("put buoys id=7 --user eve", "belongs to bob", 1),
                ("delete buoys id=7 --user eve", "belongs to bob", 1),
                ("delete buoys id=8 --user bob", "no such row", 1),
                ("delete buoys id=7 name=z --user bob", "only the key", 1),
                ("put buoys id", "COLUMN=VALUE", 2), ("put buoys", "usage", 2),
                ("list buoys --user bob", "no option", 2), ("drop buoys", "create, put", 2)]:
            with self.subTest(line):
                verb, *rest = line.split()
                self.assert_fails(["table", verb, mine, *rest], cause, status)
        self.assertEqual((self.table("list", mine), self.listed(mine)), before)


class Sync(TableCase):
    def test_rows_travel_by_push_clone_and_pull_and_survive_a_rebuild(self):
        (hub, address), mine, copy = self.serve(), self.blank(), self.path("copy")
        self.table("create", mine, *BUOYS)
        for number in 1, 2:
            self.table("put", mine, "buoys", f"id={number}", "name=a")
        self.sync(mine, address, how="push")
        self.ibid_fossil("clone", url(address, None), copy)
        self.assertEqual(self.listed(copy), [{"id": 1, "name": "a"}, {"id": 2, "name": "a"}])
        fossil("rebuild", copy)
        self.table("delete", hub, "buoys", "id=1")
        self.table("put", copy, "buoys", "id=3")
        self.sync(copy, address, how="pull")
        self.assertEqual([row["id"] for row in self.listed(copy)], [2, 3])
        self.assertEqual([row["id"] for row in self.listed(hub)], [2])
        self.sync(mine, address, how="push")
        self.assertEqual([row["id"] for row in self.listed(mine)], [1, 2])
        self.assertEqual([row["id"] for row in self.listed(hub)], [2])
        assert_sound(copy)

    def test_schemas_that_clash_stop_only_their_table(self):
        (hub, address), mine = self.serve(), self.blank()
        self.table("create", hub, "buoys", "id:integer:key", "name:blob")
        self.table("put", hub, "buoys", "id=1")
        for name in "buoys", "tides":
            self.table("create", mine, name, *BUOYS[1:])
            self.table("put", mine, name, "id=2")
        for how in "sync", "push", "pull":
            self.assert_fails([how, mine, url(address)], "column name cannot change")
        self.assertEqual(self.listed(hub), [{"id": 1, "name": None}])
        self.assertEqual(self.listed(mine), [{"id": 2, "name": None}])
        self.assertEqual(self.listed(hub, "tides"), [{"id": 2, "name": None}])

    def test_only_the_login_that_owns_a_row_changes_it(self):
        for conflict in "self-write", "owner-write":
            with self.subTest(conflict):
                (hub, address), mine = self.serve(conflict), self.blank()
                self.table("create", mine, *BUOYS, "--conflict", conflict)
                for number in 1, 2:
                    self.table("put", mine, "buoys", f"id={number}", "name=old", "--user", "bob")
                self.sync(mine, address)
                self.table("put", mine, "buoys", "id=1", "name=new", "--user", "bob")
                self.table("delete", mine, "buoys", "id=2", "--user", "bob")
                self.table("put", mine, "buoys", "id=3", "--user", "eve")
                self.table("put", mine, "buoys", "id=4", "--user", "bob")
                self.assert_fails(["sync", mine, url(address, "eve:pw")],
                                  "row id=1: it belongs to bob, and the login is eve")
                given = {(4, None, "bob")} if conflict == "owner-write" else set()
                self.assertEqual(rows(hub, "SELECT id, name, _owner FROM fx_buoys"),
                                 {(1, "old", "bob"), (2, "old", "bob"), (3, None, "eve")} | given)
                self.sync(mine, address)
                self.assertEqual(self.listed(hub), self.listed(mine))

    def test_a_claim_that_the_server_refuses_gives_way_once(self):
        hub, address = self.serve()
        self.table("create", hub, *BUOYS, "--conflict", "owner-write")
        for number, first, second in (1, "bob", "eve"), (2, "eve", "bob"):
            mine = self.blank(second)
            self.sync(mine, address, second)
            self.table("put", hub, "buoys", f"id={number}", "--user", first)
            self.table("put", mine, "buoys", f"id={number}", "--user", second)
            self.assert_fails(["sync", mine, url(address, f"{second}:pw")], f"belongs to {first}")
            self.sync(mine, address, second)
            self.assertEqual(self.listed(mine)[-1], {"id": number, "name": None, "_owner": first})

    def test_owners_are_kept_between_hubs(self):
        (east, east_address), (west, west_address) = self.serve("east"), self.serve("west")
        for hub, user, number in (east, "bob", 1), (west, "eve", 2):
            self.table("create", hub, *BUOYS, "--conflict", "self-write")
            self.table("put", hub, "buoys", f"id={number}", "--user", user)
            self.table("put", hub, "buoys", "id=3", "--user", user)
        self.sync(east, west_address, how="pull")
        self.sync(west, east_address, how="pull")
        self.table("put", east, "buoys", "id=1", "name=relayed", "--user", "bob")
        self.sync(east, west_address, "ada", "push")
        for hub in east, west:
            self.assertEqual(rows(hub, "SELECT id, name, _owner FROM fx_buoys"),
                             {(1, "relayed", "bob"), (2, None, "eve"), (3, None, "bob")})


class Cards(TableCase):
    def test_the_server_checks_rights_and_every_claim(self):
        hub, address = self.serve()
        bob, nobody = CardClient(address, project_code(hub), "bob:pw"), CardClient(address, project_code(hub))
        self.assertEqual(refusals(nobody.send(nobody.pull, ANNOUNCE, schema_card())),
                         ["not authorized to write"])
        self.assertIn("pragma xtables", bob.send(bob.push, schema_card()).error)
        for card, cause in [(schema_card(version=3), "version"), (schema_card(digest=sha1("")), "hash"),
                            (schema_card("a'b"), "a-z"), (schema_card(columns=["id", 'a"']), "a-z"),
                            (schema_card(columns=["id", *(f"c{n}" for n in range(100))]), "at most 100")]:
            self.assertIn(cause, *refusals(bob.send(bob.push, ANNOUNCE, card)))
        self.assertEqual(self.table("list", hub), "")

        bad = {"hash": row_card({"id": 1}, key="id=2"), "type": row_card({"id": 1, "name": 5}),
               "no column": row_card({"id": 1, "size": 5}), "malformed": row_card("[" * 5000, key="id=1"),
               "at most": row_card({"id": 1, "name": "x" * 2**18}), "ahead": row_card({"id": 1}, 2**63 - 1)}
        said = refusals(bob.send(bob.push, ANNOUNCE, schema_card(), *bad.values(),
                                 row_card({"id": 7, "name": "a"})))
        for cause, refusal in zip(bad, said, strict=True):
            self.assertIn(cause, refusal)
        bob.send(bob.push, ANNOUNCE, schema_card(columns=["id"]))
        nobody.send(nobody.pull, ANNOUNCE, row_card({"id": 7}, 2000, "xdelete"))
        self.assertEqual(self.listed(hub), [{"id": 7, "name": "a"}])

        question = ANNOUNCE, f"xgimme buoys {sha1('id=7')}"
        self.assertEqual(len(nobody.send(*question).of("xrow")), 1)
        add_user(hub, "nobody", "")
        self.assertEqual(nobody.send(*question).error, "not authorized to read")
        self.assertNotIn(b"buoys", nobody.send(f"{ANNOUNCE} -").plain)

    def test_the_client_checks_what_it_pulls(self):
        def script(heard):
            if b"xtable-rows" not in heard.plain:
                return [ANNOUNCE, f"pragma xtable-hash buoys {'1' * 32} {'2' * 32}"]
            return [schema_card(), "pragma xtable-done", row_card({"id": 1}, key="id=2"), row_card({"id": 3}),
                    "pragma xtable-done"]

        mine, server = self.blank(), self.closed_later(CardServer(script))
        self.assert_fails(["pull", mine, server.url], "key does not match its hash")
        self.assertEqual(self.listed(mine), [{"id": 3, "name": None}])

    def test_stock_peers_see_no_table_card(self):
        hub, address = self.serve()
        self.table("create", hub, *BUOYS)
        self.table("put", hub, "buoys", "id=7")
        nobody = CardClient(address, project_code(hub))
        self.assertNotIn(b"buoys", nobody.send(nobody.pull).plain)
        stock = self.path("stock")
        said = fossil("clone", "--save-http-password", url(address), stock)
        self.checkout(stock).commit()
        said += fossil("sync", "-R", stock)
        self.assertNotIn("error", said.lower())
        self.assertEqual(hashes(hub), hashes(stock))

        self.checkout(hub).commit()
        add_user(stock, "ada", "s")
        self.sync(hub, self.stock_server(stock), "ada")
        self.assertEqual(hashes(hub), hashes(stock))
        self.assertEqual(rows(stock, "SELECT name FROM sqlite_schema WHERE name = 'fx_buoys'"), set())

        silent = self.closed_later(CardServer(lambda heard: ["# nothing"]))
        self.ibid_fossil("sync", hub, silent.url)
        self.assertEqual({len(heard.of(*TABLE_CARDS)) for heard in silent.heard}, {0})


class Limits(TableCase):
    def setUp(self):
        super().setUp()
        self.served, self.hub_address = self.serve()
        self.ada = CardClient(self.hub_address, project_code(self.served), LOGIN)

    def refusals_of(self, *cards):
        answer = self.ada.send(self.ada.push, ANNOUNCE, *cards)
        self.assertEqual(answer.error, "")
        return refusals(answer)

    def test_256_tables(self):
        schemas, mine = [schema_card(f"t{number}") for number in range(257)], self.blank()
        self.assertIn("at most 256 schemas", self.ada.send(self.ada.push, ANNOUNCE, *schemas).error)
        self.assertEqual(self.refusals_of(*schemas[:256]), [])
        self.assertIn("at most 256 tables", *self.refusals_of(schemas[256]))
        self.sync(mine, self.hub_address)
        self.assertEqual(len(self.table("list", mine).splitlines()), 256)
        self.assert_fails(["table", "create", mine, *BUOYS], "at most 256 tables")

    def test_100_columns_and_names_of_64_letters(self):
        mine, name, columns = self.blank(), "t" * 64, [f"c{number:063}" for number in range(100)]
        typed = [f"{column}:text" for column in columns]
        for words, cause in [([name, "id:integer:key", *typed], "at most 100"),
                             ([name + "t", "id:integer:key"], "64"),
                             ([name, "c" * 65 + ":integer:key"], "64")]:
            self.assert_fails(["table", "create", mine, *words], cause)
        self.table("create", mine, name, "id:integer:key", *typed[:99])
        self.table("put", mine, name, "id=1", *(f"{column}=x" for column in columns[:99]))
        self.sync(mine, self.hub_address)
        self.assertEqual(self.listed(self.served, name), [{"id": 1, **dict.fromkeys(columns[:99], "x")}])

    def test_columns_added_apart_may_not_come_to_more_than_100(self):
        mine = self.blank()
        for repository, prefix in (mine, "a"), (self.served, "b"):
            columns = [f"{prefix}{number}:text" for number in range(50)]
            self.table("create", repository, "buoys", "id:integer:key", *columns)
        self.assert_fails(["sync", mine, url(self.hub_address)], "at most 100")

    def test_a_rows_size_owner_and_time(self):
        def row(number, size=0, owner="bob", mtime=1000):
            cells = {"id": number, "name": "", "_owner": owner}
            return row_card({**cells, "name": "x" * (size - len(json.dumps(cells)))}, mtime)

        century, day = int(1000 * (time.time() + 36525 * 86400)), 86400_000
        self.assertEqual(self.refusals_of(schema_card(conflict="owner-write"), row(1, size=2**18),
                                          row(2, owner="o" * 128), row(3, mtime=century - 30 * day)), [])
        said = self.refusals_of(row(4, size=2**18 + 1), row(5, owner="o" * 129),
                                row(6, mtime=century + 30 * day))
        for cause, refusal in zip(["at most 262144", "at most 128", "100 years"], said, strict=True):
            self.assertIn(cause, refusal)
        self.ibid_fossil("clone", url(self.hub_address), self.path("copy"))
        self.assertEqual([each["id"] for each in self.listed(self.path("copy"))], [1, 2, 3])


if __name__ == "__main__":
    unittest.main()
