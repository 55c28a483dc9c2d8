"""ibid's time_t has 64 bits even where its libraries' has 32. `./dev test --32-bit` tries a whole build."""

import re
import shlex
import unittest

from rig import BUILD, SOURCE, run

LIBC = "#include <stdio.h>\n#include <sys/time.h>\n#include <time.h>\n"
OTHER_LIBRARIES = ["event2/event.h", "event2/util.h", "openssl/ssl.h", "openssl/x509v3.h", "openssl/ocsp.h"]


def own_flags():
    rule = "flags: ; @printf '%s\\n' $(filter -D%,$(AM_CPPFLAGS)) $(filter -DSIZEOF_%,$(DEFS))"
    return shlex.split(run("make", "-s", "--no-print-directory", "-o", "Makefile", "-C", BUILD,
                           "--eval", rule, "flags", check=True).stdout)


def size_in_32_bits(header, name, *flags):
    source = f'#include "{header}"\nconst int size = sizeof({name});\n'
    result = run("cc", "-m32", f"-I{SOURCE}/core/include", *flags, "-S", "-o-", "-xc", "-", input=source)
    assert result.returncode == 0, result.stderr
    return int(re.search(r"size:\s+\.long\s+(\d+)", result.stdout)[1])


@unittest.skipIf(run("cc", "-m32", "-fsyntax-only", "-xc", "-", input=LIBC).returncode, "needs gcc-multilib")
class Compiled(unittest.TestCase):
    def test_dates_pass_2038(self):
        self.assertEqual([size_in_32_bits("time.h", "time_t", *flags) for flags in ([], own_flags())], [4, 8])

    def test_berkeley_db_keeps_its_own_layout(self):
        # What configure would find there.
        flags = [re.sub(r"(SIZEOF_TIME_T)=\d", r"\1=4", flag) for flag in own_flags()]
        for handle in "DB_ENV", "DB":
            self.assertEqual(size_in_32_bits(SOURCE / "plugins/bdb/database.h", handle, *flags),
                             size_in_32_bits("db.h", handle, "-D_FILE_OFFSET_BITS=64"))


class Passed(unittest.TestCase):
    def test_no_other_library_is_handed_a_time(self):
        text = run("cc", "-E", "-P", "-xc", "-", input="".join(f"#include <{h}>\n" for h in OTHER_LIBRARIES),
                   check=True).stdout
        takers = {found[1] for declaration in text.split(";")
                  if re.search(r"\b(time_t|timeval)\b", declaration)
                  if (found := re.search(r"\b((?:ev[eu]|[A-Z])\w+)\s*\(", declaration))}
        self.assertLessEqual({"event_add", "X509_cmp_time"}, takers)

        calls = {(source.name, line.strip())
                 for part in ("cli", "core", "lib", "plugins", "transports", "handlers")
                 for source in (SOURCE / part).rglob("*.[ch]") for line in source.read_text().splitlines()
                 if takers & set(re.findall(r"(\w+)\(", line)) or "event_struct.h" in line}
        self.assertEqual(calls, {("reactor.c", "if (event_add(watch->event, NULL) != 0)")})

    def test_no_public_header_depends_on_it(self):
        for header in (SOURCE / "core/include").rglob("*.h"):
            self.assertNotRegex(header.read_text(), r"\b(time_t|off_t|timeval|timespec|struct stat)\b")


if __name__ == "__main__":
    unittest.main()
