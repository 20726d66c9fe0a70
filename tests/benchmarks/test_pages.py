"""The generated blocks and plots of the manual match benchmarks/results."""

import pytest

from benchmarks.paths import PUBLISHED_DIRECTORY, REPOSITORY_ROOT
from benchmarks.reporting import blocks, pages
from benchmarks.reporting.results import read_results
from benchmarks.suites import SUITES

PAGES = pages.read_pages()


@pytest.fixture(scope="module")
def published():
    return read_results(PUBLISHED_DIRECTORY, SUITES)


@pytest.mark.parametrize("path", PAGES)
def test_page_matches_published_results(published, path):
    expected = pages.render_page(PAGES[path], published)
    assert PAGES[path] == expected, "run `python -m benchmarks.publish`"


def test_each_block_occurs_once():
    names = pages.BLOCK_PATTERN.findall("".join(PAGES.values()))
    assert sorted(names) == sorted([*blocks.SUMMARY_BLOCKS, *blocks.SUITE_BLOCKS])


def test_plot_files_match_published_results(published):
    paths = REPOSITORY_ROOT.glob("docs/plots/*")
    expected = {path for results in published.values() for path in pages.collect_plots(results)}
    assert {path.relative_to(REPOSITORY_ROOT).as_posix() for path in paths} == expected


@pytest.mark.parametrize("suite", SUITES)
def test_published_results_are_of_a_full_run(published, suite):
    assert not published[suite].is_short
    assert published[suite].benchmarks
    assert all(name.startswith(SUITES[suite]) for name in published[suite].benchmarks)
