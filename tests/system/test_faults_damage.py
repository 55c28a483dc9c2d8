"""Each stored file is damaged, cut short or deleted while its node is stopped."""

import collections
import shutil
import unittest

from rig import wait_until
from rig.faults import FaultCase, sample, tally

PAGE = 4096


def harms(data):
    """Each is a name and what becomes of the file. A log's unused end is not worth aiming at."""
    used = len(data.rstrip(b"\0"))
    yield "deleted", None
    for size in sorted({0, used // 2, used - 1}):
        yield f"cut to {size}", data[:size]
    for at in sorted({used * eighth // 8 for eighth in range(8)} | {used - 1}):
        yield f"a bit flipped at {at}", data[:at] + bytes([data[at] ^ 1]) + data[at + 1:]
    for at in sorted({0, used // 2 // PAGE * PAGE}):
        yield f"a page of zeros at {at}", data[:at] + bytes(len(data[at:at + PAGE])) + data[at + PAGE:]


class Damage(FaultCase):
    def setUp(self):
        """Leaves both nodes stopped, with four writes waiting, of which the first has run unheard."""
        super().setUp()
        self.edit()
        self.revive()
        self.assert_serves()
        self.judge_writes()
        self.accounts = {node: self.account(node) for node in self.nodes}
        self.run_unheard_write()
        self.assertTrue(all(self.post() for _ in range(3)))
        self.waiting, self.arrived = self.posted, self.origin.requests
        self.spent = self.budget_used()
        for node in self.nodes:
            node.stop()
            shutil.copytree(node.state_dir, node.folder / "sound")
        self.relay.mend()

    def run_unheard_write(self):
        """Leaves the link cut."""
        queue, unheard = self.ship.state_dir / "queue", self.folder / "unheard"
        self.relay.cut()
        self.assertTrue(self.post())
        self.ship.stop()
        shutil.copytree(queue, unheard)
        self.relay.mend()
        self.revive()
        wait_until(lambda: self.queue()["waiting"] == 0, "the write has run")
        self.ship.stop()
        shutil.rmtree(queue)
        unheard.rename(queue)
        self.relay.cut()
        self.assertTrue(self.launch(self.ship))

    def budget_used(self):
        return self.ship.status()["budgets"][0]["used"]

    def restore(self):
        self.halt(*self.nodes)
        for node in self.nodes:
            shutil.rmtree(node.state_dir)
            shutil.copytree(node.folder / "sound", node.state_dir)
        self.origin.requests, self.posted, self.accepted = [*self.arrived], [*self.waiting], [*self.waiting]

    def stored_files(self):
        for node in self.nodes:
            for path in sorted(node.state_dir.rglob("*")):
                if path.is_file() and path.stat().st_size and self.copy not in path.parents:
                    yield node, path

    def endure(self, node, path, is_deleted):
        if not self.launch(node):
            self.assert_clear_exit(node, str(node.state_dir / path.relative_to(node.state_dir).parts[0]))
            return "exited, saying where"
        self.revive()
        self.assertTrue(is_deleted or self.budget_used() >= self.spent or "count is lost" in self.ship.log)
        self.assertTrue(self.read(changed=False) and self.read() and self.post())
        queue = self.queue()
        repeats = self.judge_writes(int("ledger" in path.parts), may_lose=queue["damaged"] or queue["lost"])
        self.assertTrue(is_deleted or self.account(node) == self.accounts[node], "it has another account")
        shutil.rmtree(self.copy)
        # A damaged chunk is found by one pull, and mended by the next.
        if self.sync() or self.sync():
            if repeats:
                return "ran the unheard write again" + ", silently" * ("ledger" not in self.shore.log)
            return "served, and reported lost writes" if queue["damaged"] else "served"
        self.assertIn(f"{path} is damaged", self.said.stderr)
        return "served all but that folder"

    def test_any_harm_to_any_file(self):
        outcomes = collections.Counter()
        faults = [(node, path, *harm) for node, path in self.stored_files()
                  for harm in harms(path.read_bytes())]

        for node, path, harm, data in sample(faults, 3):
            with self.trial(node=node.name, file=str(path.relative_to(node.state_dir)), harm=harm):
                self.restore()
                path.unlink() if data is None else path.write_bytes(data)
                outcomes[self.endure(node, path, data is None)] += 1
        tally(f"damage to {len({path for _, path, *_ in faults})} files", outcomes)

    def test_a_log_with_a_damaged_header_is_set_aside(self):
        path = self.shore.state_dir / "ledger/bdb/data/log.0000000001"
        path.write_bytes(dict(harms(path.read_bytes()))["a bit flipped at 0"])

        self.assertEqual(self.endure(self.shore, path, False), "ran the unheard write again")
        self.assertIn("set aside", self.shore.log)

    def test_a_key_that_has_changed_stops_the_node_and_loses_nothing(self):
        for name, at, words in ("queue/key", 20, "need their key"), ("files/account.key", 20, "is damaged"):
            path = self.ship.state_dir / name
            sound = path.read_bytes()
            path.write_bytes(sound[:at] + (b"1" if sound[at] == ord("0") else b"0") + sound[at + 1:])
            self.assertFalse(self.launch(self.ship))
            self.assert_clear_exit(self.ship, words)
            path.write_bytes(sound)
        self.revive()
        self.judge_writes()


if __name__ == "__main__":
    unittest.main()
