"""Renders the generated blocks and the plots of the README and the manual."""

import re
from collections import defaultdict
from collections.abc import Mapping

from benchmarks.paths import REPOSITORY_ROOT
from benchmarks.reporting.blocks import render_block
from benchmarks.reporting.results import SuiteResults
from fastcf.evaluation.report import ChartPanel

BLOCK_PATTERN = re.compile(r"<!-- generated: (?P<name>\w+) -->\n.*?<!-- end -->", re.DOTALL)


def read_pages() -> dict[str, str]:
    """Return the text of each page that has a generated block, by path in the repository."""
    paths = [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/*.md"))]
    pages = {
        path.relative_to(REPOSITORY_ROOT).as_posix(): path.read_text("utf-8") for path in paths
    }
    return {path: text for path, text in pages.items() if BLOCK_PATTERN.search(text)}


def render_page(text: str, results: Mapping[str, SuiteResults]) -> str:
    """Return `text` with its blocks regenerated from `results`, which has every suite."""

    def replace_block(match: re.Match[str]) -> str:
        name = match["name"]
        return f"<!-- generated: {name} -->\n\n{render_block(name, results)}\n\n<!-- end -->"

    return BLOCK_PATTERN.sub(replace_block, text)


def collect_plots(results: SuiteResults) -> dict[str, list[ChartPanel]]:
    """Return the panels of each plot of a suite, by the image's path in the repository."""
    plots = defaultdict(list)
    for benchmark in results.benchmarks.values():
        for name, panels in benchmark.plots.items():
            plots[f"docs/plots/{name}.png"] += [ChartPanel(**fields) for fields in panels]
    return plots
