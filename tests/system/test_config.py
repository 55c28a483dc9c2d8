"""Configs as people write them, and what `ibid check` says of their mistakes."""

import shutil
import unittest

from rig import SOURCE, Case, ibid

GOOD = """\
node: ship
secret_file: link.secret
state_dir: state
links:
  - transport: tcp
    peer: shore
    connect: "127.0.0.1:9009"
    mode: semantic
    keepalive: 60s
pipelines:
  - via: shore
    handlers: [json, text]
"""


class Checking(Case):
    def check(self, text, command="check"):
        (self.folder / "ship.yaml").write_bytes(text.encode())
        return ibid(command, "-c", "ship.yaml", cwd=self.folder)

    def assert_accepted(self, text):
        result = self.check(text)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "ship.yaml: ok\n", ""))

    def assert_mistake(self, text, line, *words, command="check"):
        result = self.check(text, command)
        self.assertEqual(result.returncode, 2, result.stderr)
        self.assertRegex(result.stderr, rf"^ship\.yaml:{line}: .*\n$")
        for each in words:
            self.assertIn(each, result.stderr)


class Accepted(Checking):
    def test_the_examples(self):
        for name in "ship.yaml", "shore.yaml":
            result = ibid("check", "-c", shutil.copy(SOURCE / "etc" / name, self.folder))
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_checking_creates_nothing(self):
        self.assert_accepted(GOOD)
        self.assertFalse((self.folder / "state").exists())

    def test_a_config_and_a_secret_saved_on_windows(self):
        self.secret.write_bytes(b"\xef\xbb\xbf" + self.secret.read_bytes().replace(b"\n", b"\r\n"))
        self.assert_accepted("\ufeff" + GOOD.replace("\n", "\r\n"))

    def test_anchors_and_merges(self):
        anchored = GOOD.replace("- via", "- &usual\n    via")
        self.assert_accepted(anchored + "  - {<<: *usual, match: {from: shore}}\n")


class Networks(Checking):
    def test_a_placeholder_needs_a_host_to_fill_it(self):
        self.assert_mistake(GOOD.replace("via: shore", 'via: "{peer}"'), 11, "must match a host")
        self.assert_mistake(GOOD + '    match: {host: "{vessel}.fleet"}\n', 13, "{peer} once")

    def test_via_mesh_needs_the_mesh(self):
        meshed = GOOD.replace("via: shore", "via: [shore, mesh]")
        self.assert_mistake(meshed, 11, 'no top-level "mesh"')
        self.assert_accepted(meshed + "mesh:\n")

    def test_hosts_and_patterns_are_bare_names(self):
        self.assert_mistake(GOOD + 'mesh:\n  advertise: ["*.ship"]\n', 14, "wildcard")
        self.assert_mistake(GOOD + 'mesh:\n  accept: ["ship:80"]\n', 14, "ship:80")
        self.assert_mistake(GOOD + 'mesh:\n  accept_from:\n    shore: "a/b"\n', 15, "a/b")
        self.assert_mistake(GOOD + 'mesh:\n  accept_from:\n    shroe: "*"\n', 15, 'closest: "shore"')


class Words(Checking):
    def test_a_misspelt_key_gets_the_nearest_word(self):
        self.assert_mistake(GOOD.replace("keepalive", "keepalvie"), 9, '"keepalvie"', '"keepalive"')

    def test_a_misspelt_plugin_option_gets_the_nearest_word(self):
        self.assert_mistake(GOOD.replace("connect", "conect"), 7, '"conect"', '"connect"')

    def test_a_misspelt_choice_gets_the_nearest_word(self):
        self.assert_mistake(GOOD.replace("semantic", "semantik"), 8, '"semantik"', '"semantic"')

    def test_a_misspelt_peer_gets_the_nearest_word(self):
        self.assert_mistake(GOOD.replace("via: shore", "via: shroe"), 11, '"shroe"', '"shore"')

    def test_a_word_that_is_like_none_gets_no_hint(self):
        for text in (GOOD + "banana: 1\n", GOOD.replace("semantic", "slow"),
                     GOOD.replace("via: shore", "via: hub")):
            self.assertNotIn("closest", self.check(text).stderr)
        self.assert_mistake(GOOD + "banana: 1\n", 13, "ibid keys")

    def test_part_of_a_key_gets_the_whole(self):
        self.assert_mistake(GOOD.replace("secret_file", "secret"), 2, 'closest: "secret_file"')

    def test_a_pattern_of_hosts_gets_its_right_spelling(self):
        for host in '"*.fleet"', "*.fleet", "{peer}.fleet":
            self.assert_mistake(GOOD + f"    match: {{host: {host}}}\n", 13, 'write "{peer}.fleet"')
            self.assert_mistake(GOOD + f"    match:\n      host: {host}\n", 14, 'write "{peer}.fleet"')
        self.assert_mistake(GOOD.replace("via: shore", "via: {peer}"), 11, 'via: "{peer}"')
        self.assert_mistake(GOOD + "mesh: {accept: [*.ship]}\n", 13, 'write "*.ship"')
        self.assert_mistake(GOOD + '    match: {host: "*"}\n', 13, "leave it out")

    def test_lines_are_counted_alike_with_a_bom_and_crlf(self):
        self.assert_mistake("\ufeff" + GOOD.replace("60s", "soon").replace("\n", "\r\n"), 9, '"soon"')

    def test_a_value_out_of_range_gets_the_limit(self):
        self.assert_mistake(GOOD.replace("60s", "5ms"), 9, "at least 1s")

    def test_a_missing_key_is_named(self):
        self.assert_mistake(GOOD.replace("node: ship\n", ""), 1, 'needs "node"')

    def test_a_missing_secret_points_to_keygen(self):
        self.assert_mistake(GOOD.replace("link.secret", "lost.secret"), 2, "lost.secret", "ibid keygen")

    def test_run_reports_a_mistake_as_check_does(self):
        self.assert_mistake(GOOD + "    origin: http://localhost\n", 11, "exclude each other", command="run")


class Files(Checking):
    def test_a_missing_file(self):
        result = ibid("check", "-c", "nowhere.yaml", cwd=self.folder)

        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, "nowhere.yaml.*No such file")

    def test_an_empty_file(self):
        self.assert_mistake("", 1, "empty")

    def test_a_tab(self):
        self.assert_mistake(GOOD.replace("    mode", "\tmode"), 8, "indent with spaces")

    def test_what_comes_with_text_copied_from_a_page(self):
        self.assert_mistake(f"```yaml\n{GOOD}```\n", 1, "Markdown")
        self.assert_mistake(GOOD.replace("state_dir: ", "state_dir:\xa0"), 3, "no-break space")
        self.assert_mistake(GOOD.replace("state_dir: ", "state_dir: \xa0"), 3, "no-break space")
        self.assert_mistake(GOOD.replace("    mode", "\xa0\xa0\xa0\xa0mode"), 8, "no-break space")

    def test_a_duplicate_key(self):
        self.assert_mistake(GOOD + "state_dir: other\n", 13, '"state_dir" is already set on line 3')

    def test_an_alias_cycle(self):
        self.assert_mistake(GOOD + "services: &self [*self]\n", 13, "cycle")

    def test_an_alias_bomb(self):
        levels = [f"&a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 12)]
        self.assert_mistake(GOOD + f"services: [&a0 x, {', '.join(levels)}]\n", 13, "counting each alias")

    def test_deep_nesting(self):
        self.assert_mistake(GOOD + "services: " + "[" * 2000 + "]" * 2000, 13, "nested more than")

    def test_an_oversized_file(self):
        self.assert_mistake(GOOD + "# padding\n" * 200_000, 1, "larger than")

    def test_each_limit_of_the_file_holds_at_its_value(self):
        def listed(items):
            return GOOD + f"services: [{', '.join(items)}]\n"

        def values(count):
            """The rest of the file has 31, counting each key, list and map."""
            rows, rest = divmod(count - 31, 100)
            return listed([f"&row [{'x, ' * 99}]", *["*row"] * (rows - 1), *["x"] * rest])

        for most, complaint, text in [
                (200000, "counting each alias", values),
                (63, '"node"', lambda size: GOOD.replace("ship", "s" * size)),
                (86400000, "at most 1d", lambda time: GOOD.replace("60s", f"{time}ms")),
                (1000000, '"max_active"', lambda count: GOOD + f"max_active: {count}"),
                (1 << 50, "at most 1024TiB", lambda size: GOOD + f"    queue: {{max: {size}}}"),
                (4096, "4096 hosts", lambda count: GOOD + f"mesh: {{advertise: {list(range(count))}}}"),
                (253, '"advertise"', lambda size: GOOD + f"mesh: {{advertise: {'h' * size}}}"),
                (1 << 20, "larger than", lambda size: GOOD.ljust(size, "#")),
                (32, "nested more than", lambda depth: listed(["[" * (depth - 1) + "]" * (depth - 1)])),
                (256, "keys in one", lambda count: listed([str({f"k{key}": 1 for key in range(count)})])),
                (1024, "anchors", lambda count: listed(f"&a{anchor} x" for anchor in range(count)))]:
            with self.subTest(complaint):
                self.assertNotIn(complaint, self.check(text(most)).stderr)
                self.assertIn(complaint, self.check(text(most + 1)).stderr)

    def test_a_second_document(self):
        self.assert_mistake(GOOD + "---\n" + GOOD, 13, "second YAML document")


class Plugins(Checking):
    def test_a_second_entry_for_a_service_that_has_only_one(self):
        self.assert_mistake(GOOD + "services:\n  - type: files\n  - type: files\n", 15, "only one files",
                            "line 14")

    WITH_ODD = GOOD.replace("text", "odd") + "plugin_path: [.]\n"

    def build_odd(self, source):
        self.build_plugin("odd", "#include <ibid/handler.h>\n" + source)

    def test_a_missing_plugin_gets_the_nearest_name(self):
        self.assert_mistake(GOOD.replace("json", "jsno"), 12, 'no handler "jsno"', '"json"')

    def test_a_plugin_of_the_wrong_kind(self):
        self.assert_mistake(GOOD.replace("json", "tcp"), 12, '"tcp" is a transport, not a handler')

    def test_a_plugin_for_another_abi(self):
        self.build_odd('#undef IBID_ABI\n#define IBID_ABI 999\nIBID_HANDLER(.name = "odd");\n')
        self.assert_mistake(self.WITH_ODD, 12, "odd.so", "ABI 999", "rebuild it")

    def test_a_plugin_built_when_its_struct_was_shorter_still_loads(self):
        self.build_odd("const struct { IBID_PLUGIN_MEMBERS; } ibid_plugin =\n"
                       '    {{IBID_ABI, IBID_KIND_HANDLER, sizeof ibid_plugin}, "odd"};\n')
        self.assert_accepted(self.WITH_ODD)

    def test_a_library_that_is_no_plugin(self):
        self.build_odd("int other;\n")
        self.assert_mistake(self.WITH_ODD, 12, "declares no ibid plugin")

    def test_a_file_that_is_no_library(self):
        (self.folder / "odd.so").write_text("odd")
        self.assert_mistake(self.WITH_ODD, 12, "cannot use", "odd.so")


if __name__ == "__main__":
    unittest.main()
