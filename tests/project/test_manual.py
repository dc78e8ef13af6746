"""The manual's pages lead to each other."""
import re

import pytest

from harness import ROOT

pytestmark = pytest.mark.build_independent

PAGES = sorted(ROOT.glob("docs/*.md"))


def links(page):
    return [(page.parent / target).resolve()
            for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]


def test_every_link_leads_somewhere():
    assert [f"{page.name}: {target}" for page in [ROOT / "README.md", *PAGES]
            for target in links(page) if not target.exists()] == []
