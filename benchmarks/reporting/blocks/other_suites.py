"""The blocks of the "logs", "papers" and "shapes" suites, which have one each."""

from benchmarks.reporting.formatting import (
    format_comparison,
    format_duration,
    format_number,
    format_table,
)
from benchmarks.reporting.results import SuiteResults


def render_event_logs(results: SuiteResults) -> str:
    tasks = {
        "test_read[log.csv]": "Read CSV with Unix timestamps and event types",
        "test_read[dated.csv]": "The same with ISO dates",
        "test_read[log.jsonl]": "Read JSON Lines",
        "test_read[log.parquet]": "Read Parquet",
        "test_read[log.mtx]": "Read Matrix Market",
        "test_read[lists.txt]": "Read lists of a user and their items",
        "test_split[last]": "`split(last=1)`",
        "test_split[at]": "`split(at=date)`",
        "test_metrics[10]": "Score a frame of lists of 10",
        "test_metrics[100]": "Score a frame of lists of 100",
    }
    rows = [[task, *format_comparison(results.get_benchmark(name))] for name, task in tasks.items()]
    return format_table(["Task", "fastcf's time", "RecTools' time", "Speedup"], rows)


def render_papers(results: SuiteResults) -> str:
    tagrec = results.get_benchmark("test_tagrec_tables_at_10m")
    cfui = results.get_benchmark("test_cfui_on_lastfm")
    quick_tagrec = results.get_benchmark("test_quick_option[tagrec]")
    quick_cfui = results.get_benchmark("test_quick_option[cfui]")
    rows = [
        [
            "`reproduce tagrec`, Tables II and III, five methods and one protocol (estimate)",
            f"{format_number(tagrec['minutes'])} minutes",
            format_number(tagrec["peak GiB"]),
        ],
        ["`reproduce cfui` on Last.fm (estimate)", f"{format_number(cfui['minutes'])} minutes", ""],
        [
            "`reproduce tagrec --quick` on ml-latest-small",
            format_duration(quick_tagrec["seconds"]),
            "",
        ],
        ["`reproduce cfui --quick` on Last.fm", format_duration(quick_cfui["seconds"]), ""],
    ]
    return format_table(["Task", "Time", "Peak GiB"], rows)


def render_shapes(results: SuiteResults) -> str:
    shapes = results.get_parametrized("test_fit_and_recommend")
    models = {name.partition(",")[0] for result in shapes.values() for name in result.measurements}
    rows = []
    for model in sorted(models):
        row = [f"`{model}`"]
        for result in shapes.values():
            durations = (result[f"{model}, fit"], result[f"{model}, recommend"])
            row.append(" / ".join(map(format_duration, durations)))
        rows.append(row)
    return format_table(["Fit / top 10 for all", *map(str.capitalize, shapes)], rows)
