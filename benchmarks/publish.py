"""Publishes benchmark results: the JSON files, the tables of the manual and README, and the plots.

python -m benchmarks.publish                    # regenerates the pages from benchmarks/results
python -m benchmarks.publish SUITE... [--force] # first copies these suites' last runs there

`python -m benchmarks.run` does the second after a run.
"""

from collections.abc import Mapping
from pathlib import Path

import click

from benchmarks.paths import PUBLISHED_DIRECTORY, REPOSITORY_ROOT, RUN_DIRECTORY
from benchmarks.reporting.pages import collect_plots, read_pages, render_page
from benchmarks.reporting.results import SuiteResults, get_results_path, read_results
from benchmarks.suites import SUITES
from fastcf.evaluation.report import render_line_charts


def find_failures(results: SuiteResults) -> list[str]:
    """Return a message for each regression, and for each benchmark that raised an exception."""
    failures = []
    for name, benchmark in results.benchmarks.items():
        failures += [f"{name}: {message}" for message in benchmark.regressions]
        if benchmark.outcome == "failed":
            failures.append(f"{name}: {benchmark.reason}")
    return failures


def find_missing_measurements(results: SuiteResults, published: SuiteResults) -> list[str]:
    """Return a message for each benchmark that lacks measurements that `published` has."""
    messages = []
    for name, published_benchmark in published.benchmarks.items():
        benchmark = results.benchmarks.get(name)
        if benchmark is None:
            messages.append(f"{name}: not run")
            continue
        missing_names = published_benchmark.measurements.keys() - benchmark.measurements.keys()
        if missing_names:
            messages.append(f"{name}: {benchmark.reason or f'lacks {sorted(missing_names)}'}")
    return messages


def find_blockers(suite: str, results: SuiteResults) -> list[str]:
    """Return the reasons why `results` should not replace the published results of `suite`."""
    blockers = find_failures(results)
    for published in read_results(PUBLISHED_DIRECTORY, [suite]).values():
        blockers += find_missing_measurements(results, published)
    return blockers


def publish_results(new_results: Mapping[str, SuiteResults], output_root: Path) -> None:
    """Write `new_results`, their plots and all generated pages.

    Args:
        new_results: by suite name. The pages show the published results of the other suites.
        output_root: the repository root, or a scratch directory that receives the same layout.

    Raises:
        ValueError: if `output_root` is the repository root and a run is short.
    """
    is_short = any(results.is_short for results in new_results.values())
    if is_short and output_root.resolve() == REPOSITORY_ROOT:
        raise ValueError(
            f"output_root must be a scratch directory for a short run, got {output_root}"
        )

    # Everything is rendered first, so that an error leaves every file unchanged.
    all_results = read_results(PUBLISHED_DIRECTORY, SUITES) | dict(new_results)
    files = {path: render_page(text, all_results).encode() for path, text in read_pages().items()}
    for results in new_results.values():
        files |= {
            path: render_line_charts(panels) for path, panels in collect_plots(results).items()
        }

    for path, content in files.items():
        (output_root / path).parent.mkdir(parents=True, exist_ok=True)
        (output_root / path).write_bytes(content)
    results_directory = output_root / PUBLISHED_DIRECTORY.relative_to(REPOSITORY_ROOT)
    for suite, results in new_results.items():
        results.write_file(get_results_path(results_directory, suite))


@click.command(help=__doc__.splitlines()[0])
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--force", is_flag=True, help="Publish despite regressions or missing measurements.")
def main(suites: tuple[str, ...], force: bool) -> None:
    new_results = read_results(RUN_DIRECTORY, suites)
    for suite in suites:
        if suite not in new_results:
            path = get_results_path(RUN_DIRECTORY, suite)
            raise click.ClickException(f"{path} does not exist; run `make bench SUITE={suite}`")
        blockers = find_blockers(suite, new_results[suite])
        if blockers and not force:
            raise click.ClickException("\n".join([f"{suite} needs --force:", *blockers]))
    try:
        publish_results(new_results, REPOSITORY_ROOT)
    except KeyError as error:
        raise click.ClickException(f"the pages need a result that is missing: {error}") from None


if __name__ == "__main__":
    main()
