"""The blocks of the "serving" suite."""

from benchmarks.reporting.formatting import (
    format_duration,
    format_metric,
    format_number,
    format_table,
    format_value,
)
from benchmarks.reporting.results import SuiteResults


def render_tag_suggestions(results: SuiteResults) -> str:
    lastfm = results.get_benchmark("test_tag_suggestion_accuracy[lastfm]")
    movielens = results.get_benchmark("test_tag_suggestion_accuracy[movietags]")
    rows = [
        [f"`{method}`", format_metric(lastfm[method], 3), format_metric(movielens[method], 3)]
        for method in lastfm.measurements
    ]
    latency = results.get_benchmark("test_tag_suggestion_latency")
    return f"""\
{format_table(["F1 at 5", "Last.fm", "MovieLens"], rows)}

On 10M synthetic taggings, one request takes {format_duration(latency["suggest_tags, seconds"])}, or
{format_duration(latency["suggest_tags with prefix, seconds"])} with a selected tag and a prefix.
One user's list of items takes {format_duration(latency["recommend, seconds"])}."""


def render_diversity(results: SuiteResults) -> str:
    movielens = results.get_benchmark("test_diversity[ml-latest-small]")
    lastfm = results.get_benchmark("test_diversity[lastfm]")
    rows = []
    for diversity in (0, 0.3, 0.5, 0.7):
        row = [str(diversity)]
        for result in (movielens, lastfm):
            row.append(format_metric(result[f"ndcg, {diversity}"], 3))
            row.append(format_metric(result[f"tag_diversity, {diversity}"], 3))
        rows.append(row)
    header = [
        "`diversity`",
        "NDCG on ml-latest-small",
        "Its `tag_diversity`",
        "NDCG on Last.fm",
        "Its `tag_diversity`",
    ]
    return format_table(header, rows)


def render_updates(results: SuiteResults) -> str:
    rows = []
    for model, result in results.get_parametrized("test_update_latency").items():
        row = [f"`{model}`"]
        for update in ("event", "item"):
            row.append(format_duration(result[f"{update}, seconds"]))
            row.append(format_number(result[f"{update}, time relative to 500K"]))
        rows.append(row)
    header = ["Update at 10M", "An event", "Relative to 500K", "A cold item", "Relative to 500K"]
    stream = results.get_benchmark("test_update_stream")
    cold_items = results.get_benchmark("test_update_after_many_cold_items")
    return f"""\
{format_table(header, rows)}

Over 10,000 consecutive updates of `TagBlend`, the median goes from
{format_duration(stream["first decile, seconds"])} in the first thousand to
{format_duration(stream["last decile, seconds"])} in the last,
and between those two the process grows by {format_number(stream["memory growth, MB"])} MB.
The first cold item takes {format_duration(cold_items["first, seconds"])}, and one
after 10,000 others, which double the catalogue, takes {format_duration(cold_items["last, seconds"])}."""


def render_cold_items(results: SuiteResults) -> str:
    models = results.get_parametrized("test_cold_item_accuracy")
    rows = []
    for scenario in ("absent", "tags in fit", "tags folded in", "posts folded in", "posts in fit"):
        row = [scenario.capitalize()]
        for result in models.values():
            fraction = format_value(result[f"{scenario}, fraction"], ".1%")
            row.append(f"{fraction}; {format_metric(result[f'{scenario}, NDCG'], 3)}")
        rows.append(row)
    header = ["Cold items' fraction of the lists; NDCG", *(f"`{model}`" for model in models)]
    return format_table(header, rows)


def render_service(results: SuiteResults) -> str:
    result = results.get_benchmark("test_service_under_load")
    rows = []
    for request, title in (("recommend", "List"), ("event", "Event")):
        latencies = [result[f"{request}, {name}"] for name in ("median", "p99", "maximum")]
        rows.append([title, *map(format_duration, latencies)])
    request_count = format_number(result["request count"])
    return f"""\
{format_table(["Request", "Median", "99th percentile", "Maximum"], rows)}

The service returned {request_count} lists, {format_number(result["requests per second"])} a second.
No request failed, and the reload took {format_duration(result["reload, seconds"])}."""
