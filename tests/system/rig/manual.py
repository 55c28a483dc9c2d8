"""The manual's pages, and the examples in them."""

import re

from .tools import BUILD, SOURCE

PAGES = [SOURCE / "README.md", SOURCE / "doc/README.md", *sorted((SOURCE / "doc").glob("*/*.md"))]
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def examples(page, language):
    return [text for fence, text in FENCED.findall((SOURCE / page).read_text()) if fence == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def commands_in(page, words, language="sh"):
    """The page's one example that has these words."""
    [commands] = [text for text in examples(page, language) if words in text]
    return commands


def mention(page, start):
    """The page's one piece of code within a sentence that starts so."""
    [code] = [text for text in re.findall(r"`([^`]+)`", prose(SOURCE / page)) if text.startswith(start)]
    return code


def ends(config):
    """An example that repeats its first key shows one end after the other."""
    first = re.search(r"(?m)^\w+:", config)[0]
    return [first + end for end in re.split(rf"(?m)^{first}", config)[1:]]


def without_numbers(output):
    return re.sub(r"\d+", "0", output).strip()


def has_plugin(name):
    return (BUILD / "plugins" / ".libs" / f"{name}.so").exists()


def adapt(text, replacements):
    """Fails if the example has changed so that one no longer applies."""
    for theirs, ours in replacements.items():
        assert theirs in text, f"{theirs} is not in:\n{text}"
        text = text.replace(theirs, str(ours))
    return text
