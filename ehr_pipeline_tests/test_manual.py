"""The manual's links, and the pages that the source names."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


def test_every_page_that_the_source_names_exists():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "ehr_pipeline").rglob("*.py"))
    named = {link for text in sources for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", text)}
    assert named and [link for link in named if not resolves(link, PAGES[0])] == []
