"""Syncs among repositories that lack, shun or cannot read some artifacts: each is whole, or says so."""

import contextlib
import sqlite3
import threading
import unittest

from rig.cards import sha3
from rig.fossil import FossilCase, add_files, hashes, noises, rows, url
from rig.tools import ibid


def add_phantoms(repository, count):
    """That nobody has."""
    rows(repository, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) "
         "INSERT INTO blob(size, uuid) SELECT -1, printf('%064x', i) FROM n", count)
    rows(repository, "INSERT OR IGNORE INTO phantom SELECT rid FROM blob WHERE size < 0")


class Gaps(FossilCase):
    def two_versions(self):
        """A repository where a file has been edited, and a blank one that shuns its first version."""
        author, shunner = self.blank("author"), self.blank("shunner")
        work = self.checkout(author)
        (work.folder / "log").write_text(noises(1, 2000)[0].hex())
        work.commit()
        first = sha3((work.folder / "log").read_bytes())
        work.commit()
        rows(shunner, "INSERT INTO shun(uuid) VALUES(?)", first)
        return author, shunner, first

    def assert_fails(self, *arguments, naming):
        result = ibid("fossil", *arguments)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(naming, result.stderr)

    def test_a_version_is_pushed_to_a_node_that_shuns_the_one_before(self):
        author, shunner, first = self.two_versions()
        self.ibid_fossil("push", author, url(self.hub(shunner).fossil))
        self.assertEqual(hashes(shunner), hashes(author) - {first})

    def test_a_version_is_pulled_by_one_that_shuns_the_one_before(self):
        author, shunner, first = self.two_versions()
        self.ibid_fossil("pull", shunner, url(self.hub(author).fossil))
        self.assertEqual(hashes(shunner), hashes(author) - {first})

    def test_a_pull_fails_if_stock_has_only_a_delta_on_what_is_shunned(self):
        author, shunner, first = self.two_versions()
        address = self.stock_server(author)
        self.assert_fails("pull", shunner, url(address), naming=f"{first}, which is shunned")

    def test_a_push_gets_past_the_phantoms_that_fill_the_replies_of_stock(self):
        for command in "push", "sync":
            served, author = self.blank(f"served-{command}"), self.blank(command)
            add_phantoms(served, 1200)
            add_files(author, noises(150, 20))
            self.ibid_fossil(command, author, url(self.stock_server(served)))
            self.assertLessEqual(hashes(author), hashes(served))

    def test_an_artifact_that_cannot_be_read_fails_the_sync_but_holds_up_no_other(self):
        damaged, puller, served = self.blank("damaged"), self.blank("puller"), self.blank("served")
        lost = min(add_files(damaged, noises(5, 20)))
        rows(damaged, "UPDATE blob SET content = substr(content, 1, 10) WHERE uuid = ?", lost)
        rows(damaged, "INSERT INTO unsent SELECT rid FROM blob WHERE uuid = ?", lost)
        self.assert_fails("push", damaged, url(self.hub(served).fossil), naming=lost)
        self.assert_fails("pull", puller, url(self.hub(damaged, "other").fossil), naming=lost)
        self.assertEqual(hashes(served), hashes(damaged) - {lost})
        self.assertEqual(hashes(puller), hashes(damaged) - {lost})

    def test_a_private_phantom_is_fetched_once_a_cluster_names_it(self):
        served, puller = self.blank("served"), self.blank()
        published = min(add_files(served, noises(120, 20)))
        rows(puller, "INSERT INTO blob(rid, size, uuid) VALUES(900, -1, ?)", published)
        for table in "phantom", "private":
            rows(puller, f"INSERT INTO {table} VALUES(900)")
        self.ibid_fossil("pull", puller, url(self.hub(served).fossil))
        self.assertEqual(hashes(puller), hashes(served))

    def test_a_pull_drops_statistics_that_were_taken_of_an_empty_repository(self):
        puller = self.blank()
        rows(puller, "ANALYZE")
        self.ibid_fossil("pull", puller, url(self.hub(self.history()).fossil))
        self.assertFalse(rows(puller, "SELECT * FROM sqlite_stat1 WHERE tbl = 'tagxref'"))


class BesideAWriter(FossilCase):
    def test_only_a_request_that_writes_waits_for_the_lock(self):
        served, ours = self.blank("served"), self.blank()
        address = url(self.hub(served).fossil)
        self.ibid_fossil("sync", ours, address)
        theirs = add_files(served, noises(3, 20))
        with contextlib.closing(sqlite3.connect(served, check_same_thread=False)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            self.ibid_fossil("sync", ours, address)
            self.assertLessEqual(theirs, hashes(ours))

            add_files(ours, [b"new"])
            release = threading.Timer(0.5, writer.rollback)
            release.start()
            self.ibid_fossil("sync", ours, address)
            release.join()
        self.assertEqual(hashes(served), hashes(ours))


if __name__ == "__main__":
    unittest.main()
