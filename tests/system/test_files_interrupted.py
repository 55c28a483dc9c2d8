"""Transfers that are cut, stopped or killed on the way."""

import random
import signal
import unittest

from rig import wait_until
from rig.files import FilesCase, contents, entry, noise, write

SIZE = 2 << 20

# A shell's background job ignores SIGINT, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Interrupted(FilesCase):
    def await_crossed(self, size):
        wait_until(lambda: self.relay.size() >= size, f"{size} bytes have crossed")

    def begin_slow_pull(self):
        self.files_pair()
        self.publish({"large": noise(SIZE)})
        command = self.begin_pull("--rate", "100KB")
        self.await_crossed(50_000)
        return command

    def test_a_cut_transfer_resumes(self):
        self.files_pair()
        self.publish({"large": noise(SIZE)})
        self.relay.bytes_a_second = 1_000_000
        # A cut loses the batches in flight, and a rate holds those to one second's worth.
        command = self.begin_pull("--rate", "600KB")
        self.await_crossed(SIZE * 3 // 4)
        self.relay.cut()
        self.assertEqual(command.wait(), 1)
        self.assertEqual(contents(self.copy), {})

        self.ship.await_down("shore")
        self.relay.mend()
        self.await_link()
        self.pull()
        self.assert_in_step()
        self.assertLess(self.relay.size(), SIZE * 3 // 4)

    def test_ctrl_c_ends_a_pull_and_frees_the_folder(self):
        command = self.begin_slow_pull()
        command.process.send_signal(signal.SIGINT)
        self.assertEqual(command.wait(), -signal.SIGINT)
        self.assertIn("1 written", self.pull().stdout)
        self.assert_in_step()

    def test_ctrl_c_of_a_push_stops_the_peer_fetching(self):
        self.files_pair(ship={"folders": [entry("receive", self.copy, writers=["everyone"])]})
        write(self.source, {"large": noise(SIZE)})
        command = self.begin_push("--rate", "20KB")
        self.await_crossed(30_000)
        command.process.send_signal(signal.SIGINT)
        self.ship.await_log("stopped before the end")
        self.push({})
        self.assert_in_step()

    def test_the_puller_stops_cleanly(self):
        command = self.begin_slow_pull()
        self.ship.stop()
        self.assertEqual(command.wait(), 1)
        self.assertIn("stop", command.stderr)

    def test_the_publisher_stops_cleanly(self):
        command = self.begin_slow_pull()
        self.shore.stop()
        self.assertEqual(command.wait(), 1)
        self.assertIn("shore", command.stderr)

    def test_either_end_of_a_push_stops_cleanly(self):
        write(self.source, {"large": noise(SIZE)})
        for name in "ship", "shore":
            self.files_pair(ship={"folders": [entry("receive", self.copy, writers=["everyone"])]})
            command = self.begin_push("--rate", "20KB")
            self.await_crossed(30_000)
            getattr(self, name).stop()
            self.assertEqual(command.wait(), 1)

    def test_a_record_superseded_during_a_pull_is_not_missed(self):
        self.files_pair()
        files = {f"{number}": b"old" for number in range(150)}
        self.publish(files)
        command = self.begin_pull("--rate", "12KB")
        self.await_crossed(6000)
        self.publish(dict.fromkeys(files, b"newer"))
        self.assertEqual(command.wait(), 0)
        self.assertEqual(contents(self.copy).keys(), files.keys())

    def test_after_any_kill_another_pull_ends_in_identical_folders(self):
        self.files_pair()
        chance = random.Random(6)
        versions = {}
        for turn in range(9):
            files = {f"d{number % 7}/{number}": chance.randbytes(chance.randrange(4000))
                     for number in chance.sample(range(400), 200)}
            for name, content in files.items():
                versions.setdefault(name, []).append(content)
            self.publish(files)
            threshold = self.relay.size() + chance.randrange(400_000)
            watched = self.copy / chance.choice(sorted(files))
            moment, victim = (
                (lambda: self.relay.size() > threshold, self.shore),
                (lambda: self.relay.size() > threshold, self.ship),
                (lambda: (self.copy / ".ibid-drafts").exists() if turn % 2 else
                 watched.exists() and watched.read_bytes() in files.values(), self.ship))[turn % 3]
            command = self.begin_pull()
            # The moments pass too quickly to sleep between looks.
            while not moment() and command.process.poll() is None:
                pass
            victim.kill()
            command.wait()
            for name, content in contents(self.copy).items():
                self.assertTrue(name.startswith(".ibid-drafts/") or content in versions[name], name)

            victim.start()
            self.await_link()
            self.pull()
            self.assert_in_step()


if __name__ == "__main__":
    unittest.main()
