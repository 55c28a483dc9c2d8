"""Writes that the origin rejects, `ibid queue`, and mistakes in a queue's config."""

import unittest

from rig import Reply, ibid, wait_until
from rig.node import ask
from rig.queues import QueueCase


class Rejection(QueueCase):
    def reject_the_middle_one(self, status=422, **queue):
        self.cut_off(**queue)
        self.origin.answer = lambda request: Reply(status=200 if request.target == "/" else status)
        self.store("a")
        self.store("b\x1b", target="/bad?key=k", headers={"Authorization": "Bearer sesame"})
        self.store("c")
        self.deliver()

    def test_a_rejected_write_is_kept_shown_and_retried(self):
        self.reject_the_middle_one()
        self.ship.kill()
        self.ship.start()
        [shown] = self.queue()["rejections"]
        self.assertEqual([shown[key] for key in ("id", "method", "target", "status")],
                         [2, "POST", "/bad", 422])
        self.assertRegex(self.command("list"), r"^/: 0 waiting .*1 rejected\n +2 .* 422  POST /bad\n$")
        self.assertRegex(self.command("show", "/", "2"),
                         r"(?s)^POST /bad\?key=\(hidden\)\n.*Authorization: \(hidden\)\n\nb\\x1b\n$")
        self.origin.serve("")
        self.assertEqual(self.command("retry", "/", "2"), "queued 1 write\n")
        self.await_empty()
        self.assertEqual((self.received(), self.queue()["rejected"]), (["a", "b\x1b", "c", "b\x1b"], 0))

    def test_no_view_shows_a_credential(self):
        secret = "s3Sa9mE7x2Qp4LrT8vZ1"
        self.cut_off()
        self.origin.serve("", 401)
        self.store(f'{{"cm": 7, "password": "{secret}"}}', target=f"/api/{secret}/log;id={secret}?k={secret}",
                   headers={"X-Sensor-Code": secret, "Referer": f"http://ada:{secret}@hub/"})
        self.deliver()
        views = [self.command("show", "/", "1"), self.command("list")]
        for node in self.ship, self.shore:
            views += [node.log, ibid("status", "-c", node.file).stdout,
                      *(ask(node.admin, "GET", page).text for page in ("/status", "/metrics"))]
        self.assertIn('"cm": 7', views[0])
        self.assertIn("POST /api/(hidden)/log\n", views[1])
        self.assertNotIn(secret, "".join(views))

    def test_the_terminal_and_the_metrics_show_it(self):
        self.reject_the_middle_one()
        self.assertRegex(ibid("status", "-c", self.ship.file).stdout,
                         r"(?s)\n/ +0 +- +2 +1 .*write 2 of .* was rejected with 422: POST /bad\n")
        metrics = ask(self.ship.admin, "GET", "/metrics").text
        self.assertIn('ibid_queue_rejected_writes{queue="/"} 1\n', metrics)
        self.assertIn('ibid_queue_delivered_writes_total{queue="/"} 2\n', metrics)

    def test_a_write_that_keeps_failing_holds_up_the_rest_only_for_its_attempts(self):
        self.reject_the_middle_one(500, attempts=3)
        self.assertEqual(self.received(), ["a", *["b\x1b"] * 3, "c"])
        self.assertEqual(self.queue()["rejections"][0]["status"], 500)

    def test_rejected_writes_take_room_until_they_are_discarded(self):
        self.cut_off(max="1000B")
        self.origin.serve("", 400)
        self.store("a" * 600)
        self.deliver()
        self.assertRegex(self.ship.post("/", "b" * 600).text, r"full.*rejected writes take \d{3}")
        self.assertEqual(self.command("discard", "/", "rejected"), "discarded 1 write\n")
        self.ship.kill()
        self.relay.cut()
        self.ship.start()
        self.store("b" * 600)
        wait_until(lambda: self.command("discard", "/", "waiting") == "discarded 1 write\n", "it has gone")
        self.assertEqual(self.queue()["bytes"], 0)


class Mistakes(QueueCase):
    def test_a_mistaken_command_is_explained(self):
        self.cut_off()
        self.assertIn("no queue of that name", self.command("retry", "other", "1", status=1))
        self.assertIn("no rejected write", self.command("discard", "/", "1", status=1))
        for words in [], ["purge"], ["show", "/"], ["discard", "/", "0"], ["retry", "/", "waiting"]:
            self.assertIn("usage: ibid queue list", self.command(*words, status=2))
        self.assertIn("ibid queue discard", ibid("--help").stdout)

    def test_a_mistaken_config_is_explained(self):
        self.plan()
        queue = {"max": "1MB"}
        for pipelines, cause in [
                ([{"via": "shore", "queue": {}}], 'needs "max"'),
                ([{"origin": self.origin.url, "queue": queue}], 'only for a pipeline with "via"'),
                ([{"match": {"host": "{peer}.fleet"}, "via": "{peer}", "queue": queue}], "keeps one order"),
                ([{"via": "shore", "queue": queue}] * 2, 'also called "/"')]:
            self.ship.config["pipelines"] = pipelines
            self.assert_mistaken(self.ship, cause)


if __name__ == "__main__":
    unittest.main()
