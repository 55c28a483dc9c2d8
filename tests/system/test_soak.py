"""A moment of the soak, and proof that its judges can find fault."""

import contextlib
import io
import sys
import tempfile
import unittest
from pathlib import Path

from rig import SOURCE, nats

sys.path.append(str(SOURCE / "tests"))

from soak import clients, folders, growth, route, run  # noqa: E402
from soak.write_audit import QueuedWriteAudit, WriteAudit  # noqa: E402
from soak.journal import Journal  # noqa: E402


class Soak(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="ibid-")))
        self.enterContext(contextlib.redirect_stdout(io.StringIO()))

    def judge(self, kind, runs, told=()):
        journal = Journal(self.folder / "events")
        book = kind("route", journal)
        for number in runs:
            book.record(number)
        for number, status in told:
            book.told(number, status)
        book.close()
        return " ".join(journal.failures)

    @unittest.skipUnless(nats.PROGRAM, "needs nats-server")
    def test_three_nodes_come_through_a_second_of_it(self):
        self.assertEqual(run.soak(self.folder, seconds=1, seed=1), [])

    def test_no_write_may_run_twice(self):
        for kind in WriteAudit, QueuedWriteAudit:
            self.assertEqual(self.judge(kind, [1, 2]), "")
            for runs in [1, 1], [1, 2, 1]:
                self.assertIn("ran twice", self.judge(kind, runs))

    def test_what_a_client_was_told_must_be_so(self):
        self.assertIn("were lost", self.judge(QueuedWriteAudit, [], told=[(1, 202)]))
        self.assertIn("without having run", self.judge(WriteAudit, [], told=[(1, 200)]))
        self.assertIn("refused writes ran", self.judge(WriteAudit, [1], told=[(1, 503)]))
        self.assertIn("ran after", self.judge(QueuedWriteAudit, [2, 1]))
        self.assertEqual(self.judge(WriteAudit, [1], told=[(1, 502), (2, 502)]), "")

    def test_a_reply_may_be_short_only_if_it_was_seen_to_be_cut(self):
        self.assertTrue(clients.is_true_to(clients.Answer(body=b"ab"), b"abc"))
        self.assertFalse(clients.is_true_to(clients.Answer(body=b"ax"), b"abc"))
        self.assertFalse(clients.is_true_to(clients.Answer(body=b"ab", is_whole=True), b"abc"))

    def test_a_route_must_serve_most_polls_and_code_some(self):
        for verdicts, is_enough in [({"same": 1, "diff": 1, "": 1}, True),
                                    ({"same": 1, "diff": 1, "": 2}, False),
                                    ({"full": 9, "diff": 1}, False)]:
            way = route.Route(route.PATHS[0], Journal(self.folder / "events"))
            way.verdicts.update(verdicts)
            self.assertEqual(way.was_well_used(), is_enough, verdicts)

    def test_a_file_that_never_was_is_noticed(self):
        journal = Journal(self.folder / "events")
        folder = folders.Folder(self.folder, "ship", "shore", journal, seed=1)
        folder.copy.mkdir()
        (folder.copy / "file-1").write_bytes(b"wrong")
        folder.step()
        self.assertIn("never was", journal.failures[0])
        self.assertFalse(folder.is_in_step())

    def test_a_steady_rise_is_growth_but_warming_up_and_a_sawtooth_are_not(self):
        for gauge in growth.GAUGES:
            with self.subTest(gauge.name):
                rise = [moment * gauge.allowance // 100 for moment in range(400)]
                self.assertTrue(growth.has_grown(gauge, rise))
                self.assertFalse(growth.has_grown(gauge, [5 * min(level, rise[100]) for level in rise]))
                self.assertFalse(growth.has_grown(gauge, [5 * level for level in rise[:50]] * 8))


if __name__ == "__main__":
    unittest.main()
