"""The commands that download the papers' data and rerun their experiments."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

import click

from fastcf.cli import inputs, output, paths
from fastcf.cli.options import (
    DatasetOptions,
    PruningOptions,
    build_output_option,
    build_pruning_options,
    combine_decorators,
    dataset_options,
    json_option,
    scheduler_option,
    seed_option,
    threads_option,
)
from fastcf.io import downloads
from fastcf.kernels.runtime.launch import use_threads
from fastcf.reproduction import cfui_paper, tagrec_paper

# What either paper's report writes in addition to its page.
REPORT_FILE_NAMES = (
    "results.csv",
    "summary.csv",
    "figure2.csv",
    "table1.csv",
    "anova.csv",
    "paired_tests.csv",
    "tables.png",
    "figure2.png",
    "figure3.png",
)


class PaperOptions(DatasetOptions):
    output_path: str
    quick: bool
    seed: int
    threads: int | None
    scheduler: str | None
    as_json: bool


paper_options = combine_decorators(
    dataset_options,
    build_output_option(
        paths.ReportOutput(REPORT_FILE_NAMES),
        "The directory for the report. A second run resumes.",
        required=True,
    ),
    click.option("--quick", is_flag=True, help="A smoke test: a few splits and no tuning."),
    seed_option,
    threads_option,
    scheduler_option,
    json_option,
)


class CfuiOptions(PaperOptions, PruningOptions):
    pass


@click.command("download")
@click.argument("name", type=click.Choice(list(downloads.CHECKSUMS)), metavar="NAME")
@click.option(
    "--cache",
    "cache_directory",
    metavar="DIR",
    help="The directory for the archives; by default, the user's cache directory.",
)
@json_option
def download_dataset(name: str, cache_directory: str | None, as_json: bool) -> None:
    """Download a MovieLens or HetRec data set, such as ml-10m, and print its path."""
    license_terms = downloads.format_license_terms(name)
    click.echo(license_terms, err=True)
    path = str(downloads.download(name, cache_directory))
    if as_json:
        output.print_report({"path": path, "terms": license_terms}, as_json)
    else:
        click.echo(path)


@click.group("reproduce")
def reproduce_paper() -> None:
    """Rerun a paper's experiments, and write CSV files, figures and an HTML report."""


@reproduce_paper.command("tagrec", cls=paths.FileCommand)
@paper_options
@click.option("--protocol", type=click.Choice([*tagrec_paper.PROTOCOLS, "both"]), default="both")
@click.option(
    "--tables-only", is_flag=True, help="Only Tables II and III, for the paper's five methods."
)
def reproduce_tagrec(protocol: str, tables_only: bool, **options: Unpack[PaperOptions]) -> None:
    """Tables II and III and Figure 2 of the TagRec paper, on DATA."""
    protocols = list(tagrec_paper.PROTOCOLS) if protocol == "both" else [protocol]
    reproduce_experiments = functools.partial(
        tagrec_paper.reproduce_experiments, protocols=protocols, tables_only=tables_only
    )
    _run_experiments(reproduce_experiments, options)


@reproduce_paper.command("cfui", cls=paths.FileCommand)
@paper_options
@build_pruning_options(default=10)
def reproduce_cfui(**options: Unpack[CfuiOptions]) -> None:
    """Table 1, Figure 3 and the significance tests of the CFUI paper, on DATA."""
    reproduce_experiments = functools.partial(
        cfui_paper.reproduce_experiments, **inputs.get_pruning_arguments(options)
    )
    _run_experiments(reproduce_experiments, options)


def _run_experiments(reproduce_experiments: Callable[..., Path], options: PaperOptions) -> None:
    with use_threads(options["threads"]), inputs.open_client(options["scheduler"]) as client:
        page_path = reproduce_experiments(
            inputs.read_dataset(options),
            options["output_path"],
            quick=options["quick"],
            seed=options["seed"],
            client=client,
        )
    output.print_report({"report": str(page_path)}, options["as_json"])


COMMANDS = (download_dataset, reproduce_paper)
