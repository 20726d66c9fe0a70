"""The blocks of the "laptops" suite."""

from benchmarks.reporting.formatting import (
    format_duration,
    format_metric,
    format_number,
    format_table,
    format_value,
)
from benchmarks.reporting.results import SuiteResults


def render_first_fits(results: SuiteResults) -> str:
    result = results.get_benchmark("test_first_fit_time")
    titles = {
        "BayesianTagRec": "`BayesianTagRec`, 80,000 ratings",
        "TagBlend": "`TagBlend`, 100,000 interactions",
        "README": "`TagBlend`, the README's example",
    }
    rows = [
        [
            title,
            format_duration(result[f"{name}, seconds"]),
            format_duration(result[f"{name}, cached, seconds"]),
        ]
        for name, title in titles.items()
    ]
    return format_table(["A fit and a list", "Empty cache", "Cached kernels"], rows)


def render_thread_scaling(results: SuiteResults) -> str:
    thread_counts = (2, 8, 12, 16, 32)
    rows = []
    for workload, result in results.get_parametrized("test_thread_scaling").items():
        estimates = [result[f"{count} threads, estimated speedup"] for count in thread_counts]
        rows.append(
            [
                f"`{workload}`",
                format_duration(result["one thread, seconds"]),
                format_value(result["serial fraction"], ".1%"),
                format_number(result["2 threads, measured speedup"]),
                *map(format_number, estimates),
            ]
        )
    header = ["At 10M", "One thread", "Serial fraction", "Speedup with 2", "Estimate for 2"]
    return format_table([*header, *map(str, thread_counts[1:])], rows)


def render_high_ranks(results: SuiteResults) -> str:
    ranks = (32, 64, 128, 256, 512)
    sweep = results.get_benchmark("test_sweep_time_by_rank")
    sweep_times = [format_duration(sweep[f"rank {rank}, seconds"]) for rank in ranks]
    sweep_row = ["A sweep at 9M", *sweep_times, format_metric(sweep["slope"], 2)]

    sampler_rows = []
    for data, result in results.get_parametrized("test_blocked_sampler_accuracy").items():
        samplers = ("blocked", "unblocked")
        errors = [format_metric(result[f"{name}, RMSE"]) for name in samplers]
        coverages = [format_value(result[f"{name}, interval coverage"], ".1%") for name in samplers]
        durations = [format_duration(result[f"{name}, seconds"]) for name in samplers]
        sampler_rows.append([data, *map(" / ".join, (errors, coverages, durations))])
    sampler_header = ["Rank 128, blocked / unblocked", "RMSE", "Coverage of 90% intervals", "Fit"]

    items = results.get_benchmark("test_fit_time_by_item_count")
    return f"""\
{format_table(["Rank", *map(str, ranks), "Slope"], [sweep_row])}

{format_table(sampler_header, sampler_rows)}

At rank 20, 40 sweeps over a million items and 10M ratings take
{format_duration(items["1M items, seconds"])} and {format_number(items["1M items, peak GiB"])} GiB.
A tenth of that data takes {format_duration(items["100K items, seconds"])}."""


def render_rating_timestamps(results: SuiteResults) -> str:
    splits = ("random", "latest")
    columns = [results.get_benchmark(f"test_timestamp_accuracy[{split}]") for split in splits]
    titles = {
        "no timestamps": "Neither",
        "timestamps in fit": "`fit`",
        "timestamps in fit and predict": "`fit` and `predict`",
    }
    rows = []
    for scenario, title in titles.items():
        row = [title]
        for result in columns:
            row.append(format_metric(result[f"{scenario}, RMSE"]))
            row.append(format_value(result[f"{scenario}, interval coverage"], ".1%"))
        rows.append(row)
    header = [
        "Timestamps are passed to",
        "RMSE, a random fifth",
        "Coverage of 90% intervals",
        "RMSE, each user's latest fifth",
        "Coverage",
    ]
    cost = results.get_benchmark("test_timestamp_cost")

    def format_costs(call: str) -> str:
        with_timestamps = format_duration(cost[f"timestamps, {call}, seconds"])
        without_timestamps = format_duration(cost[f"no timestamps, {call}, seconds"])
        return f"{with_timestamps} against {without_timestamps}"

    return f"""\
{format_table(header, rows)}

At 10M, with timestamps and without, a fit takes {format_costs("fit")}, a million predictions
{format_costs("batch predict")}, and one {format_costs("single predict")}."""
