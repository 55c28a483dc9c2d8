"""Awkward Fossil histories, written card by card."""

import datetime
import hashlib
import random

from .fossil import structural

SIGNED = (b"-----BEGIN PGP SIGNED MESSAGE-----\r\nHash: SHA1\r\n\r\n%s"
          b"-----BEGIN PGP SIGNATURE-----\n\niD8DBQFG\n-----END PGP SIGNATURE-----\n")

WIKI_TEXT = """See [abc1], [ABC2 | this], [/info/abc3], [abc], [Home] and [ abc4].
<nowiki>[bad1]</nowiki> [abc5] <verbatim>[bad2]</verbatim> <b>[abc6]</b>
<a href="[bad5]">[abc7]</a> <verbatim id="v">[bad3]</verbatim>[bad4]</verbatim id="v"> [bad6]"""

MARKDOWN_TEXT = """[bad0] [a](abc1) *[b](/info/abc2)* `[c](bad1)` [d][ref] ![e](bad2) [f]( <abc3> "title")
\\[g](bad3) [Short] [two
lines](abc8)

    [h](bad4)

```
[i](bad5)

[i](bad6)
```

 * item

    [j](abc4)

[ref]: abc5
[short]: /info/abc6
[unused]: bad7
"""


def word(text):
    return text.replace("\\", "\\\\").replace(" ", "\\s").replace("\n", "\\n")


def date(seconds):
    moment = datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=seconds)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def body(text):
    return f"W {len(text.encode())}\n{text}"


class Artifacts(dict):
    """Content by hash."""

    def __init__(self, seed=0):
        self.random = random.Random(seed)
        self.trees = {}

    def put(self, content):
        name = self.random.choice([hashlib.sha1, hashlib.sha3_256])(content).hexdigest()
        self[name] = content
        return name

    def add(self, *cards):
        """A false card is left out. Some artifacts are signed."""
        content = structural(*filter(None, cards))
        return self.put(SIGNED % content if self.random.random() < 0.2 else content)

    def file(self):
        return self.put(self.random.randbytes(8).hex().encode())

    def control(self, when, *tags):
        return self.add(f"D {date(when)}", *sorted(f"T {tag}" for tag in tags), "U bob")

    def checkin(self, when, tree, parents=(), tags=(), baseline=None, renames=None, picks=()):
        """`tree` gives each name a hash and a mode."""
        base, renames = self.trees.get(baseline, {}), renames or {}
        files = []
        for name in sorted({*tree, *base}):
            if name not in tree:
                files.append(f"F {word(name)}")
            elif name in renames:
                files.append(f"F {word(name)} {tree[name][0]} {tree[name][1] or 'w'} {word(renames[name])}")
            elif tree[name] != base.get(name):
                files.append(f"F {word(name)} {' '.join(tree[name])}".rstrip())
        name = self.add(baseline and f"B {baseline}", "C " + word(f"Mend [{len(self.trees):04x}] & <more>"),
                        f"D {date(when)}", *files, " ".join(["P", *parents]), *(f"Q {p}" for p in picks),
                        *sorted(f"T {tag}" for tag in tags), "U ada")
        self.trees[name] = tree
        return name

    def root(self):
        return self.checkin(0, {"read me": (self.file(), "")}, tags=["*branch * trunk", "*sym-trunk *"])

    def edited(self, tree):
        """Returns another tree, and the renames in it."""
        tree, renames = dict(tree), {}
        for _ in range(self.random.randrange(4)):
            name, other = self.random.sample(["a", "a b", "a!", "a/b", "c", "d/e/f", "read me", "z"], 2)
            how = self.random.choice(["write", "write", "write", "delete", "mode", "rename"])
            if how == "write" or name not in tree:
                tree[name] = (self.file(), "")
            elif how == "delete":
                del tree[name]
            elif how == "mode":
                tree[name] = (tree[name][0], self.random.choice(["", "x", "l"]))
            else:
                tree[other], renames[other] = tree.pop(name), name
        return tree, renames

    def checkins(self, count):
        """With branches, merges, cherry-picks and delta manifests. Returns them, parents first."""
        made, baselines = [self.root()], list(self.trees)
        for number in range(1, count):
            parent = self.random.choice(made[-4:])
            others = self.random.sample(made, min(len(made), self.random.choice([0, 0, 1, 2])))
            others = [other for other in others if other != parent]
            tree = {**(self.trees[others[0]] if others else {}), **self.trees[parent]}
            tree, renames = self.edited(tree)
            picks = [self.random.choice("+-") + others.pop()] if others and number % 2 else []
            branch = [f"*branch * b{number}", f"*sym-b{number} *", "-sym-trunk *", f"*bgcolor * #{number}"]
            baseline = self.random.choice([None, *baselines[-2:]])
            made.append(self.checkin(number * 10, tree, [parent, *others], branch * (number % 7 == 0),
                                     baseline, renames, picks))
            baselines += [] if baseline else made[-1:]
        return made

    def amend(self, checkins):
        """Tags are newer further down, since otherwise what Fossil makes of them depends on order."""
        choices = [["*branch {} mis&take", "*sym-mistake {}", "-sym-trunk {}"], ["+closed {}"],
                   ["-closed {} why"], ["+comment {} Now\\s[beef]"], ["+user {} o'neil"], ["+sym-v1 {} note"],
                   ["+date {} 2021-02-03T04:05:06"], ["*hidden {}"],
                   ["+bgcolor {} red"], ["*bgcolor {} blue"], ["-bgcolor {}"],
                   ["-sym-trunk {}"], ["*sym-lasting {}"], ["*mood {} <good>"], ["+mood {}"], ["-mood {}"]]
        for number, checkin in enumerate(checkins):
            for nth in range(self.random.choice([0, 1, 2])):
                tags = [tag.format(checkin) for tag in self.random.choice(choices)]
                self.control(86400 + 10 * number + nth, *tags)
        self.control(2 * 86400, f"+sym-both {checkins[1]}", f"+sym-both {checkins[2]}", f"+x {checkins[1]}")

    def attachments(self, target):
        for when, source in enumerate([self.file(), self.file(), ""]):
            self.add(f"A dir/a<b>-long-enough.txt {word(target)} {source}".rstrip(), when and "C Why",
                     f"D {date(when)}", when < 2 and "U ada")

    def wiki(self):
        for title, mimetype, text in [("Home & away", None, WIKI_TEXT), ("Gone", None, " \n"),
                                      ("Marked", "text/x-markdown", MARKDOWN_TEXT),
                                      ("Plain", "text/plain", WIKI_TEXT)]:
            parent = None
            for when, version in enumerate(["[dead]", "\n  second", text]):
                parent = self.add(f"D {date(when)}", f"L {word(title)}", mimetype and f"N {mimetype}",
                                  parent and f"P {parent}", "U", body(version))
        self.attachments("Home & away")

    def technotes(self):
        for has_parents in (True, False):
            name, parent = self.random.randbytes(20).hex(), None
            for when in range(3):
                parent = self.add(f"C Launch\\s{when}", f"D {date(when)}", f"E {date(500 - when)} {name}",
                                  has_parents and parent and f"P {parent}", "N text/plain",
                                  "T +bgcolor * #fed", "T +sym-launch *", "U ada", body("Soon"))
            self.attachments(name)

    def tickets(self):
        changes = [["comment [abc1]", "status Open", "title Leak\\s<[abc2]>"], ["+comment \\nand\\s[abc3]"],
                   ["icomment [x](abc4)", "mimetype text/x-markdown", "status Fixed"], ["status Closed"],
                   ["due 12", "no_such [bad1]", "title Drip"], ["icomment [abc5]", "priority", "status A&B"]]
        for times in (range(6), [5, 3, 3, 3, 1, 0]):
            name = self.random.randbytes(20).hex()
            for when, fields in zip(times, changes):
                self.add(f"D {date(when)}", *(f"J {field}" for field in fields), f"K {name}", "U ada")
            self.attachments(name)

    def forum(self):
        root = self.add(f"D {date(0)}", "H Tides:\\swhen?", "U ada", body("[abc1]"))
        self.add(f"D {date(1)}", f"G {root}", "H Tides", f"P {root}", "U ada", body("[abc2]"))
        reply = self.add(f"D {date(2)}", f"G {root}", f"I {root}", "N text/x-markdown", "U bob",
                         body(MARKDOWN_TEXT))
        edit = self.add(f"D {date(3)}", f"G {root}", f"I {root}", f"P {reply}", "U bob", body("Noon"))
        self.add(f"D {date(4)}", f"G {root}", f"I {root}", f"P {edit}", "U bob", body(""))
        self.add(f"D {date(5)}", f"G {'1' * 40}", f"I {'1' * 40}", "U bob", body("Lost"))

    def cluster(self):
        return self.add(*(f"M {name}" for name in sorted([*self.random.sample(list(self), 5), "2" * 64])))
