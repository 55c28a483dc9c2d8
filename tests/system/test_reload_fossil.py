"""What a reload does to Fossil repositories and their syncs."""

import subprocess
import unittest

from rig import wait_until
from rig.fossil import FossilCase, add_files, assert_sound, hashes, noises, public_hashes, url
from rig.reloading import Reloading
from rig.tools import IBID, PATIENCE


class Fossil(Reloading, FossilCase):
    def begin_slow_clone(self):
        self.served = self.blank()
        add_files(self.served, noises(40, 20000))
        self.plan_pair()
        self.shore.config["services"].append({"type": "fossil", "repository": self.served})
        self.ship.config["services"].append({"type": "fossil"})
        self.start_pair()
        self.await_link()
        self.relay.bytes_a_second = 1e5
        clone = subprocess.Popen([IBID, "fossil", "clone", "ibid://shore", self.path("copy"), "-c",
                                  self.ship.file], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(clone.wait)
        self.addCleanup(clone.kill)
        wait_until(lambda: self.relay.size() > 30000, "the clone is under way")
        return clone

    def test_a_clone_outlasts_a_reload_that_adds_another_repository(self):
        clone = self.begin_slow_clone()
        other = self.blank("other")
        self.shore.config["services"].append({"type": "fossil", "repository": other})
        self.reload(self.ship, self.shore)
        self.assertIsNone(clone.poll())
        self.relay.bytes_a_second = float("inf")

        self.assertEqual(clone.wait(PATIENCE), 0)
        self.assertEqual(hashes(self.path("copy")), public_hashes(self.served))
        self.ibid_fossil("clone", "ibid://shore/other", self.path("second"), "-c", self.ship.file)
        self.assertEqual(hashes(self.path("second")), hashes(other))

    def test_a_clone_that_a_change_to_the_service_ends_can_be_repeated(self):
        clone = self.begin_slow_clone()
        for node in self.ship, self.shore:
            node.config["services"][-1]["max_connections"] = 9
            self.reload(node)
        self.relay.bytes_a_second = float("inf")

        self.assertEqual(clone.wait(PATIENCE), 1)
        self.ibid_fossil("clone", "ibid://shore", self.path("copy"), "-c", self.ship.file)
        self.assertEqual(hashes(self.path("copy")), public_hashes(self.served))
        assert_sound(self.served)

    def test_a_hub_serves_on_at_its_address_whether_a_change_is_applied_or_refused(self):
        served = self.blank()
        hub = self.hub(served)
        service = hub.config["services"][-1]

        service["max_connections"] = 9
        self.reload(hub)
        self.ibid_fossil("clone", url(hub.fossil), self.path("first"))

        service["project_code"] = "0" * 40
        self.assert_refused(hub, "project", "fossil")
        self.ibid_fossil("clone", url(hub.fossil), self.path("second"))
        self.assertEqual(hashes(self.path("second")), hashes(served))


if __name__ == "__main__":
    unittest.main()
