"""The files service's command line, and Reconcile as JSON."""

import json
import unittest

from rig import ibid
from rig.files import FilesCase, contents, write
from rig.node import ask

LIST_ALL = {"mode": "list", "boundTs": 2**63 - 1, "cids": []}


class Rpc(FilesCase):
    def setUp(self):
        super().setUp()
        self.rpc = self.address()
        self.plan_files(shore={"listen": self.rpc})
        self.shore.start()
        # Empty, so that each file is one item.
        self.publish(dict.fromkeys(["top", "a/1", "a/2", "a/deep/3", "ab/4"], b""))
        self.scope = json.loads(self.files(self.shore, "scope", "logs").stdout)

    def request(self, ranges=(LIST_ALL,), key="Reconcile", **scope):
        return json.dumps({"key": key, "input": {"scope": {**self.scope, **scope}, "ranges": ranges}})

    def reconcile(self, **scope):
        answer = ask(self.rpc, "POST", "/rpc", self.request(**scope))
        self.assertEqual(answer.status, 200, answer.text)
        return json.loads(answer.body)["ranges"]

    def test_a_scope_selects_by_node_and_depth(self):
        for node, depth, count in (("", "subtree", 8), ("", "children", 3), ("a", "subtree", 5),
                                   ("/a/", "children", 4), ("a", "exact", 1), ("a/1", "exact", 1)):
            ranges = self.reconcile(node=node, depth=depth)
            self.assertEqual(sum(len(part.get("cids", [])) for part in ranges), count, (node, depth))

    def test_a_hidden_folder_looks_like_an_absent_one(self):
        self.publish({}, readers=None)
        self.assertEqual(self.reconcile(), self.reconcile(space={"/": {"bytes": "A" * 43}}))

    def test_a_scope_that_is_not_held_leaves_no_state(self):
        before = contents(self.shore.state_dir / "files")

        self.reconcile(space={"/": {"bytes": "A" * 43}})

        self.assertEqual(contents(self.shore.state_dir / "files"), before)

    def test_a_web_page_is_refused_and_any_other_client_may_use_any_host(self):
        host = {"Host": "files.example.org"}
        self.assertIn("cids", ask(self.rpc, "POST", "/rpc", self.request(), host).text)
        for origin in "http://files.example.org", "null":
            answer = ask(self.rpc, "POST", "/rpc", self.request(), {**host, "Origin": origin})
            self.assertEqual(answer.status, 403)
            self.assertEqual(json.loads(answer.body)["error"]["code"], "permission-denied")

    def test_a_bad_request_is_told_why(self):
        for method, target, body, status, words in (
                ("GET", "/rpc", None, 405, "POST"),
                ("POST", "/", "{}", 404, "/rpc"),
                ("POST", "/rpc", "", 400, "not JSON"),
                ("POST", "/rpc", b"\xff", 400, "not JSON"),
                ("POST", "/rpc", "{}", 400, "key"),
                ("POST", "/rpc", self.request(key="Fetch"), 400, "Reconcile"),
                ("POST", "/rpc", self.request(depth="all"), 400, "depth"),
                ("POST", "/rpc", self.request([LIST_ALL, {**LIST_ALL, "boundTs": 5}]), 400, "rise"),
                ("POST", "/rpc", self.request([{**LIST_ALL, "mode": "fingerprint"}]), 400, "16 bytes"),
                ("POST", "/rpc", self.request([{**LIST_ALL, "boundCid": {"/": ""}}]), 400, "boundCid"),
                ("POST", "/rpc", self.request([{}] * 70_000), 400, "at most 131072 values"),
                ("POST", "/rpc", " " * (2**20 + 1), 413, "resource-exhausted")):
            answer = ask(self.rpc, method, target, body)
            self.assertEqual(answer.status, status, words)
            self.assertIn(words, str(json.loads(answer.body)["error"]))


class CommandLine(FilesCase):
    def test_help_needs_no_node(self):
        for words, status in (("--help",), 0), (("pull", "-h"), 0), ((), 2), (("account", "-c"), 2):
            result = ibid("files", *words)
            self.assertEqual(result.returncode, status, words)
            self.assertIn("usage: ibid files publish", result.stderr if status else result.stdout)

    def test_misuse_is_told_why(self):
        self.files_pair()
        for words, status, why in (
                (("fetch",), 2, 'no command "fetch"'),
                (("publish", "logs"), 2, "needs NAME DIR"),
                (("account", "extra"), 2, '"extra"'),
                (("publish", "../logs", "."), 2, "a folder's name"),
                (("publish", "logs", ".", "--rate", "1"), 2, "no flag --rate"),
                (("publish", "logs", ".", "--readers"), 2, "a value must follow"),
                (("publish", "logs", ".", "--readers", "bob"), 2, "bob"),
                (("pull", "shore", "logs", ".", "--writers="), 2, "a value must follow"),
                (("pull", "shore", "logs", ".", "--rate=fast"), 2, "bytes a second"),
                (("pull", "shore", "logs", ".", "--deletes=no"), 2, "takes no value"),
                (("pull", "nobody", "logs", "."), 1, "no link to nobody"),
                (("items", "logs"), 1, "holds no folder logs")):
            self.assertIn(why, self.files(self.ship, *words, status=status, cwd=self.source).stderr)

    def test_a_relative_directory_is_the_callers(self):
        self.files_pair()
        write(self.source, {"a": b"1"})
        self.files(self.shore, "publish", "logs", "source", "--readers=everyone", cwd=self.folder)
        self.files(self.ship, "pull", "shore", "logs", "copy", cwd=self.folder)
        self.assert_in_step()

    def test_the_node_and_its_service_must_be_running(self):
        node = self.node("bare")
        self.assertIn("`services:`", self.files(node, "account", status=1).stderr)
        node.stop()
        self.assertIn("no node is running", self.files(node, "account", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
