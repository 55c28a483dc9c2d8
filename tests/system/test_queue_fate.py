"""Which answers deliver a queued write, what becomes of one of unknown fate, and its Idempotency-Key."""

import unittest

from rig import Reply, wait_until
from rig.queues import QueueCase


class FateCase(QueueCase):
    def hang_up_once_on(self, body):
        def answer(request):
            if request.body.decode() != body or body in self.received():
                return Reply()
            self.origin.requests.append(request)
            raise ConnectionError

        self.origin.answer = answer

    def rejections(self):
        return [(each["id"], each["status"]) for each in reversed(self.queue()["rejections"])]

    def keys(self):
        return [request.headers.get_all("Idempotency-Key") for request in self.origin.requests]

    def kill_the_far_node_while_the_origin_has_b(self):
        self.origin.hold("/held")
        self.store("a")
        self.store("b", target="/held")
        self.store("c")
        self.relay.mend()
        self.origin.await_requests(2)
        self.shore.kill()
        self.origin.release()
        self.shore.start()
        self.await_empty()

    def make_idempotent(self):
        self.ship.config["pipelines"][0]["idempotent"] = True
        self.reload(self.ship)


class Fate(FateCase):
    def test_only_2xx_and_303_deliver(self):
        statuses = [200, 300, 301, 302, 202, 303, 304, 305, 399, 502, 504]
        self.cut_off()
        self.origin.answer = lambda request: Reply(status=int(request.body))
        self.store(*map(str, statuses))
        self.deliver()
        self.assertEqual(self.received(), list(map(str, statuses)))
        self.assertEqual([status for _, status in self.rejections()],
                         [300, 301, 302, 304, 305, 399, 502, 504])
        self.assertEqual(self.queue()["delivered"], 3)

    def test_a_write_on_which_the_origin_hangs_up_is_set_aside(self):
        self.cut_off()
        self.hang_up_once_on("b")
        self.store("a", "b", "c")
        self.deliver()
        self.assertEqual((self.received(), self.rejections()), (["a", "b", "c"], [(2, 502)]))

    def test_a_write_that_times_out_unheard_is_set_aside(self):
        self.plan()
        self.shore.config["pipelines"][0]["timeout"] = "500ms"
        self.start_pair()
        self.await_link()
        self.origin.hold("/")
        waiting = self.ship.begin_post("/", "a")
        self.origin.await_requests(1)
        self.relay.cut()
        self.assertEqual(waiting.result().status, 202)
        self.shore.await_active(0)
        self.deliver()
        self.assertEqual((self.received(), self.rejections()), (["a"], [(1, 502)]))

    def test_the_write_at_the_origin_when_the_far_node_dies_is_set_aside(self):
        self.cut_off()
        self.kill_the_far_node_while_the_origin_has_b()
        self.assertEqual((self.received(), self.rejections()), (["a", "b", "c"], [(2, 502)]))

    def test_a_write_that_never_reached_the_origin_is_not_set_aside_by_a_restart(self):
        self.plan()
        self.shore.config["pipelines"] = [{"origin": f"http://{self.address()}"}]
        self.start_pair()
        self.await_link()
        self.store("a")
        self.shore.stop()
        self.shore.config["pipelines"] = [{"origin": self.origin.url}]
        self.shore.start()
        self.await_empty()
        self.assertEqual((self.received(), self.rejections()), (["a"], []))

    def test_an_idempotent_pipeline_runs_it_again(self):
        self.cut_off()
        self.make_idempotent()
        self.kill_the_far_node_while_the_origin_has_b()
        self.relay.cut()
        self.hang_up_once_on("d")
        self.store("d")
        self.deliver()
        self.assertEqual((self.received(), self.rejections()), (["a", "b", "b", "c", "d", "d"], []))
        keys = self.keys()
        self.assertEqual((keys[1], keys[4]), (keys[2], keys[5]))


class Keys(FateCase):
    def test_every_try_of_a_write_has_the_same_key(self):
        self.cut_off(attempts=1000)
        self.origin.serve("", 500)
        self.store("a")
        self.relay.mend()
        for node in self.ship, self.shore:
            self.origin.await_requests(len(self.origin.requests) + 1)
            node.stop()
            node.start()
        self.origin.serve("", 400)
        for _ in range(2):
            self.await_empty()
            self.ship.stop()
            self.ship.start()
            tries = len(self.origin.requests)
            self.command("retry", "/", "rejected")
            wait_until(lambda: len(self.origin.requests) > tries, "it is tried again")
        [key], *others = self.keys()
        self.assertRegex(key, r"^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$")
        self.assertEqual(others, [[key]] * len(others))

    def test_other_writes_have_other_keys_though_their_numbers_come_round(self):
        self.connected()
        for _ in range(2):
            for _ in range(2):
                self.assertEqual(self.ship.post("/", "same").status, 200)
            self.ship.stop()
            self.ship.start()
            self.await_link()
        self.assertEqual(len({key for [key] in self.keys()}), 4)

    def test_a_client_keeps_its_own_key(self):
        self.cut_off()
        self.origin.serve("", 400)
        self.store("a", headers={"idempotency-key": "mine"})
        self.deliver()
        self.command("retry", "/", "1")
        self.origin.await_requests(2)
        self.assertEqual(self.keys(), [["mine"]] * 2)


if __name__ == "__main__":
    unittest.main()
