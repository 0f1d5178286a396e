"""The figures in the README and the manual are those of the published reports."""

import re

import pytest

from docs import figures
from jointie.mln.folders import check_replaceable
from jointie.report import folder, markdown, saved
from jointie.runner import manifest

PUBLISHED = sorted(path.parent for path in figures.RESULTS.glob("*/results.json"))
NUMBER = r"[+−]?\d+\.\d"
HEADLINE = re.compile(
    rf"({NUMBER}) against ({NUMBER}), a difference of ({NUMBER})"
    rf" \(95% interval \+?({NUMBER}) to \+?({NUMBER}),"
)


@pytest.mark.parametrize("page", figures.PAGES, ids=lambda page: page.name)
def test_a_pages_figures_are_up_to_date(page):
    text = page.read_text("utf-8")
    assert text == figures.refreshed(text), "run: make figures"
    by_hand = figures.BLOCK.sub("", text)
    assert not re.search(r"^\|.*results/.*report\.md", by_hand, re.MULTILINE)


def test_each_row_of_the_readme_is_a_finding_of_the_report_that_it_links_to():
    readme = (figures.ROOT / "README.md").read_text("utf-8")
    rows = re.findall(r"^\| \[.*\]\((.*/(.*)/report\.md)\)(.*)`jointie run (.*)`", readme, re.M)
    assert 3 <= len(rows) <= 5
    for report, name, cells, command in rows:
        lead, low, high, joint, baseline = re.findall(NUMBER, cells)
        found = HEADLINE.findall((figures.ROOT / report).read_text("utf-8"))
        assert (joint, baseline, lead, low, high) in found
        assert command == name and name in manifest.shipped()


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path.name)
def test_a_published_report_is_that_of_its_results_and_can_be_replaced(path):
    text = markdown.markdown(saved.read_run(path)[0])
    assert (path / "report.md").read_text("utf-8") == text, f"run: jointie report {path} --markdown"
    check_replaceable(path, folder.PUBLISHED)


def test_a_manifest_has_published_results_or_says_why_not():
    loaded = {name: manifest.load(path) for name, path in manifest.shipped().items()}
    samples = {it.sample for it in loaded.values()}
    expected = {name for name, it in loaded.items() if not it.not_run} - samples
    assert {path.name for path in PUBLISHED} == expected
