"""The manual's pages, and the examples in them."""

import re

from .tools import SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "doc").glob("*.md"))]
FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def examples(page, language):
    return [text for fence, text in FENCED.findall((SOURCE / page).read_text()) if fence == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def commands_in(page, words, language="sh"):
    """The page's one example that has these words."""
    [commands] = [text for text in examples(page, language) if words in text]
    return commands


def adapt(text, replacements):
    """Fails if the example has changed so that one no longer applies."""
    for theirs, ours in replacements.items():
        assert theirs in text, f"{theirs} is not in:\n{text}"
        text = text.replace(theirs, str(ours))
    return text
