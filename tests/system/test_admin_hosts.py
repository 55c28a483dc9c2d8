"""The names that the admin service answers to."""

import os
import socket
import sys
import unittest

from rig import run
from rig.node import ask
from rig.reloading import Reloading

PAGES = "/", "/status", "/healthz", "/metrics", "/targets"
# So that a listener on every address is still out of reach.
UNSHARE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
IS_INSIDE = "IBID_OWN_NETWORK" in os.environ


class Hosts(Reloading):
    def start(self, **options):
        self.plan_pair()
        self.shore.config["services"][1].update(options)
        self.shore.start()

    def answered(self, host):
        return [page for page in PAGES
                if ask(self.shore.admin, "GET", page, None, {"Host": host}).status == 200]

    def test_on_loopback_only_its_own_names_are_answered(self):
        self.start()
        for host in ("127.0.0.1", "10.1.2.3:80", "[::1]:8001", "LocalHost:9", "localhost.", "a.localhost",
                     "shore", socket.gethostname()):
            self.assertEqual(self.answered(host), [*PAGES], host)
        for host in ("elsewhere.example", "elsewhere", "localhost.example:80", "127.0.0.1.example",
                     "shore.example", "notlocalhost"):
            self.assertEqual(self.answered(host), [], host)
        refusal = ask(self.shore.admin, "GET", "/none", None, {"Host": "elsewhere.example"})
        self.assertEqual(refusal.status, 421)
        self.assertIn('add the name to its "hosts"', refusal.text)
        self.assertNotIn("shore", refusal.text)

    def test_more_names_can_be_listed(self):
        self.start(hosts=["hub.example"])
        self.assertEqual((self.answered("HUB.example:8001"), self.answered("a.hub.example")), ([*PAGES], []))
        self.shore.config["services"][1]["hosts"] = "*"
        self.reload(self.shore)
        self.assertEqual(self.answered("a.hub.example"), [*PAGES])
        self.shore.config["services"][1]["hosts"] = "*.example"
        self.assert_mistaken(self.shore, '"hosts" takes names')

    @unittest.skipUnless(IS_INSIDE, "this machine allows no network namespace")
    def test_on_a_network_it_can_be_scraped_by_any_name_until_names_are_listed(self):
        self.plan_pair()
        self.shore.config["services"][1]["listen"] = f"0.0.0.0:{self.shore.admin.port}"
        self.shore.start()
        self.assertEqual(self.answered("hub.example"), ["/healthz", "/metrics", "/targets"])
        self.assertEqual(self.answered("hub.local"), [*PAGES])
        self.shore.config["services"][1]["hosts"] = "other.example"
        self.reload(self.shore)
        self.assertEqual(self.answered("hub.example") + self.answered("hub.local"), [])

    def test_a_pipeline_that_matches_on_host_can_have_it_as_its_origin(self):
        self.plan_pair()
        self.shore.config["pipelines"] = [
            {"match": {"host": "admin.fleet"}, "origin": f"http://{self.shore.admin}"},
            {"match": {"host": "ship.example"}, "via": "ship"}]
        self.start_pair()
        self.await_link()
        self.assertEqual(self.ship.get("/healthz", {"Host": "admin.fleet"}).text, "ok")
        self.assertEqual(self.answered("ship.example"), [])


if __name__ == "__main__":
    if not IS_INSIDE and run(*UNSHARE, "true").returncode == 0:
        os.environ["IBID_OWN_NETWORK"] = "yes"
        os.execvp("unshare", [*UNSHARE, sys.executable, "-B", *sys.argv])
    unittest.main()
