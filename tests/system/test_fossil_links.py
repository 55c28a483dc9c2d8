"""Fossil repositories synced between two nodes, over their link."""

import subprocess
import unittest

from rig import ibid, wait_until
from rig.fossil import FossilCase, add_user, assert_sound, column, hashes, public_hashes
from rig.tools import IBID, PATIENCE


class Links(FossilCase):
    def link(self, *served, ship_entry=None, **link):
        self.plan_pair(**link)
        self.shore.config["services"] += [{"type": "fossil", "repository": file} for file in served]
        self.ship.config["services"].append({"type": "fossil", **(ship_entry or {})})
        self.start_pair()
        self.await_link()

    def from_ship(self, *arguments):
        """Returns the bytes that it cost on the link."""
        before = self.relay.size()
        self.ibid_fossil(*arguments, "-c", self.ship.file)
        return self.relay.size() - before

    def fails(self, status, words, *arguments):
        result = ibid("fossil", *arguments, "-c", self.ship.file)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(words, result.stderr)

    def begin_slow_clone(self):
        """Returns what is served and the command, which has had some rounds and has more to come."""
        served = self.blank()
        work = self.checkout(served)
        for number in range(60):
            (work.folder / str(number)).write_bytes(work.random.randbytes(20000))
        work.commit()
        self.link(served)
        self.relay.bytes_a_second = 1e6
        clone = subprocess.Popen([IBID, "fossil", "clone", "ibid://shore", self.path("copy"), "-c",
                                  self.ship.file], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(clone.kill)
        wait_until(lambda: self.relay.size() > 400000, "the clone is under way")
        self.relay.bytes_a_second = 1e4
        return served, clone

    def test_a_budget_stops_a_clone(self):
        served = self.blank()
        work = self.checkout(served)
        for number in range(60):
            (work.folder / str(number)).write_bytes(work.random.randbytes(20000))
        work.commit()
        self.link(served, ship_link={"budget": {"limit": "1MB/month", "stop_bulk_at": "20%"}})
        self.fails(1, "bulk is stopped", "clone", "ibid://shore", self.path("copy"))
        self.assertLess(self.relay.size(), 600_000)

    def test_a_history_is_cloned_and_synced_both_ways_on_either_wire(self):
        for wire in "compact", "strict":
            with self.subTest(wire):
                served, copy = self.history(f"served-{wire}"), self.path(f"copy-{wire}")
                add_user(served, "ship", "i")
                self.link(served, wire=wire)
                self.from_ship("clone", "ibid://shore", copy, "--uv")
                add_user(copy, "ada", "s")
                self.checkout(served).commit("theirs")
                self.checkout(copy).commit("ours")

                self.from_ship("sync", copy, "ibid://shore")

                self.assertEqual(hashes(copy), public_hashes(served))
                self.assertEqual(column(copy, "SELECT name FROM unversioned"), {"chart.txt"})
                assert_sound(copy)

    def test_a_small_change_costs_little(self):
        served, copy = self.history(), self.path("copy")
        add_user(served, "ship", "i")
        self.link(served)
        self.from_ship("clone", "ibid://shore", copy)
        add_user(copy, "ada", "s")
        self.from_ship("sync", copy, "ibid://shore")

        unchanged = self.from_ship("sync", copy, "ibid://shore")
        self.checkout(copy).commit("a")
        one_commit = self.from_ship("sync", copy, "ibid://shore")

        print(f"{unchanged} bytes with no change, and {one_commit} with a commit")
        self.assertEqual(hashes(copy), public_hashes(served))
        self.assertLess(unchanged, 600)
        self.assertLess(one_commit, 2000)

    def test_a_node_has_the_rights_of_the_user_with_its_name_unless_it_logs_in(self):
        served, ours = self.blank("served"), self.blank("ours")
        self.link(served)
        work = self.checkout(ours)
        work.commit()
        self.fails(1, "not authorized to write", "push", ours, "ibid://shore")
        self.assertLess(hashes(served), hashes(ours))

        self.from_ship("push", ours, "ibid://ada:pw@shore")
        self.assertEqual(hashes(served), hashes(ours))

        work.commit()
        add_user(served, "ship", "s")
        self.fails(1, "not authorized to write", "push", ours, "ibid://shore")
        add_user(served, "ship", "i")
        self.fails(1, "login failed", "push", ours, "ibid://ada:wrong@shore")
        self.from_ship("push", ours, "ibid://shore")
        self.assertEqual(hashes(served), hashes(ours))

    def test_a_name_chooses_among_repositories_and_a_path_is_the_users(self):
        first, second = self.blank("first"), self.blank("log book")
        self.checkout(second).commit()
        self.link(first, second)

        for path, copy, served in ("", "a", first), ("/log%20book", "b", second), ("/first/", "c", first):
            result = ibid("fossil", "clone", f"ibid://shore{path}", copy, "-c", self.ship.file,
                          cwd=self.folder)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(hashes(self.folder / copy), hashes(served))

    def test_a_failure_names_its_cause(self):
        self.link(self.blank())
        copy = self.path("copy")
        self.fails(1, "shore: no repository has that name", "clone", "ibid://shore/other", copy)
        self.fails(1, "no link to island is up", "clone", "ibid://island", copy)
        self.fails(2, "PEER[/NAME]", "clone", "ibid://shore/a/b", copy)
        self.fails(2, "must be in the URL", "clone", "ibid://ada@shore", copy)
        self.fails(2, "leave out -c", "clone", self.origin.url, copy)
        self.assertFalse(copy.exists())

    def test_a_repository_is_seeded_over_the_link(self):
        served, seeded = self.history(), self.path("seeded")
        self.link(served, ship_entry={"repository": seeded, "seed_from": "ibid://shore"})
        self.ship.await_log("fossil: serving")
        self.assertEqual(hashes(seeded), public_hashes(served))

    def test_a_clone_outlasts_a_cut(self):
        served, clone = self.begin_slow_clone()
        self.relay.cut()
        self.ship.await_down("shore")
        self.relay.bytes_a_second = float("inf")
        self.relay.mend()

        self.assertEqual(clone.wait(PATIENCE), 0)
        self.assertEqual(hashes(self.path("copy")), hashes(served))
        self.assertLess(self.relay.size(), 60 * 20000, "it began again")

    def test_a_clone_whose_user_leaves_or_whose_node_stops_leaves_no_file(self):
        for node_stops in False, True:
            _, clone = self.begin_slow_clone()
            self.assertTrue(list(self.folder.glob("copy*")))
            if node_stops:
                self.ship.stop()
            else:
                clone.terminate()

            self.assertNotEqual(clone.wait(PATIENCE), 0)
            wait_until(lambda: not list(self.folder.glob("copy*")), "the draft is gone")
            self.relay.cut()


if __name__ == "__main__":
    unittest.main()
