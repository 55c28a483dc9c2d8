"""A handler and the rule that it breaks are named by `ibid test-handler`, by `estimate` and in the log."""

import json
import re
import unittest

from rig import Case, Reply, ibid
from rig.files import MOCKS

BODY = "[1, 2, 345]"
MARK_RULES = {
    "outside": "fields lie inside the body: field 2 has 11 bytes from byte 1, in a body of 11",
    "overlap": "fields are in order and do not overlap: field 2 begins at byte 0, but field 1 ends at byte 1",
    "many": "a message has at most 1048576 fields",
    "key": "keys lie inside the body: a key of 9 bytes",
    "wide": "an integer field has 1 to 8 bytes: field 2 has 10",
    "flags": "an integer's flags are IBID_SIGNED and IBID_BIG_ENDIAN: field 2 has the flags 0x4",
}
OTHER_RULES = {
    "fickle": "the same bytes always get the same answer: its marks differed",
    "fickle_equal": "the same bytes always get the same answer: `equal` differed",
    "writes": "the body is left unchanged",
    "slow": "a body takes at most 20 ms of CPU time",
    "exits": "callbacks return: it exited with status 0",
}
SAMPLES = {
    "json": ['{"id":12,"a":[0.5,-3e2,true,null,{}],"b":{"x":"é\\n\\u00e9","y":[[]]}}', '{"a":1}\n{"a":2}\n'],
    "xml": ['<?xml v?><!DOCTYPE r [<!A "b">]><r a="1" b=\'\'><!--c--><e id="2"/><n></n><![CDATA[x]]>t</r>'],
    "html": ['<!doctype html><p id=1 hidden b="2">a < b<br/><script>a<b</script><!--c--><td></td>'],
    "text": ['# HELP a1 2\na:b{c="\\"",d="e"} 1e3 17 # 4\nup NaN\n', 'a,"b""",\r\n1,,-2\r\n',
             'a b: c\nd=\n10:00 e="f\\"" g=1. x2.'],
    "raw": ["\0\1"],
}


def broke(rule):
    return f"handler faulty broke the rule that {rule}"


def faulty(fault):
    return {"type": "faulty", "fault": fault}


class Rules(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "faulty.so").symlink_to((MOCKS / "faulty.so").resolve(strict=True))
        (self.folder / "sample").write_text(BODY)

    def ibid(self, *arguments):
        return ibid(*arguments, cwd=self.folder)

    def check(self, fault, *arguments):
        return self.ibid("test-handler", "faulty", "--plugin-path", ".", "--option", f"fault={fault}",
                         *arguments)

    def config(self, *handlers):
        (self.folder / "node.yaml").write_text(json.dumps({
            "node": "shore", "state_dir": "state", "plugin_path": ".",
            "pipelines": [{"origin": self.origin.url, "handlers": handlers}]}))
        return "-c", "node.yaml"

    def test_the_shipped_handlers_pass(self):
        for handler, bodies in SAMPLES.items():
            files = [self.folder / f"{handler}-{number}" for number in range(len(bodies))]
            for file, body in zip(files, bodies):
                file.write_bytes(body.encode())

            result = self.ibid("test-handler", handler, *files)

            self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
            taken = re.findall(r"fields; (\d+) of 1000 mutations taken", result.stdout)
            self.assertEqual([int(count) > 20 for count in taken], [True] * len(bodies), result.stdout)

    def test_each_rule_is_named_once(self):
        self.assertRegex(self.check("none", "sample").stdout,
                         r"^sample: 1 records, 1 fields; .*\nhandler faulty passed\n$")
        for fault, rule in {**MARK_RULES, **OTHER_RULES}.items():
            result = self.check(fault, "sample", "--count", "2")
            self.assertEqual((result.returncode, result.stdout.count(broke(rule))), (1, 1), result.stdout)
            self.assertIn("handler faulty failed", result.stderr)

    def test_a_hang_is_ended(self):
        result = self.check("hangs", "sample", "--timeout", "50ms")

        self.assertEqual((result.returncode, result.stdout),
                         (1, f"sample: {broke('callbacks return')}: it was still running after 50ms\n"))

    def test_the_mutation_that_crashes_a_handler_follows_the_seed_and_can_be_saved(self):
        first, again, *others = (self.check("overread", "sample", "--save", "found", "--seed", seed).stdout
                                 for seed in "11234")

        self.assertRegex(first, rf"^sample, mutation \d+: {broke('callbacks return')}: it crashed")
        self.assertEqual(first, again)
        self.assertNotEqual({first}, set(others))
        saved = first.split()[-1]
        self.assertIn(f"{saved}: {broke('callbacks return')}", self.check("overread", saved).stdout)

    def test_every_use_in_a_config_is_tested(self):
        result = self.ibid("test-handler", "faulty", "sample", *self.config(faulty("none"), faulty("key")))

        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout,
                         f"set 1 .*\nsample: 1 records.*\nWith set 2 .*\nsample: {broke('keys')}")
        self.assertEqual(self.ibid("test-handler", "faulty", "sample", *self.config("json")).returncode, 0)

    def test_mistakes_and_samples_that_prove_nothing(self):
        (self.folder / "empty").touch()
        for status, words, result in [
                (1, "took none of the samples", self.ibid("test-handler", "xml", "sample")),
                (1, "empty is empty", self.check("none", "empty")),
                (1, "cannot read absent", self.check("none", "absent")),
                (2, "something is missing", self.check("none")),
                (2, "faulty", self.ibid("test-handler", "faulty", "sample")),
                (2, 'closest: "overlap"', self.check("overlop", "sample")),
                (2, "NAME=VALUE", self.check("none", "sample", "--option", "fault")),
                (2, "given twice", self.check("none", "sample", "--option", "fault=key")),
                (2, "leave out", self.check("none", "sample", *self.config("json")))]:
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertIn(words, result.stderr)

    def test_estimate_warns_once(self):
        for fault, rule in MARK_RULES.items():
            for flag in "--fields", "--json":
                result = self.ibid("estimate", flag, *self.config(faulty(fault), "json"), "sample", "sample")
                self.assertEqual((result.returncode, result.stderr.count(broke(rule))), (0, 1), result.stderr)

    def test_a_node_logs_each_rule_once_and_carries_on(self):
        self.plan_pair()
        for node in self.shore, self.ship:
            node.config["plugin_path"] = [self.folder]
            node.config["pipelines"][0]["handlers"] = [faulty("overlap"), faulty("key"), "json"]
            node.start()
        self.await_link()
        self.origin.answer = lambda request: Reply(request.body)

        for body in (f"[1, 2, {last}]" for last in range(345, 350)):
            answer = self.ship.post("/", body)
            self.assertEqual((answer.text, answer.details["handler"]), (body, "json"))

        for fault in "overlap", "key":
            self.assertEqual(self.shore.log.count(broke(MARK_RULES[fault])), 1, self.shore.log)


if __name__ == "__main__":
    unittest.main()
