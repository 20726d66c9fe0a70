"""The blocks of the "lists" suite."""

import math

from benchmarks.reporting.formatting import (
    format_comparison,
    format_duration,
    format_metric,
    format_number,
    format_table,
)
from benchmarks.reporting.results import BenchmarkResult, SuiteResults

# Recall / NDCG. docs/choosing.md gives the sources.
LITERATURE_RESULTS = {
    "gowalla": "ChebyCF .1941 / .1616; LightGCN .1820 / .1547",
    "beauty, strict": "BSARec .1008 / .0611; SASRec with sampled softmax .0921 / .0531",
    "sports, strict": "SASRec with sampled softmax .0569 / .0314; eSASRec .0560 / .0323",
    "boxgnn-lastfm": "BoxGNN .1350 / .1124",
    "boxgnn-movielens": "BoxGNN .0866 / .0704",
    "citeulike-t": "Hybrid ItemKNN, recall .2675",
}
ALS_LIBRARIES = ("TagALS", "implicit", "irspack")


def format_recall_and_ndcg(result: BenchmarkResult, model: str) -> str:
    values = (result[f"{model}, recall"], result[f"{model}, NDCG"])
    return " / ".join(format_metric(value).removeprefix("0") for value in values)


def _render_case_table(cases: dict[str, BenchmarkResult]) -> str:
    rows = []
    for case, result in cases.items():
        rows.append(
            [
                case,
                format_recall_and_ndcg(result, "TagBlend"),
                format_duration(result["TagBlend, seconds"]),
                format_recall_and_ndcg(result, "TagALS"),
                format_recall_and_ndcg(result, "TagEASE"),
                LITERATURE_RESULTS.get(case, ""),
            ]
        )
        strict_case = f"{case}, strict"
        if strict_case in LITERATURE_RESULTS:
            accuracy = format_recall_and_ndcg(result, "strict")
            rows.append([strict_case, accuracy, "", "", "", LITERATURE_RESULTS[strict_case]])
    header = ["Recall / NDCG", "`TagBlend`", "Its time", "`TagALS`", "`TagEASE`", "Published"]
    return format_table(header, rows)


def _render_movielens_table(result: BenchmarkResult) -> str:
    rows = []
    for model in ("TagBlend", "TagEASE", "BayesianTagRec", "Popular"):
        # Popular computes its counts at the first request, so its fit time means nothing.
        fit_time = "" if model == "Popular" else format_duration(result[f"{model}, seconds"])
        precision = format_metric(result[f"{model}, precision"], 3)
        rows.append([f"`{model}`", precision, fit_time, format_number(result[f"{model}, MB"])])
    return format_table(["Model", "Precision at 10", "Fit", "File, MB"], rows)


def render_accuracy(results: SuiteResults) -> str:
    cases = results.get_parametrized("test_accuracy")
    # The cases with tagging data are those in which this ratio has a goal.
    name = "NDCG relative to TagEASE"
    ratios = [result[name] for result in cases.values() if name in result.goals] or [math.nan]
    ratio_range = f"{min(ratios):.2f} to {max(ratios):.2f}"
    mean_ratio = math.prod(ratios) ** (1 / len(ratios))
    return f"""\
{_render_case_table(cases)}

In the {len(ratios)} cases from boxgnn-lastfm down, `TagBlend`'s NDCG is {ratio_range} times
`TagEASE`'s, and {mean_ratio:.2f} times in geometric mean. On ml-latest-small,
with a random 80% of each user's ratings:

{_render_movielens_table(results.get_benchmark("test_movielens_small"))}"""


def _render_als_table(results: SuiteResults) -> str:
    rows = []
    for parameter_id, result in results.get_parametrized("test_als").items():
        data, rank = parameter_id.split("-")
        seconds = [result.get_optional(f"{library}, seconds") for library in ALS_LIBRARIES]
        recalls = []
        if data == "gowalla":
            recalls = [result.get_optional(f"{library}, recall") for library in ALS_LIBRARIES]
        rows.append(
            [
                "Gowalla" if data == "gowalla" else data,
                rank,
                *map(format_duration, seconds),
                format_number(result["speedup"]),
                ", ".join(map(format_metric, recalls)),
            ]
        )
    header = ["Data", "Rank", "`TagALS`", "implicit", "irspack", "Speedup"]
    return format_table([*header, "Recall at 20, in that order"], rows)


def _render_comparison_table(results: SuiteResults) -> str:
    batch = results.get_benchmark("test_blend_on_10m")
    request = results.get_benchmark("test_single_request")

    def build_row(task: str, result: BenchmarkResult, name: str) -> list[str]:
        seconds = result[f"{name}, seconds"]
        baseline_seconds = result["baseline seconds"]
        speedup = format_number(baseline_seconds / seconds)
        return [task, format_duration(seconds), format_duration(baseline_seconds), speedup]

    rows = [
        [
            "`TagBlend` at 10M, fit and top 10 for all; implicit's defaults",
            *format_comparison(batch),
        ],
        [
            "`TagBlend` on Gowalla, fit and top 20 for all; implicit at rank 256, 15 sweeps",
            *format_comparison(results.get_benchmark("test_blend_on_gowalla")),
        ],
        build_row("`TagALS` at 10M, as in the first row", batch, "TagALS"),
        build_row("`TagEASE` at 10M, as in the first row", batch, "TagEASE"),
        build_row("`TagBlend` at 10M, one known user", request, "known user"),
        build_row(
            "`TagBlend` at 10M, one anonymous user; implicit's known user",
            request,
            "anonymous user",
        ),
    ]
    return format_table(["Task; baseline", "fastcf's time", "implicit's time", "Speedup"], rows)


def _render_memory_table(results: SuiteResults) -> str:
    rows = [
        [
            data,
            format_duration(result["fit, seconds"]),
            format_duration(result["recommend, seconds"]),
            format_number(result["microseconds per event"]),
            format_number(result["peak GiB"]),
        ]
        for data, result in results.get_parametrized("test_time_and_memory").items()
    ]
    header = ["`TagBlend`, from files", "Fit", "Top 10 for all", "µs per event", "Peak GiB"]
    return format_table(header, rows)


def render_speed(results: SuiteResults) -> str:
    tables = [
        _render_als_table(results),
        _render_comparison_table(results),
        _render_memory_table(results),
    ]
    return "\n\n".join(tables)
