"""What is not a plain file: directories with their modes, symbolic links, and SQLite databases in use."""

import contextlib
import os
import shutil
import sqlite3
import sys
import threading
import unittest

from rig.files import BOUND_BY_MODES, FilesCase, contents, mode_of, noise, old_versions, write
from rig.tools import IBID, run, wait_until


class Kinds(FilesCase):
    def send(self, files, *flags):
        self.publish(files, *flags)
        self.pull(*(flag for flag in flags if flag == "--deletes"))


class Directories(Kinds):
    def setUp(self):
        super().setUp()
        self.plan_files()
        for node in self.shore, self.ship:
            node.start(command=(*BOUND_BY_MODES, IBID))
        self.await_link()

    def assert_modes_arrive(self, modes):
        for name, mode in modes.items():
            (self.source / name).chmod(mode)
        self.send({})
        self.assertEqual({name: mode_of(self.copy / name) for name in modes}, modes)

    def test_modes_arrive_and_so_do_changes_of_them(self):
        write(self.source, {"keys/deep/a": b"1"})
        (self.source / "empty").mkdir()
        self.assert_modes_arrive({".": 0o750, "keys": 0o700, "keys/deep": 0o775, "empty": 0o1777})
        self.assert_modes_arrive({".": 0o755, "keys": 0o751, "keys/deep": 0o700, "empty": 0o750})
        self.assert_in_step()

    def test_a_directory_that_is_read_only_can_still_be_filled_and_deleted(self):
        for content in b"1", b"2":
            write(self.source, {"fixed/a": content, "b": b"3", "c": b"4"})
            self.assert_modes_arrive({"fixed": 0o555})
            self.assert_in_step()
        (self.source / "fixed").chmod(0o755)
        shutil.rmtree(self.source / "fixed")
        self.send({}, "--deletes")
        self.assertFalse((self.copy / "fixed").exists())

    def test_what_the_receiver_chose_is_never_opened_up_or_closed_to_other_uses(self):
        write(self.copy, {"not the folder's": b"1", "closed/a": b"2", "open/a": b"2"})
        write(self.source, {"closed/a": b"2", "open/a": b"2", "later/a": b"2"})
        for path in self.source, self.source / "open", self.copy / "closed":
            path.chmod(0o700)
        top = mode_of(self.copy)
        self.send({})
        (self.copy / "later").chmod(0o710)
        self.send({"later/b": b"3"})
        self.assertEqual([mode_of(self.copy / name) for name in (".", "closed", "open", "later")],
                         [top, 0o700, 0o700, 0o710])


class Links(Kinds):
    def setUp(self):
        super().setUp()
        self.files_pair()
        self.outside = self.folder / "outside"
        write(self.outside, {"deep/a": b"1"})

    def test_one_that_stays_in_the_folder_arrives_as_a_link(self):
        write(self.source, {"runs/1/a": b"1", "runs/2/a": b"2"})
        for name, target, spelled in (("latest", "runs/1", "runs/1"), ("latest", "runs/2/a", "runs/2/a"),
                                      ("runs/1/next", self.source / "runs/2", "../2"),
                                      ("runs/top", "..", "../.")):
            (self.source / name).unlink(missing_ok=True)
            (self.source / name).symlink_to(target)
            self.send({})
            self.assertEqual(os.readlink(self.copy / name), spelled)
        self.assertIn("0 written", self.pull().stdout)

        for name in "latest", "runs/top":
            (self.source / name).unlink()
        self.send({"latest/b": b"3"}, "--deletes")
        self.assert_in_step()
        self.assertFalse((self.copy / "runs/top").is_symlink())

    def test_one_that_leads_out_fails_the_run_until_it_is_followed_or_ignored(self):
        (self.source / "usb").symlink_to(self.outside)
        (self.source / "one").symlink_to(self.outside / "deep/a")
        self.assertIn("2 left out", self.publish({"b": b"2"}, status=1).stderr)
        self.send({}, "--ignore", "usb", "--ignore", "one")
        self.assertEqual(contents(self.copy), {"b": b"2"})

        self.send({}, "--follow-links")
        everything = {"b": b"2", "one": b"1", "usb/deep/a": b"1"}
        self.assertEqual(contents(self.copy), everything)

        shutil.rmtree(self.outside)
        problems = self.publish({}, "--follow-links", "--deletes", "--confirm-deletes", status=1).stderr
        self.assertIn("usb: it is a symbolic link that leads to nothing", problems)
        self.pull("--deletes")
        self.assertEqual(contents(self.copy), everything)

    def test_following_reaches_neither_the_keys_nor_round_in_a_circle(self):
        (self.source / "key").symlink_to(self.shore.state_dir / "files/account.key")
        (self.source / "usb").symlink_to(self.outside)
        (self.outside / "deep/back").symlink_to(self.outside)
        problems = self.publish({}, "--follow-links", status=1).stderr
        self.assertIn("key: it is a symbolic link into state_dir", problems)
        self.assertIn("usb/deep/back: it leads back", problems)
        self.pull()
        self.assertEqual(contents(self.copy), {"usb/deep/a": b"1"})


class Recordings(Kinds):
    def test_a_large_one_whose_header_counts_what_is_added_is_sent_while_it_grows(self):
        self.files_pair()
        write(self.source, {"sound": noise(6_000_000)})
        stop = threading.Event()

        def record():
            with (self.source / "sound").open("r+b", buffering=0) as file:
                while not stop.wait(0.001):
                    file.seek(0, os.SEEK_END)
                    file.write(b"sample")
                    os.pwrite(file.fileno(), file.tell().to_bytes(4, "little"), 0)

        recorder = threading.Thread(target=record)
        recorder.start()
        self.addCleanup(recorder.join)
        self.addCleanup(stop.set)
        wait_until(lambda: (self.source / "sound").stat().st_size > 6_000_006, "it grows")
        self.send({})
        stop.set()
        recorder.join()
        arrived = contents(self.copy)["sound"]
        self.assertGreater(len(arrived), 6_000_000)
        self.assertTrue(contents(self.source)["sound"][4:].startswith(arrived[4:]))


class Databases(Kinds):
    def open(self, *pragmas):
        """It has no patience, so a lock in its way is an error."""
        station = sqlite3.connect(self.source / "db", timeout=0, isolation_level=None,
                                  check_same_thread=False)
        self.closed_later(station).executescript(
            "".join(f"pragma {each};" for each in pragmas) + "create table if not exists r(note)")
        return station

    @staticmethod
    def add(station, count):
        station.execute("with recursive n(i) as (select 1 union all select i + 1 from n where i < ?) "
                        "insert into r select randomblob(500) from n", (count,))

    def rows_arrived(self):
        with contextlib.closing(sqlite3.connect(f"file:{self.copy}/db?immutable=1", uri=True)) as hub:
            self.assertEqual(hub.execute("pragma integrity_check").fetchall(), [("ok",)])
            return hub.execute("select count(*) from r").fetchone()[0]

    def rows_sent(self):
        self.send({})
        self.assertEqual(contents(self.copy).keys(), {"db"})
        return self.rows_arrived()

    def test_a_file_that_is_only_named_like_a_journal_travels(self):
        self.files_pair()
        self.send({"trip": b"", "trip-journal": b"day one", "disk": bytes(512), "disk-journal": b"day two"})
        self.assert_in_step()

    def test_what_is_committed_arrives_in_the_file_itself_and_nothing_else_does(self):
        self.files_pair()
        for pragmas in (["journal_mode=wal"], ["locking_mode=exclusive", "journal_mode=wal"],
                        ["journal_mode=delete"], ["journal_mode=persist"], ["journal_mode=truncate"]):
            with self.subTest(pragmas):
                station = self.open("cache_size=5", *pragmas)
                self.add(station, 10)
                station.execute("begin")
                station.execute("delete from r where rowid < 5")
                self.add(station, 500)
                names = set(os.listdir(self.source))
                self.assertEqual(self.rows_sent(), 10)
                self.assertEqual(set(os.listdir(self.source)), names)
                station.execute("commit")
                self.assertEqual(self.rows_sent(), 506)
                station.close()
                for name in os.listdir(self.source):
                    (self.source / name).unlink()
        self.assertEqual(list((self.shore.state_dir / "files").glob("*.snapshot*")), [])

    def test_one_at_rest_arrives_byte_for_byte(self):
        self.files_pair()
        station = self.open("journal_mode=wal")
        self.add(station, 10)
        station.close()
        self.send({"captain": noise(512), "captain-journal": b"an ordinary file"})
        self.assert_in_step()
        self.assertEqual(len(os.listdir(self.source)), 3)

    def test_a_transaction_that_cannot_be_undone_from_outside_is_not_sent(self):
        self.files_pair()
        station = self.open("cache_size=5", "journal_mode=memory")
        station.execute("begin")
        self.add(station, 500)
        self.assertIn("whose writer allowed no snapshot", self.publish({}, status=1).stderr)

    def test_each_snapshot_of_a_writer_that_never_rests_has_whole_transactions(self):
        self.files_pair()
        for mode in "wal", "delete":
            station, stop = self.open(f"journal_mode={mode}", "wal_autocheckpoint=50"), threading.Event()
            station.execute("pragma busy_timeout=5000")
            self.add(station, 700)

            def keep_writing():
                while not stop.wait(0.001):
                    self.add(station, 7)

            writer = self.shore.clients.submit(keep_writing)
            try:
                counts = [self.rows_sent() for _ in range(5)]
            finally:
                stop.set()
            writer.result()
            station.close()
            self.assertEqual([count % 7 for count in counts], [0] * 5)
            self.assertGreater(counts[-1], counts[0])

    def test_a_change_that_is_only_in_the_log_is_noticed(self):
        station = self.open("journal_mode=wal")
        self.follow()
        wait_until((self.copy / "db").exists, "it arrives")
        self.add(station, 3)
        wait_until(lambda: self.rows_arrived() == 3, "the rows arrive")
        self.await_activity(self.shore, "in step")

    def test_a_log_beside_the_copy_is_not_left_to_damage_the_next_snapshot(self):
        self.files_pair()
        station = self.open("journal_mode=wal")
        self.rows_sent()
        write(self.copy, {"db-wal": b"stale", "db-shm": b"stale"})
        self.add(station, 3)
        self.assertEqual(self.rows_sent(), 3)
        self.assertEqual(old_versions(self.copy)["db-wal"], [b"stale"])

    def test_a_log_that_was_once_sent_as_a_file_is_withdrawn(self):
        self.files_pair()
        self.send({"db-wal": b"stale"})
        (self.source / "db-wal").unlink()
        self.add(self.open("journal_mode=wal"), 3)
        self.assertEqual(self.rows_sent(), 3)

    def test_the_node_keeps_its_own_locks_on_a_database_that_it_sends(self):
        self.open("journal_mode=wal").close()
        self.build_plugin("holder", HOLDER, f'-DPATH="{self.source}/db"', "-Wl,--no-as-needed", "-lsqlite3")
        self.plan_files()
        self.shore.config["plugin_path"] = [self.folder]
        self.shore.config["services"].append({"type": "holder"})
        self.start_pair()
        self.await_link()
        self.assertEqual(self.rows_sent(), 1)
        attempt = "import sqlite3; sqlite3.connect('db', timeout=0).execute('pragma journal_mode=delete')"
        self.assertIn("database is locked", run(sys.executable, "-c", attempt, cwd=self.source).stderr)


HOLDER = """
#include <ibid/service.h>
#include <sqlite3.h>
static void *start(struct ibid_node *node, const void *settings, struct ibid_error *error)
{
    sqlite3 *database;
    sqlite3_open(PATH, &database);
    sqlite3_exec(database, "insert into r values (1)", 0, 0, 0);
    return database;
}
static void stop(void *database) { sqlite3_close(database); }
IBID_SERVICE(.name = "holder", .summary = "Keeps a database open", .start = start, .stop = stop);
"""

if __name__ == "__main__":
    unittest.main()
