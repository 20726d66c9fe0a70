"""The blocks that combine the results of several suites."""

import math
from collections import defaultdict
from collections.abc import Mapping

from benchmarks.reporting.blocks.lists import format_recall_and_ndcg
from benchmarks.reporting.formatting import (
    format_duration,
    format_machine,
    format_metric,
    format_number,
    format_table,
)
from benchmarks.reporting.results import BenchmarkResult, SuiteResults


def _build_comparison_row(
    task: str, result: BenchmarkResult, baseline: str, accuracy: str = ""
) -> list[str]:
    speed = f"{format_number(result['speedup'])} times that of {baseline}"
    return [task, format_duration(result["seconds"]), speed, accuracy]


def _build_rating_row(task: str, result: BenchmarkResult, baseline: str) -> list[str]:
    rmse = format_metric(result["RMSE"], 3)
    baseline_rmse = format_metric(result["baseline RMSE"], 3)
    return _build_comparison_row(task, result, baseline, f"RMSE {rmse} against {baseline_rmse}")


def _build_lists_headline_rows(lists: SuiteResults) -> list[list[str]]:
    gowalla = format_recall_and_ndcg(lists.get_benchmark("test_accuracy[gowalla]"), "TagBlend")
    request = lists.get_benchmark("test_single_request")
    request_speedup = 1 / request["known user, time relative to baseline"]
    als = lists.get_benchmark("test_als[gowalla-256]")
    als_recall = format_metric(als["TagALS, recall"], 3)
    baseline_recall = format_metric(max(als["implicit, recall"], als["irspack, recall"]), 3)
    return [
        _build_comparison_row(
            "Fit `TagBlend`, and top 10 for all",
            lists.get_benchmark("test_blend_on_10m"),
            "implicit's default ALS",
        ),
        _build_comparison_row(
            "The same on Gowalla, top 20",
            lists.get_benchmark("test_blend_on_gowalla"),
            "implicit at rank 256",
            f"Recall / NDCG {gowalla}; published, ChebyCF .1941 / .1616",
        ),
        [
            "One user's list from `TagBlend`",
            format_duration(request["known user, seconds"]),
            f"{format_number(request_speedup)} times that of implicit",
            "",
        ],
        [
            "Fit `TagALS` on Gowalla at rank 256, all libraries tuned",
            format_duration(als["TagALS, seconds"]),
            f"{format_number(als['speedup'])} times that of the faster of implicit and irspack",
            f"Recall {als_recall} against {baseline_recall}",
        ],
    ]


def _build_core_headline_rows(core: SuiteResults) -> list[list[str]]:
    lastfm = core.get_benchmark("test_precision_against_time")
    cfui_accuracy = (
        f"On Last.fm, {format_number(lastfm['CFUI, speedup'])} times its speed, "
        f"and precision at 10 of {format_metric(lastfm['CFUI, precision'], 3)} "
        f"against {format_metric(lastfm['implicit, precision'], 3)}"
    )
    ratings_100m = core.get_benchmark("test_tagrec_from_file[parquet]")
    return [
        _build_rating_row(
            "Fit `TagRec` from arrays",
            core.get_benchmark("test_tagrec.py::test_fit_against_libmf"),
            "LIBMF",
        ),
        _build_rating_row(
            "The same to equal error, on MovieLens 1M",
            core.get_benchmark("test_time_to_equal_error_against_libmf"),
            "LIBMF",
        ),
        _build_rating_row(
            "Fit `BayesianTagRec`, both libraries at their defaults",
            core.get_benchmark("test_defaults_against_cmfrec"),
            "cmfrec",
        ),
        _build_rating_row(
            "The same to cmfrec's error, both libraries tuned",
            core.get_benchmark("test_time_to_equal_error_against_cmfrec"),
            "cmfrec",
        ),
        _build_comparison_row(
            "Top 10 for all users, from `TagRec`'s vectors",
            core.get_benchmark("test_batch_recommend_against_implicit[TagRec]"),
            "implicit",
            "The same lists",
        ),
        _build_comparison_row(
            "Fit `CFUI`, and top 10 for all",
            core.get_benchmark("test_cfui_against_als"),
            "implicit's ALS",
            cfui_accuracy,
        ),
        [
            "100M ratings, from a file to top 10 for all",
            format_duration(ratings_100m["total, seconds"]),
            "",
            f"In {format_number(ratings_100m['peak GiB'])} GiB",
        ],
    ]


def render_headline(results: Mapping[str, SuiteResults]) -> str:
    core = results["core"]
    lists = results["lists"]
    rows_by_machine = defaultdict(list)
    rows_by_machine[format_machine(lists.machine)] += _build_lists_headline_rows(lists)
    rows_by_machine[format_machine(core.machine)] += _build_core_headline_rows(core)
    tables = "\n\n".join(
        f"On {machine}:\n\n{format_table(['Task', 'Time', 'Speed', 'Result'], rows)}"
        for machine, rows in rows_by_machine.items()
    )
    beauty = format_recall_and_ndcg(lists.get_benchmark("test_accuracy[beauty]"), "strict")
    rmse_small = core.get_benchmark("test_rating_error[small-0.8]")["BayesianTagRec"]
    rmse_1m = core.get_benchmark("test_rating_error[1m-0.8]")["BayesianTagRec"]
    return f"""\
Unless a row names its data, it is synthetic, of MovieLens 10M's size and skew
([method, and missed goals](docs/benchmarks.md)). A speed below 1 is slower.

{tables}

With no tuning ([all cases and models](docs/choosing.md)), `TagBlend` has a recall / NDCG at 10 of
{beauty} on Amazon Beauty, where BSARec's, without the items' attributes, is
.1008 / .0611. Its ratings are `BayesianTagRec`'s, with an RMSE of
{format_metric(rmse_small, 3)} on ml-latest-small and {format_metric(rmse_1m, 3)} on MovieLens 1M."""


def _format_versions(results: Mapping[str, SuiteResults]) -> str:
    """List each library's most common version, and in parentheses the suites that used another."""
    suites_by_version = defaultdict(lambda: defaultdict(list))
    for suite, suite_results in results.items():
        for library, version in suite_results.versions.items():
            suites_by_version[library][version].append(f"`{suite}`")
    entries = []
    for library, versions in suites_by_version.items():
        common_version = max(versions, key=lambda version: len(versions[version]))
        entry = f"{library} {common_version}"
        for version, suites in versions.items():
            if version != common_version:
                entry += f" ({version} for {', '.join(suites)})"
        entries.append(entry)
    return ", ".join(entries)


def render_suites(results: Mapping[str, SuiteResults]) -> str:
    rows = []
    for suite, suite_results in results.items():
        seconds = sum(result.duration_seconds for result in suite_results.benchmarks.values())
        machine = suite_results.machine
        rows.append(
            [
                f"[`{suite}`](../benchmarks/results/{suite}.json)",
                f"{seconds / 60:.0f}",
                f"{format_machine(machine)} and {machine['memory_gib']} GiB",
            ]
        )
    table = format_table(["Suite", "Minutes", "Machine"], rows)
    return f"{table}\n\nVersions: {_format_versions(results)}."


def render_missed_goals(results: Mapping[str, SuiteResults]) -> str:
    rows = []
    for suite, suite_results in results.items():
        for node_id, result in suite_results.benchmarks.items():
            benchmark = node_id.partition("::test_")[2]
            for name, goal in result.find_missed_goals().items():
                value = format_number(result[name], 4)
                rows.append([f"`{suite}`", f"`{benchmark}`", name, value, str(goal)])
    return format_table(["Suite", "Benchmark", "Measurement", "Value", "Goal"], rows)


def render_instruction_sets(results: Mapping[str, SuiteResults]) -> str:
    rows = []
    for suite_results in (results["core"], results["avx512"]):
        fit = suite_results.get_benchmark("test_tagrec.py::test_fit_against_libmf")
        objectives = suite_results.get_parametrized("test_objective_against_reference_loop")
        speedups = [result["speedup"] for result in objectives.values()] or [math.nan]
        rows.append(
            [
                format_machine(suite_results.machine),
                format_number(fit["speedup"]),
                f"{format_number(min(speedups))} to {format_number(max(speedups))}",
            ]
        )
    header = ["Speedup", "`TagRec` against LIBMF", "`value_and_grad` against a `prange` loop"]
    return format_table(header, rows)
