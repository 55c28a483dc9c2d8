"""Which handler takes a body, and what counts as the same reply."""

import json
import re
import unittest

from rig import Case, ibid, readings

ROWS = range(60)


def xml(level):
    ports = "".join(f'<port id="p{row}"><level>{row or level}</level></port>' for row in ROWS)
    return f"<tides>{ports}</tides>"


def html(level):
    return "<!DOCTYPE html><table>" + "".join(f"<tr><td>port {row}<td>{row or level}" for row in ROWS)


def json_lines(level):
    return "".join(f'{{"port": "p{row}", "level": {row or level}}}\n' for row in ROWS)


def metrics(level):
    return "# TYPE level gauge\n" + "".join(f'level{{port="p{row}"}} {row or level}\n' for row in ROWS)


def csv(level):
    return "\ufeffport,level,sea\r\n" + "".join(f"p{row},{row or level},calm\r\n" for row in ROWS)


class Choice(Case):
    """Strict has no byte deltas to fall back on, so there a small diff is the handler's doing."""

    def setUp(self):
        super().setUp()
        self.pair(wire="strict", security="plain")

    def assert_diffs_finely(self, handler, page):
        answers = [self.cross(page(level), headers={"Content-Type": "application/octet-stream"})
                   for level in (3, 3, 12.75)]

        self.assertEqual([answer.verdict for answer in answers], ["full", "same", "diff"])
        self.assertEqual(answers[-1].details["handler"], handler)
        self.assertLess(answers[-1].cost, 100)

    def test_json(self):
        self.assert_diffs_finely("json", lambda level: readings(depth=level))

    def test_json_lines(self):
        self.assert_diffs_finely("json", json_lines)

    def test_xml(self):
        self.assert_diffs_finely("xml", xml)

    def test_html(self):
        self.assert_diffs_finely("html", html)

    def test_prometheus_metrics_are_text(self):
        self.assert_diffs_finely("text", metrics)

    def test_csv_from_a_spreadsheet_is_text(self):
        self.assert_diffs_finely("text", csv)

    def test_malformed_json_falls_to_text(self):
        self.assert_diffs_finely("text", lambda level: readings(depth=level)[:-1])

    def test_very_deep_json_falls_to_text(self):
        self.assert_diffs_finely("text", lambda level: "[" * 5000 + f" {level} " + "]" * 5000)

    def test_badly_nested_xml_falls_to_html(self):
        self.assert_diffs_finely("html", lambda level: xml(level).replace("</port>", "", 1))

    def test_json_in_utf16_falls_to_raw(self):
        self.assertEqual(self.cross(readings().encode("utf-16")).details["handler"], "raw")

    def test_a_body_may_change_its_kind(self):
        bodies = [readings(), xml(1), b"\0\1\2", metrics(1), readings()]

        self.assertEqual([self.cross(body).details["handler"] for body in bodies],
                         ["json", "xml", "raw", "text", "json"])


class Sharing(Case):
    def test_ends_that_differ_use_what_they_share_and_status_names_the_rest(self):
        self.pair(ship_pipeline={"handlers": ["json", "text"]}, shore_pipeline={"handlers": ["xml", "text"]})

        self.cross(readings())
        answer = self.cross(readings(depth=3))

        self.assertEqual((answer.verdict, answer.details["handler"]), ("diff", "text"))
        self.assertRegex(ibid("status", "-c", self.ship.file).stdout,
                         r'this node has them: json\S*\n.*that peer has them: xml\S*\n')


CANONICAL = {"compare": "canonical"}


class Comparison(Case):
    respelt = json.dumps(json.loads(readings()), indent=2, sort_keys=True)

    def canonical_pair(self):
        self.pair(ship_pipeline=CANONICAL, shore_pipeline=CANONICAL)

    def test_by_default_every_reply_arrives_as_the_origin_wrote_it(self):
        self.pair()

        for bodies in ((readings(), self.respelt), ('{"amps":1e-10}', '{"amps":9e-10}'),
                       ("<a x='1'/>", '<a x="1"/>')):
            self.assertNotIn("same", self.verdicts(*bodies))

    def test_canonical_never_answers_with_the_reply_to_another_request(self):
        self.canonical_pair()

        for number, target in enumerate(["/amps?channel=A", "/amps?channel=B", "/amps?channel=C"], 1):
            self.assertNotEqual(self.cross(readings(amps=number * 1e-10), target).verdict, "same")

    def test_canonical_answers_a_respelt_reply_with_the_held_one(self):
        self.canonical_pair()
        self.cross(readings())

        self.origin.serve(self.respelt)
        answer = self.ship.get()

        self.assertEqual((answer.verdict, answer.text), ("same", readings()))

    def test_a_diff_is_exact_even_under_canonical(self):
        self.canonical_pair()

        self.assertEqual(self.verdicts(readings(), self.respelt.replace("12.5", "12.60")), ["full", "diff"])

    def test_a_changed_header_is_never_the_same(self):
        self.canonical_pair()
        self.cross(readings(), headers={"ETag": '"1"'})

        self.assertEqual(self.cross(self.respelt, headers={"ETag": '"2"'}).headers["ETag"], '"2"')

    def test_tiny_changes_cannot_add_up_unseen(self):
        self.canonical_pair()
        verdicts = set()

        for step in range(12):
            depth = 0.5 + step * 4e-10
            self.origin.serve(readings(depth=depth))
            answer = self.ship.get()
            verdicts.add(answer.verdict)
            self.assertAlmostEqual(json.loads(answer.body)["depth"], depth, delta=1e-9)
        self.assertEqual(verdicts, {"full", "same", "diff"})

    def assert_exact(self, **how):
        verdicts = self.verdicts(readings(), self.respelt, self.respelt, **how)
        self.assertEqual(verdicts, ["full", "diff", "same"])

    def test_exact_at_the_asking_end_wins(self):
        self.pair(shore_pipeline=CANONICAL)
        self.assert_exact()

    def test_exact_at_the_answering_end_wins(self):
        self.pair(ship_pipeline=CANONICAL)
        self.assert_exact()

    def test_a_range_is_exact(self):
        self.canonical_pair()
        self.assert_exact(request_headers={"Range": "bytes=0-"}, status=206)

    def test_a_signed_reply_is_exact_and_keeps_its_date(self):
        self.canonical_pair()
        signed = {"Signature": "sig1=:c2lnbmVk:", "Date": "Mon, 01 Jan 2024 00:00:00 GMT"}

        self.assert_exact(headers=signed)
        self.assertEqual(self.ship.get().headers["Date"], signed["Date"])

    def test_a_request_is_exact(self):
        self.canonical_pair()

        for body in readings(), self.respelt:
            self.ship.post("/log", body)
            self.assertEqual(self.origin.requests[-1].body, body.encode())


class Labels(Case):
    HANDLER = """#include <ibid/handler.h>
        struct part { uint64_t size, gained; };
        static const struct ibid_option part_rows[] = {
            {IBID_OPTION(struct part, size, NUMBER)}, GAINED(struct part) {0}};
        static const struct ibid_options part = {part_rows, sizeof(struct part)};
        struct book { const char *file; uint64_t size, gained; };
        static const struct ibid_option book_rows[] = {
            {IBID_OPTION(struct book, file, PATH), .required = true},
            {IBID_OPTION(struct book, size, NUMBER), .fallback = "3"}, GAINED(struct book) {0}};
        static const struct ibid_options book = {book_rows, sizeof(struct book)};
        struct settings {
            const char *table; struct part one; struct ibid_groups many; struct book book; uint64_t gained; };
        static const struct ibid_option rows[] = {
            {IBID_OPTION(struct settings, table, PATH)},
            {IBID_OPTION(struct settings, one, GROUP), .group = &part},
            {IBID_OPTION(struct settings, book, GROUP), .group = &book},
            {IBID_OPTION(struct settings, many, GROUPS), .group = &part}, GAINED(struct settings) {0}};
        IBID_HANDLER(.name = "nested", .options = {rows, sizeof(struct settings)});"""

    def build(self, gained_row=""):
        self.build_plugin("nested", self.HANDLER, f"-DGAINED(type)={gained_row}")

    def labels(self, *settings):
        self.plan_pair(security="plain",
                       ship_pipeline={"handlers": [{"type": "nested", **each} for each in settings]})
        self.ship.config["plugin_path"] = [self.folder]
        self.start_pair()
        self.await_link()
        self.ship.stop()
        return re.findall(rb"nested(?:#\w{8})?", bytes(self.relay.out.crossed))

    def test_each_setting_has_its_own_which_outlasts_a_new_option(self):
        five = {"size": 5}
        settings = ({"one": five}, {"one": {"size": 6}}, {"many": [five]}, {"many": [five, {}]},
                    {"many": [{}, five]}, {"book": {"file": "a"}}, {"book": {"file": "a", "size": 0}},
                    {"book": {"file": "a", "size": 5}})
        self.build()
        before = self.labels(*settings)
        self.assertEqual(len(set(before)), len(settings))
        self.assertIn(b"nested", before)

        self.build('{IBID_OPTION(type, gained, NUMBER), .fallback = "7"},')
        self.assertEqual(self.labels(*settings), before)

    def test_two_uses_may_not_differ_only_in_a_path(self):
        self.build()
        node = self.new_node("shore", plugin_path=[self.folder], pipelines=[
            {"match": {"host": name}, "origin": self.origin.url,
             "handlers": [{"type": "nested", "table": name}]}
            for name in ("north", "south")])

        self.assert_mistaken(node, "two uses of the nested handler differ only in a path")


if __name__ == "__main__":
    unittest.main()
