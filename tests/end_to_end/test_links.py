"""Every relative link in the manual leads to a file, and every anchor to one of its headings."""

import re

import pytest

from tests.support.helpers import ROOT

PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors(path):
    """As GitHub makes them: a heading that is repeated gets a number."""
    names = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in re.findall(r"^#+ (.*)", prose(path), re.M)]
    return {f"{name}-{seen}" if (seen := names[:n].count(name)) else name for n, name in enumerate(names)}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(ROOT / page))
    assert [link for link in links if not resolves(link, ROOT / page)] == []
