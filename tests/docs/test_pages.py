"""What `make docs` cannot check: the README, and whether the reference leaves out a name."""

import re
from pathlib import Path

import pytest

import gpuforest

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^   (\w+)$", (DOCS / "api" / "index.rst").read_text("utf-8"), re.M)
    assert set(gpuforest.__all__) <= set(listed)


@pytest.mark.parametrize("module", ["batch", "distributed", "report"])
def test_the_api_reference_lists_every_name_of_a_module(module):
    page = (DOCS / "api" / f"{module}.rst").read_text("utf-8")
    names = pytest.importorskip(f"gpuforest.{module}").__all__
    assert set(re.findall(r"^\.\. auto\w+:: (\w+)", page, re.M)) == set(names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_in_a_repository_browser(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, (path, anchor)
