"""In whatever order and batches artifacts come, ibid derives from them what `fossil rebuild` does."""

import random
import shutil
import unittest
import urllib.request

from rig import BUILD, run
from rig.artifacts import Artifacts, body, date
from rig.fossil import HASH_OF, FossilCase, add_user, column, fossil, rows, structural, url

NAME_OF = "(SELECT name FROM filename WHERE fnid = mlink.{})".format
TAG_OF = "(SELECT tagname FROM tag WHERE tagid = {})".format
MS = "round({} * 86400000)".format
TABLES = [
    f"SELECT type, {MS('mtime')}, {HASH_OF('objid')}, {TAG_OF('event.tagid')}, bgcolor, euser, user,"
    f"  ecomment, comment, brief, {MS('omtime')} FROM event",
    f"SELECT {HASH_OF('pid')}, {HASH_OF('cid')}, isprim, {MS('mtime')}, {HASH_OF('baseid')} FROM plink",
    f"SELECT {HASH_OF('mid')}, {HASH_OF('fid')}, {HASH_OF('pmid')}, coalesce({HASH_OF('pid')}, pid),"
    f"  {NAME_OF('fnid')}, {NAME_OF('pfnid')}, mperm, isaux, count(*) FROM mlink"
    "  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8",
    f"SELECT {HASH_OF('tagxref.rid')}, tagname, tagtype, {HASH_OF('srcid')}, {HASH_OF('origid')}, value,"
    "  iif(tagname = 'cluster', 0, mtime) FROM tagxref JOIN tag USING (tagid)",
    f"SELECT {HASH_OF('leaf.rid')} FROM leaf",
    f"SELECT {HASH_OF('orphan.rid')}, {HASH_OF('baseline')} FROM orphan",
    f"SELECT {HASH_OF('parentid')}, {HASH_OF('childid')}, isExclude FROM cherrypick",
    # The date of an amended comment's links depends on order in Fossil.
    f"SELECT target, srctype, iif(srctype = 2, {TAG_OF('srcid')}, {HASH_OF('srcid')}),"
    f"  iif(srctype, {MS('mtime')}, 0) FROM backlink",
    f"SELECT {HASH_OF('attachid')}, isLatest, {MS('mtime')}, src, target, filename, comment, user"
    "  FROM attachment",
    f"SELECT {HASH_OF('phantom.rid')} FROM phantom",
    f"SELECT {HASH_OF('unclustered.rid')} FROM unclustered",
    "SELECT name, type FROM sqlite_schema WHERE tbl_name IN ('ticket', 'ticketchng', 'forumpost')",
]
FORUM = (f"SELECT {HASH_OF('fpid')}, {HASH_OF('froot')}, {HASH_OF('fprev')}, {HASH_OF('firt')},"
         f"  {MS('fmtime')} FROM forumpost")

OWN_TICKETS = """
CREATE TABLE ticket(tkt_id INTEGER PRIMARY KEY, tkt_uuid TEXT UNIQUE, tkt_mtime DATE, -- no tkt_ctime
  status TEXT, title TEXT, due INTEGER DEFAULT 7, comment TEXT, "baseline for comment" INTEGER);
CREATE TABLE ticketchng(tkt_id INTEGER, tkt_mtime DATE, status TEXT, icomment TEXT);
CREATE INDEX ticket_due ON ticket(due);
CREATE VIEW ticket_open AS SELECT * FROM ticket WHERE status = 'Open';
CREATE TABLE fx_notes(note); INSERT INTO fx_notes VALUES(1);
"""


def tickets(repository):
    """With the ticket's name in place of its row id."""
    names = dict(rows(repository, "SELECT tkt_id, tkt_uuid FROM ticket"))
    return {(names[key], *rest) for table in ("ticket", "ticketchng")
            for key, *rest in rows(repository, f"SELECT * FROM {table}")}


class Crosslink(FossilCase):
    def try_feed(self, repository, artifacts, batches, *ticket_table, private=()):
        for name in {name for batch in batches for name in batch}:
            (self.folder / name).write_bytes(artifacts[name])
        lines = [" ".join(f"{'!' * (name in private)}{self.folder / name}" for name in batch)
                 for batch in batches]
        return run(BUILD / "tests/fossil-feed", repository, *ticket_table, input="\n".join(lines) + "\n")

    def feed(self, *arguments, **options):
        result = self.try_feed(*arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)

    def assert_as_rebuilt(self, repository):
        rebuilt = shutil.copy(repository, self.path("rebuilt"))
        fossil("rebuild", rebuilt)
        has_forum = rows(rebuilt, "SELECT 1 FROM sqlite_schema WHERE name = 'forumpost'")
        for query in TABLES + [FORUM] * len(has_forum):
            self.assertEqual(rows(repository, query), rows(rebuilt, query), query)
        self.assertEqual(tickets(repository), tickets(rebuilt))

    def assert_any_order_does(self, artifacts, *ticket_table):
        """Returns the last of the repositories."""
        names = list(artifacts)
        mixed = artifacts.random.sample(names, len(names))
        for number, (order, size) in enumerate([(names, 1), (names[::-1], 1), (names[::-1], len(names)),
                                                (mixed, 1), (mixed[::-1], 17)]):
            repository = self.path(f"fed-{names[-1]}-{number}")
            batches = [order[at:at + size] for at in range(0, len(order), size)]
            self.feed(repository, artifacts, batches, *ticket_table)
            self.assert_as_rebuilt(repository)
        return repository

    def test_check_ins_and_their_tags(self):
        for seed in range(2):
            artifacts = Artifacts(seed)
            artifacts.amend(artifacts.checkins(60))
            artifacts.cluster()
            repository = self.assert_any_order_does(artifacts)
            self.assertEqual(column(repository, "SELECT count(*) FROM event WHERE type = 'ci'"), {60})

    def test_wiki_technotes_tickets_and_forum(self):
        artifacts = Artifacts()
        for add in (artifacts.root, artifacts.wiki, artifacts.technotes, artifacts.tickets, artifacts.forum):
            add()
        repository = self.assert_any_order_does(artifacts)
        self.assertEqual(column(repository, "SELECT type FROM event"), {"ci", "w", "e", "t", "f"})

    def test_a_history_with_holes_and_then_without(self):
        artifacts = Artifacts(5)
        checkins = artifacts.checkins(60)
        late = artifacts.random.sample(checkins[1:], 15)
        repository = self.path("holed")
        self.feed(repository, artifacts, [[name] for name in artifacts if name not in late])
        self.assertTrue(rows(repository, "SELECT * FROM orphan"))
        self.assert_as_rebuilt(repository)
        self.feed(repository, artifacts, [[name] for name in late])
        self.assert_as_rebuilt(repository)

    def test_what_stock_fossil_has_partly_linked(self):
        artifacts = Artifacts(6)
        checkins = artifacts.checkins(40)
        artifacts.amend(checkins)
        artifacts.wiki(), artifacts.technotes(), artifacts.tickets(), artifacts.forum()
        names = [checkins[0], *artifacts.random.sample(list(artifacts), len(artifacts))]
        repository = self.path("shared")
        self.feed(repository, artifacts, [names[:len(names) // 2]])
        fossil("rebuild", repository)
        self.feed(repository, artifacts, [names[len(names) // 2:]])
        self.assert_as_rebuilt(repository)

    def test_a_history_that_stock_fossil_made(self):
        source, artifacts = self.history(), Artifacts()
        (self.folder / "parts").mkdir()
        fossil("deconstruct", "--prefixlength", 0, "-R", source, self.folder / "parts")
        artifacts.update((part.name, part.read_bytes()) for part in sorted((self.folder / "parts").iterdir()))
        self.feed(self.path("fed"), artifacts, [list(artifacts)])
        self.assert_as_rebuilt(self.path("fed"))

    def test_a_clone_whose_artifacts_come_as_deltas(self):
        artifacts = Artifacts(7)
        artifacts.amend(artifacts.checkins(80))
        artifacts.wiki(), artifacts.technotes(), artifacts.tickets(), artifacts.forum()
        source, clone = self.path("source"), self.path("clone")
        self.feed(source, artifacts, [list(artifacts)], OWN_TICKETS)
        fossil("rebuild", "--compress", source)
        self.ibid_fossil("clone", url(self.stock_server(source), login=None), clone)
        self.assertGreater(len(rows(clone, "SELECT rid FROM delta")), 40)
        self.assert_as_rebuilt(clone)

    def test_a_parent_that_seems_younger_is_shown_before_its_child(self):
        artifacts = Artifacts()
        last = artifacts.root()
        for when in [10, 10, 10, 9.5, 20, 17, 30, 30.01, 30, *[40] * 35]:
            last = artifacts.checkin(when, {"a": (artifacts.file(), "")}, [last])
        repository = self.assert_any_order_does(artifacts)
        self.assertGreater(len(rows(repository, "SELECT objid FROM event WHERE mtime < omtime")), 35)

    def test_a_parent_tag_replaces_the_parents(self):
        artifacts = Artifacts()
        line = [artifacts.root()]
        for when in (10, 20, 30, 40):
            line.append(artifacts.checkin(when, {f"f{when}": (artifacts.file(), "")}, line[-1:]))
        artifacts.control(50, f"+parent {line[3]} {line[1]}")
        artifacts.control(60, f"+parent {line[4]} nonsense")
        repository = self.path("adopted")
        self.feed(repository, artifacts, [[name] for name in artifacts])
        self.assert_as_rebuilt(repository)
        self.feed(self.path("reversed"), artifacts, [[name] for name in reversed(artifacts)])
        for query in TABLES:
            self.assertEqual(rows(self.path("reversed"), query), rows(repository, query), query)
        links = rows(repository, f"SELECT {HASH_OF('pid')}, {HASH_OF('cid')} FROM plink")
        self.assertEqual(links, {(line[0], line[1]), (line[1], line[2]), (line[1], line[3]), tuple(line[3:])})

    def test_damaged_artifacts_are_files_exactly_when_fossil_says_so(self):
        sound, artifacts, chance = Artifacts(), Artifacts(), random.Random(1)
        sound.checkins(8), sound.wiki(), sound.tickets(), sound.cluster()
        artifacts.root()
        texts = [content[:-35].decode() for content in sound.values() if content[1:2] == b" "]
        for _ in range(600):
            lines = chance.choice(texts).splitlines()
            at = chance.randrange(len(lines))
            line = lines[at]
            lines[at:at + 1] = chance.choice([
                [], [line, line], [line + " "], [line + " x"], [line[:-1]], [line[:1]],
                [line.rsplit(" ", 1)[0]], [line.replace(" ", "  ", 1)], [line.replace(" ", " ../", 1)],
                [line, chance.choice(lines)]])
            artifacts.put(structural(*lines))
        repository = self.path("damaged")
        self.feed(repository, artifacts, [list(artifacts)])
        rebuilt = shutil.copy(repository, self.path("rebuilt"))
        fossil("rebuild", rebuilt)
        accepted = "SELECT objid FROM event UNION SELECT rid FROM orphan UNION SELECT srcid FROM tagxref"
        self.assertEqual(column(repository, accepted), column(rebuilt, accepted))
        self.assertTrue(50 < len(column(repository, accepted)) < 400)

    def test_what_a_private_check_in_names_is_private_until_a_public_one_has_it(self):
        artifacts = Artifacts()
        root, secret, shared = artifacts.root(), artifacts.file(), artifacts.file()
        hidden = artifacts.checkin(10, {"a": (secret, ""), "b": (shared, "")}, [root])
        merge = artifacts.checkin(20, {"b": (shared, "")}, [root, hidden])
        repository, private = self.path("private"), f"SELECT {HASH_OF('private.rid')} FROM private"
        self.feed(repository, artifacts, [[root, hidden]], private=[hidden])
        self.assertEqual(column(repository, private), {hidden, secret, shared})
        self.feed(repository, artifacts, [[merge]])
        self.assertEqual(column(repository, private), {hidden, secret})

    def test_a_private_tag_hides_the_files_that_no_other_check_in_has(self):
        artifacts = Artifacts()
        root, secret, shared = artifacts.root(), artifacts.file(), artifacts.file()
        tree = {"a": (secret, ""), "b": (shared, "")}
        hidden = artifacts.checkin(10, tree, [root], ["+private *"])
        artifacts.checkin(20, {"b": (shared, "")}, [root])
        later = artifacts.checkin(30, {"c": (artifacts.file(), "")}, [root])
        artifacts.control(40, f"+private {later}")
        repository, private = self.path("tagged"), f"SELECT {HASH_OF('private.rid')} FROM private"
        self.feed(repository, artifacts, [list(artifacts)])
        found = column(repository, private)
        self.assertTrue({hidden, secret, later} < found and shared not in found)
        fossil("rebuild", repository)
        self.assertEqual(found, column(repository, private))

    def test_a_clone_of_a_history_from_which_artifacts_were_shunned(self):
        artifacts = Artifacts(8)
        checkins = artifacts.checkins(60)
        artifacts.amend(checkins)
        artifacts.wiki(), artifacts.technotes(), artifacts.tickets()
        shunned = set(artifacts.random.sample(list(artifacts), 40)) - {checkins[0]}
        post = artifacts.add(f"D {date(0)}", "H Tides", "U ada", body("When?"))
        spam = artifacts.add(f"D {date(1)}", f"G {post}", f"I {post}", "U eve", body("Buy"))
        artifacts.add(f"D {date(2)}", f"G {post}", f"I {spam}", "U bob", body("No"))
        artifacts.add(f"D {date(3)}", f"G {post}", f"I {post}", f"P {spam}", "U eve", body("Sell"))
        spam_thread = artifacts.add(f"D {date(4)}", "H Offer", "U eve", body("Buy"))
        reply = artifacts.add(f"D {date(5)}", f"G {spam_thread}", f"I {spam_thread}", "U bob", body("No"))
        artifacts.add(f"D {date(6)}", f"G {spam_thread}", f"I {reply}", "U ada", body("Quite"))
        page = artifacts.add(f"D {date(6)}", "L Spam", "U eve", body("Buy"))
        artifacts.add(f"D {date(7)}", "L Spam", f"P {page}", "U bob", body("No"))
        shunned |= {spam, spam_thread, page}
        artifacts.add(*(f"M {name}" for name in sorted(artifacts)))
        source, clone = self.path("source"), self.path("clone")
        self.feed(source, artifacts, [[name for name in artifacts if name not in shunned]])
        for name in shunned:
            rows(source, "INSERT INTO shun VALUES(?, 1, '')", name)
        fossil("rebuild", source)
        self.ibid_fossil("clone", url(self.stock_server(source), login=None), clone)
        self.assertEqual(column(clone, "SELECT uuid FROM shun"), shunned)
        self.assert_as_rebuilt(clone)

    def test_the_timeline_shows_as_many_digits_as_the_repository_asks_for(self):
        artifacts = Artifacts()
        root = artifacts.root()
        artifacts.control(10, f"*branch {root} a\\rb\\tc"), artifacts.technotes(), artifacts.tickets()
        for digits in (1, 12, 50, 99, "many"):
            repository = self.path(f"digits-{digits}")
            self.feed(repository, artifacts, [[root]])
            rows(repository, "INSERT INTO config VALUES('hash-digits', ?, 0)", digits)
            self.feed(repository, artifacts, [list(artifacts)])
            self.assert_as_rebuilt(repository)

    def test_fossils_indexed_search_finds_what_came_later(self):
        artifacts, repository = Artifacts(), self.path("searched")
        root, ticket = artifacts.root(), "3" * 40
        page = artifacts.add(f"D {date(1)}", "L Fish", "U ada", body("herring"))
        note = artifacts.add("C Catch", f"D {date(1)}", f"E {date(1)} {'4' * 40}", "U ada", body("herring"))
        artifacts.add(f"D {date(1)}", "J title herring", f"K {ticket}", "U ada")
        self.feed(repository, artifacts, [list(artifacts)])
        fossil("fts-config", "enable", "ctwef", "-R", repository)
        fossil("fts-config", "index", "on", "-R", repository)
        artifacts.add("C mackerel", f"D {date(10)}", f"P {root}", "U ada")
        artifacts.add(f"D {date(2)}", "L Fish", f"P {page}", "U ada", body("mackerel"))
        artifacts.add(f"D {date(2)}", "J title mackerel", f"K {ticket}", "U ada")
        artifacts.add("C Catch", f"D {date(2)}", f"E {date(2)} {'4' * 40}", f"P {note}", body("mackerel"))
        artifacts.add(f"D {date(2)}", "H Catch", "U ada", body("mackerel"))
        self.feed(repository, artifacts, [list(artifacts)])
        add_user(repository, "nobody", "jor2")
        address = self.stock_server(repository)
        for word, count in (("mackerel", 5), ("herring", 0)):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://{address}/search?s={word}") as reply:
                found = reply.read().decode()
            self.assertEqual(found.count("<span class='snippet'>"), count, found)
            self.assertEqual("No matches" in found, not count)

    def test_ticket_tables_may_name_the_repository(self):
        artifacts = Artifacts()
        artifacts.root(), artifacts.tickets()
        sql = OWN_TICKETS.replace("TABLE ", "TABLE repository.").replace("INDEX ", "INDEX repository.")
        self.feed(self.path("named"), artifacts, [list(artifacts)], sql)
        self.assert_as_rebuilt(self.path("named"))

    def test_the_title_column_may_be_named_in_another_case(self):
        artifacts, repository = Artifacts(), self.path("capital")
        self.feed(repository, artifacts, [[artifacts.root()]])
        rows(repository, "INSERT INTO config VALUES('ticket-title-expr', 'Title', 0)")
        artifacts.tickets()
        self.feed(repository, artifacts, [list(artifacts)])
        self.assert_as_rebuilt(repository)

    def test_a_projects_own_ticket_tables(self):
        artifacts = Artifacts()
        artifacts.root(), artifacts.tickets()
        repository = self.assert_any_order_does(artifacts, OWN_TICKETS)
        self.assertEqual(column(repository, "SELECT due FROM ticket"), {12})
        self.assertFalse({"fx_notes", "ticket_open"} & column(repository, "SELECT name FROM sqlite_schema"))

    def test_ticket_tables_that_do_more_than_declare_are_refused(self):
        for sql in ["UPDATE user SET cap = 's'", f"ATTACH '{self.path('other')}' AS other",
                    "PRAGMA writable_schema = 1", "CREATE TABLE ticket2 AS SELECT 1", "nonsense",
                    "CREATE TRIGGER ticket_t AFTER INSERT ON ticket BEGIN DELETE FROM blob; END"]:
            result = self.try_feed(self.path("refused"), {}, [], OWN_TICKETS + sql)
            self.assertIn("ticket-table setting cannot be used", result.stderr, sql)
            self.assertEqual(list(self.folder.glob("*.fossil*")), [])


if __name__ == "__main__":
    unittest.main()
