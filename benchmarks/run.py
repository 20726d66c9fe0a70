"""Runs benchmark suites, and publishes their results.

python -m benchmarks.run SUITE... [--short] [-k EXPRESSION]

The exit status is nonzero after a regression or an exception, and zero after a missed goal.
"""

import subprocess
import sys
from collections.abc import Sequence

import click

from benchmarks.paths import REPOSITORY_ROOT, RUN_DIRECTORY, SHORT_RUN_DIRECTORY, SUITES_DIRECTORY
from benchmarks.publish import find_blockers, publish_results
from benchmarks.reporting.results import get_results_path, read_results
from benchmarks.suites import SUITES


def run_pytest(suites: Sequence[str], options: Sequence[str]) -> int:
    """Run `suites` in one pytest process, and return its exit status."""
    command = [sys.executable, "-m", "pytest", *options]
    for suite in suites:
        command.append(f"--suite={suite}")
        command += [f"{SUITES_DIRECTORY}/{prefix}" for prefix in SUITES[suite]]
    return subprocess.run(command, cwd=REPOSITORY_ROOT).returncode


def run_short(suites: Sequence[str], options: Sequence[str]) -> int:
    """Run `suites` on tiny data, publish to a scratch directory, and return the exit status."""
    for suite in suites:
        get_results_path(SHORT_RUN_DIRECTORY, suite).unlink(missing_ok=True)
    short_options = ["--short", "--quiet", "--benchmark-quiet", "--durations=25"]
    exit_status = run_pytest(suites, [*short_options, *options])
    if exit_status == 0:
        publish_results(read_results(SHORT_RUN_DIRECTORY, suites), SHORT_RUN_DIRECTORY)
        click.echo(f"published the short run to {SHORT_RUN_DIRECTORY}")
    return exit_status


def run_full(suites: Sequence[str], options: Sequence[str]) -> int:
    """Run `suites`, publish each one that is complete and passed, and return the exit status."""
    exit_status = run_pytest(suites, options)
    for suite, results in read_results(RUN_DIRECTORY, suites).items():
        blockers = find_blockers(suite, results)
        if blockers:
            click.echo("\n  ".join([f"{suite} is not published:", *blockers]))
            click.echo(f"to publish it anyway: python -m benchmarks.publish {suite} --force")
        elif exit_status == 0:
            publish_results({suite: results}, REPOSITORY_ROOT)
            click.echo(f"published {suite}")
    return exit_status


@click.command(help=__doc__.splitlines()[0])
@click.argument("suites", nargs=-1, required=True, type=click.Choice(list(SUITES)))
@click.option("--short", is_flag=True, help="Use tiny data, and publish to results/short.")
@click.option(
    "-k", "expression", default="", help="Run only the matching benchmarks, as in pytest."
)
def main(suites: tuple[str, ...], short: bool, expression: str) -> None:
    run_suites = run_short if short else run_full
    sys.exit(run_suites(suites, ["-k", expression]))


if __name__ == "__main__":
    main()
