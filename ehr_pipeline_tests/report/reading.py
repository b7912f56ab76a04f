"""A report's page as a person reads it."""

import html
import re


def _words(markup):
    without_tags = re.sub(r"<[^>]+>", " ", re.sub(r"</?(b|wbr)>", "", markup))
    return " ".join(html.unescape(without_tags).split())


def text_of(page):
    return _words(re.sub(r"<(script|style).*?</\1>", "", page.read_text(encoding="utf-8"), flags=re.S))


def cards(page):
    """The text of each card, by its model."""
    found = re.findall(r'<section class="card.*?</section>', page.read_text(encoding="utf-8"), flags=re.S)
    return {text.split()[0]: text for text in map(_words, found)}
