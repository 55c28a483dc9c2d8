"""Who may include and link what, as doc/architecture.md says."""

import re
import unittest
from pathlib import Path

from rig import BUILD, SOURCE, run

CORE = SOURCE / "core"
# Libraries for plugins, which are built on the public headers as plugins are.
BESIDE_THE_CORE = {"http", "nats"}
# Folders that are no plugin, but parts that are compiled into several.
SHARED_PARTS = {SOURCE / "handlers/common", SOURCE / "handlers/markup"}
CORE_LIBRARIES = {"c", "m", "dl", "pthread", "event_core", "ssl", "crypto", "lz4", "zstd", "z", "yaml-0",
                  "jansson", "asan", "ubsan"}


def layers(heading):
    """The first column of the table that has this heading."""
    table = (SOURCE / "doc/architecture.md").read_text().split(f"| In `{heading}` |")[1].split("\n\n")[0]
    return re.findall(r"(?m)^\| `(\w+)` \|", table)


def folders(parent):
    return sorted(path for path in parent.iterdir() if any(path.glob("**/*.[ch]")))


def includes(folder, *search_path):
    """Each source, with each file of this tree that it includes by whatever spelling."""
    for source in folder.rglob("*.[ch]"):
        for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.+?)[">]', source.read_text()):
            places = (place / name for place in (source.parent, *search_path, CORE / "include", CORE, SOURCE))
            if header := next(filter(Path.is_file, places), None):
                yield source, header.resolve()


class Includes(unittest.TestCase):
    def assert_keeps_to(self, folder, allowed, *search_path):
        self.assertEqual([f"{source.relative_to(SOURCE)} includes {header.relative_to(SOURCE)}"
                          for source, header in includes(folder, *search_path)
                          if not any(map(header.is_relative_to, [folder, CORE / "include", *allowed]))], [])

    def assert_layered(self, parent, names):
        for at, name in enumerate(names):
            self.assert_keeps_to(parent / name, [parent / above for above in names[:at]], parent)

    def test_a_plugin_includes_only_its_own_headers_and_the_public_ones(self):
        for kind in "handlers", "transports", "plugins":
            for plugin in folders(SOURCE / kind):
                shared = SHARED_PARTS if kind == "handlers" else []
                self.assert_keeps_to(plugin, shared, plugin, plugin.parent)
        for folder in SOURCE / "doc/example", CORE / "include", *(CORE / name for name in BESIDE_THE_CORE):
            self.assert_keeps_to(folder, [])

    def test_a_folder_of_the_core_includes_only_those_above_it(self):
        names = layers("core/")
        self.assertEqual({folder.name for folder in folders(CORE)}, {*names, *BESIDE_THE_CORE, "include"})
        self.assert_layered(CORE, names)

    def test_a_folder_of_the_core_calls_none_below_it_by_way_of_a_public_header(self):
        later = set()
        for name in reversed(layers("core/")):
            text = "".join(map(Path.read_text, (CORE / name).rglob("*.[ch]")))
            self.assertEqual(later & set(re.findall(r"\b(ibid_\w+)\(", text)), set(), name)
            later |= set(re.findall(r"(?m)^(?!static)\w.*\b(ibid_\w+)\([^;{]*\)\n\{", text))
        self.assertIn("ibid_command_say", later)

    def test_a_folder_of_a_large_plugin_includes_only_those_above_it(self):
        for plugin in "plugins/files/", "plugins/fossil/":
            names = layers(plugin)
            self.assertEqual({folder.name for folder in folders(SOURCE / plugin)}, set(names))
            self.assert_layered(SOURCE / plugin, names)


class Linking(unittest.TestCase):
    def test_the_core_links_no_library_that_only_plugins_need(self):
        for file, own in ("libibid.so", set()), ("ibid", {"ibid"}):
            dynamic = run("readelf", "-d", BUILD / ".libs" / file, check=True).stdout
            needed = set(re.findall(r"\(NEEDED\).*\[lib(.+?)(?:-[\d.]{3,})?\.so", dynamic))
            self.assertIn("c", needed)
            self.assertEqual(needed - CORE_LIBRARIES - own, set(), file)

    def test_every_exported_symbol_is_in_a_public_header(self):
        declared = set(re.findall(r"\w+", "".join(map(Path.read_text, (CORE / "include").rglob("*.h")))))
        for library in (BUILD / ".libs").glob("libibid*.so"):
            symbols = set(run("nm", "-Dj", "--defined-only", library, check=True).stdout.split())
            self.assertTrue(symbols)
            self.assertEqual(symbols - declared - {"ibid_main"}, set(), library.name)


if __name__ == "__main__":
    unittest.main()
