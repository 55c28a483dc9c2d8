"""Configs that can be read, but cannot do what they say."""

import unittest

from rig import Case, ibid

ORIGIN = "http://127.0.0.1:1"


class Flaws(Case):
    def check(self, **config):
        node = self.new_node("ship", **{"links": [self.listening(self.address())], **config})
        node.write_config()
        return ibid("check", "-c", node.file)

    def assert_flaw(self, cause, **config):
        result = self.check(**config)
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, r"node.yaml:\d+: .*" + cause)

    def assert_sound(self, **config):
        result = self.check(**config)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_two_listeners_on_one_port(self):
        for link, service in [("127.0.0.1:9", "127.0.0.1:9"), ("0.0.0.0:9", "127.0.0.1:9"),
                              ("127.0.0.1:9", "[::]:9"), ("localhost:9", "127.0.0.1:9")]:
            self.assert_flaw("already in use, by the entry on line", links=[self.listening(link)],
                             services=[{"type": "http", "listen": service}])
        self.assert_flaw("already in use", links=[self.listening("127.0.0.1:9")] * 2)
        for link, service in ("127.0.0.1:9", "127.0.0.2:9"), ("0.0.0.0:9", "[::1]:9"):
            self.assert_sound(links=[self.listening(link)], services=[{"type": "http", "listen": service}])

    def test_two_links_on_one_device(self):
        self.assert_flaw("choose another device",
                         links=[{"transport": "serial", "peer": peer, "device": "tty"} for peer in "ab"])

    def test_a_pipeline_that_an_earlier_one_hides(self):
        for wide, narrow in [({}, {"path": "/api"}), ({"path": "/api"}, {"path": "/api/v1", "port": 81}),
                             ({"host": "a"}, {"host": "A"}),
                             ({"host": "{peer}.fleet"}, {"host": "buoy.fleet"}),
                             ({"host": "{peer}.fleet"}, {"host": "cam.{peer}.fleet"}),
                             ({"from": ["a", "b"]}, {"from": ["b"]}), ({}, {"from": ["local"]})]:
            with self.subTest(wide=wide, narrow=narrow):
                pipelines = [{"match": match, "origin": ORIGIN} for match in (wide, narrow)]
                self.assert_flaw(r"no request reaches this pipeline, since the one on line \d+",
                                 pipelines=pipelines)
                if wide != {"host": "a"}:
                    self.assert_sound(pipelines=pipelines[::-1])

    def test_a_pipeline_that_several_hide_together(self):
        self.assert_flaw("no request reaches", pipelines=[
            {"via": "a"}, {"match": {"from": "a"}, "via": "b"},
            {"match": {"from": ["local", "a"]}, "origin": ORIGIN}])

    def test_a_pipeline_for_peers_may_follow_one_for_clients(self):
        self.assert_sound(pipelines=[{"via": "shore"}, {"origin": ORIGIN}])

    def test_a_match_that_nothing_meets(self):
        for match, cause in [({"host": "station."}, "final dot"), ({"host": "link.invalid"}, "reserved"),
                             ({"path": "/a/../b"}, "segment"), ({"from": []}, "empty")]:
            self.assert_flaw(cause, pipelines=[{"match": match, "origin": ORIGIN}])

    def test_a_pipeline_by_way_of_the_node_itself(self):
        self.assert_flaw("names this node itself", pipelines=[{"via": "ship"}])

    def test_a_handler_that_is_never_tried(self):
        self.assert_flaw("json is never tried; put raw last",
                         pipelines=[{"via": "shore", "handlers": ["raw", "json"]}])
        for name in ("json", "xml", "html"):
            self.assert_flaw(f"{name} gets none; put text after it",
                             pipelines=[{"via": "shore", "handlers": ["text", name, "raw"]}])
        self.assert_sound(pipelines=[{"via": "shore", "handlers": ["html", "json", "text", "raw"]}])

    def test_a_secret_that_all_can_read(self):
        (self.folder / "fleet").mkdir()
        for secret, link in [(self.secret, {}),
                             (self.new_secret("own"), {"secret_file": self.folder / "own"}),
                             (self.new_secret("fleet/buoy.secret"), {"secrets_dir": self.folder / "fleet"})]:
            links = [self.listening(self.address(), **link)]
            secret.chmod(0o644)
            self.assert_flaw(f"can read the secret in {secret}", links=links)
            secret.chmod(0o640)
            self.assert_sound(links=links)

    def test_a_node_warns_and_stays_on_the_air(self):
        node = self.node("ship", pipelines=[{"origin": self.origin.url}] * 2)

        self.assertRegex(node.log, "warning.*no request reaches")
        self.assertEqual(node.get().text, "hello")


if __name__ == "__main__":
    unittest.main()
