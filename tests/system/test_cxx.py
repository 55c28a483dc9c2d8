"""The public headers serve C++ too."""

import re
import unittest

from rig import BUILD, SOURCE, Case, run

INCLUDE = SOURCE / "core/include"
HEADERS = sorted((INCLUDE / "ibid").glob("*.h"))
# C++ warns of each member that a designated initializer leaves out.
STRICT = "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-missing-field-initializers"


class Cxx(Case):
    def compile(self, *arguments, **options):
        result = run("g++", "-std=c++20", *STRICT, f"-I{INCLUDE}", *arguments, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_each_header_compiles_alone(self):
        self.compile("-fsyntax-only", "-xc++", *HEADERS)

    def test_the_headers_compile_together_and_give_their_functions_c_linkage(self):
        declared = set(re.findall(r"\b(ibid_\w+)\(", "".join(header.read_text() for header in HEADERS)))
        exported = run("nm", "-D", "--defined-only", *(BUILD / ".libs").glob("libibid*.so")).stdout.split()
        functions = declared.intersection(exported)
        source = "".join(f"#include <ibid/{header.name}>\n" for header in HEADERS)
        source += "".join(f"auto *use_{name} = &{name};\n" for name in functions)

        assembly = self.compile("-S", "-o-", "-xc++", "-", input=source)

        self.assertIn("ibid_span_cut", functions)
        self.assertEqual(functions - set(re.findall(r"\w+", assembly)), set())

    def test_a_plugin_of_each_kind_loads_and_runs(self):
        for kind in "handler", "filter", "transport", "store", "service":
            self.compile("-shared", "-fPIC", f"-D{kind.upper()}", f'-DNAME="my_{kind}"',
                         "-o", self.folder / f"my_{kind}.so", SOURCE / "tests/mock/every_kind.cpp")
        node = self.node(
            "ship", plugin_path=[self.folder], store={"type": "my_store", "word": "a"},
            links=[{"transport": "my_transport", "peer": "shore", "word": "b"}],
            services=[{"type": "my_service", "word": "c"}],
            pipelines=[{"via": "shore", "handlers": [{"type": "my_handler", "word": "d"}],
                        "filters": [{"type": "my_filter", "word": "ahoy"}]}])

        answer = node.get()
        node.stop()

        self.assertEqual((answer.text, answer.headers["Language"]), ("ahoy", "C++"))
        self.assertIn("my_service has stopped", node.log)
        del node.config["store"]["word"]
        self.assert_mistaken(node, '"word"')


if __name__ == "__main__":
    unittest.main()
