"""Entries under `folders:`, which keep themselves in step."""

import os
import unittest

from rig.files import FilesCase, await_contents, contents, entry, write


class Continuous(FilesCase):
    def connect(self, sending, receiving=None):
        self.files_pair(shore={"folders": [entry("send", self.source, peer="ship", **sending)]},
                        ship={"folders": [entry("receive", self.copy, peer="shore", **(receiving or {}))]})

    def test_changes_and_deletions_follow_but_not_what_is_ignored(self):
        write(self.source, {"a": b"1", "draft.tmp": b"x", "cache/b": b"x", "movie.raw": b"x"})
        self.connect({"settle": "10ms", "deletes": True, "ignore": ["*.tmp", "cache"]},
                     {"deletes": True, "ignore": ["*.raw"]})
        await_contents(self.copy, {"a": b"1"})
        write(self.source, {"new/deep/c": b"2", "new/d.tmp": b"x"})
        await_contents(self.copy, {"a": b"1", "new/deep/c": b"2"})
        write(self.source, {"new/deep/c": b"33"})
        (self.source / "a").unlink()
        await_contents(self.copy, {"new/deep/c": b"33"})

    def test_a_file_waits_until_it_has_settled(self):
        write(self.source, {"old": b"1", "fresh": b"2"})
        os.utime(self.source / "old", (1000, 1000))
        self.connect({"settle": "1h"})
        self.shore.await_log("published 1 changed")
        await_contents(self.copy, {"old": b"1"})

    def test_a_change_that_a_command_publishes_first_is_still_pushed(self):
        write(self.source, {"a": b"1"})
        os.utime(self.source / "a", (1000, 1000))
        self.files_pair(shore={"folders": [entry("send", self.source, peer="ship", settle="1s")]},
                        ship={"folders": [entry("receive", self.copy, writers=["everyone"])]})
        await_contents(self.copy, {"a": b"1"})
        self.publish({"b": b"2"}, readers=self.account(self.ship))
        await_contents(self.copy, {"a": b"1", "b": b"2"})

    def test_what_changed_while_the_link_was_down_follows_when_it_returns(self):
        self.connect({"settle": "10ms"})
        self.relay.cut()
        self.shore.await_down("ship")
        write(self.source, {"a": b"1"})
        self.shore.await_log("not in step")
        self.assertEqual(contents(self.copy), {})
        self.relay.mend()
        await_contents(self.copy, {"a": b"1"})

    def test_a_chain_of_three_converges_by_waves(self):
        self.plan_files(shore={"folders": [entry("send", self.source, readers=["everyone"], settle="10ms")]},
                        ship={"folders": [entry("receive", self.copy, peer="shore")]})
        address, last = self.address(), self.folder / "last"
        self.ship.config["links"].append(self.listening(address))
        self.start_pair()
        service = {"type": "files", "folders": [entry("receive", last, peer="ship")]}
        self.node("buoy", links=[self.dialling("ship", address)], services=[service]).await_up("ship")

        for content in b"1", b"22", b"333":
            write(self.source, {"a": content})
            await_contents(last, {"a": content})


if __name__ == "__main__":
    unittest.main()
