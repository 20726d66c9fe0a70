"""The blocks of the "core" suite."""

from benchmarks.reporting.formatting import (
    format_comparison,
    format_duration,
    format_metric,
    format_number,
    format_table,
    format_value,
)
from benchmarks.reporting.results import BenchmarkResult, SuiteResults

COMPARISON_HEADER = ["fastcf's time", "Baseline's time", "Speedup"]
# The calls that test_single_user_recommend_against_implicit times together.
SINGLE_USER_CALL_COUNT = 500


def render_rating_fits(results: SuiteResults) -> str:
    libmf_settings = "10 epochs, penalty 0.03"
    # The data, the model, the baseline library, the benchmark, and the library's fixed settings.
    comparisons = [
        ("10M", "TagRec", "LIBMF", "test_tagrec.py::test_fit_against_libmf", libmf_settings),
        ("100M", "TagRec", "LIBMF", "test_100m_ratings.py::test_fit_against_libmf", libmf_settings),
        ("MovieLens 1M, tuned", "TagRec", "LIBMF", "test_time_to_equal_error_against_libmf", None),
        ("10M", "BayesianTagRec", "cmfrec", "test_defaults_against_cmfrec", "defaults"),
        ("10M, tuned", "BayesianTagRec", "cmfrec", "test_time_to_equal_error_against_cmfrec", None),
    ]
    rows = []
    for data, model, library, benchmark, baseline_settings in comparisons:
        result = results.get_benchmark(benchmark)
        settings = "defaults"
        if baseline_settings is None:
            settings = format_value(result["settings"])
            baseline_settings = format_value(result["baseline settings"])
        rows.append(
            [
                data,
                f"`{model}`, {settings}",
                f"{library}, {baseline_settings}",
                *format_comparison(result),
                format_metric(result["RMSE"]),
                format_metric(result["baseline RMSE"]),
            ]
        )
    header = ["Data", "fastcf", "Baseline", *COMPARISON_HEADER, "fastcf's RMSE", "Baseline's RMSE"]
    return format_table(header, rows)


def render_frontier_settings(results: SuiteResults) -> str:
    titles = {"10M": "Synthetic 10M", "1m": "MovieLens 1M", "small": "ml-latest-small"}
    columns = [results.get_benchmark(f"test_rating_error_against_time[{data}]") for data in titles]
    rows = []
    for method in ("TagRec", "BayesianTagRec", "LIBMF", "cmfrec", "myFM", "Surprise"):
        settings = [result.get_optional(f"{method}, settings") for result in columns]
        rows.append([method, *map(format_value, settings)])
    return format_table(["Last point", *titles.values()], rows)


def render_cfui(results: SuiteResults) -> str:
    lastfm = results.get_benchmark("test_precision_against_time")
    seconds, baseline_seconds, speedup = format_comparison(
        results.get_benchmark("test_cfui_against_als")
    )

    def format_lastfm_cells(model: str) -> list[str]:
        return [
            format_metric(lastfm.get_optional(f"{model}, precision")),
            format_duration(lastfm.get_optional(f"{model}, seconds")),
            format_number(lastfm.get_optional(f"{model}, speedup")),
        ]

    rows = [
        ["`CFUI`", *format_lastfm_cells("CFUI"), seconds, speedup],
        ["implicit's ALS", *format_lastfm_cells("implicit"), baseline_seconds, "1.0"],
        ["LightFM", *format_lastfm_cells("LightFM"), "", ""],
    ]
    header = [
        "Model",
        "Precision at 10 on Last.fm",
        "Time on Last.fm",
        "Speedup over ALS",
        "Time at 10M",
        "Speedup over ALS",
    ]
    return format_table(header, rows)


def render_other_calls(results: SuiteResults) -> str:
    def build_row(task: str, baseline: str, benchmark: str) -> list[str]:
        return [task, baseline, *format_comparison(results.get_benchmark(benchmark))]

    single_user = results.get_benchmark("test_single_user_recommend_against_implicit")
    rows = [
        build_row(
            "Top 10 for all users, from `TagRec`'s vectors",
            "implicit",
            "test_batch_recommend_against_implicit[TagRec]",
        ),
        build_row(
            "The same from the vectors of implicit's ALS",
            "implicit",
            "test_batch_recommend_against_implicit[implicit]",
        ),
        [
            "Top 10 for one user, from `TagRec`'s vectors",
            "implicit",
            format_duration(single_user["seconds"] / SINGLE_USER_CALL_COUNT),
            format_duration(single_user["baseline seconds"] / SINGLE_USER_CALL_COUNT),
            format_number(single_user["speedup"]),
        ],
    ]
    rows += [
        build_row(
            f"`value_and_grad`, rank {rank}",
            "A `prange` loop over the ratings",
            f"test_objective_against_reference_loop[{rank}]",
        )
        for rank in (10, 20, 32, 64)
    ]
    rows += [
        build_row("A Gibbs sweep", "myFM, on its one thread", "test_sweep_against_myfm"),
        build_row("An EM pass on Last.fm", "Vectorised SciPy", "test_em_pass_against_scipy"),
        build_row(
            "`read` of CSV, to a sorted `Dataset`",
            "`polars.read_csv`, which only parses",
            "test_read_against_polars[ratings.csv]",
        ),
        build_row(
            "The same with `::`",
            "The same, of the CSV file",
            "test_read_against_polars[ratings.dat]",
        ),
    ]
    return format_table(["Task", "Baseline", *COMPARISON_HEADER], rows)


def render_calls_against_implicit(results: SuiteResults) -> str:
    sizes = ("10K", "10M")
    columns = [results.get_benchmark(f"test_calls_against_implicit[{size}]") for size in sizes]
    rows = []
    for call in ("recommend among 100", "save", "load"):
        rows.append([call, *(format_number(result[f"{call}, speedup"]) for result in columns)])
    return format_table(["`TagRec`'s speedup over implicit", "10K rows", "10M rows"], rows)


def render_startup_and_memory(results: SuiteResults) -> str:
    def build_row(task: str, result: BenchmarkResult, prefix: str = "") -> list[str]:
        seconds = format_duration(result[f"{prefix}seconds"])
        return [task, seconds, format_number(result[f"{prefix}peak GiB"])]

    startup = results.get_benchmark("test_startup_time")
    ranks = results.get_benchmark("test_peak_memory_by_rank")
    rows = [
        [
            "A first read, `TagRec` fit and save, with compilation",
            format_duration(startup["first fit, seconds"]),
            "",
        ],
        build_row("The same with cached kernels", startup, "cached fit, "),
        [
            "Loading that model and recommending",
            format_duration(startup["load and recommend, seconds"]),
            "",
        ],
        [
            "Reading ratings with timestamps, and four sweeps of `BayesianTagRec`",
            "",
            format_number(ranks["rank 20, peak GiB"]),
        ],
        build_row("The same at rank 128", ranks, "rank 128, "),
    ]
    for model, result in results.get_parametrized("test_time_and_memory_from_files").items():
        rows.append(build_row(f"`{model}`, from files to top 10 for all", result))
    for shape, result in results.get_parametrized("test_cfui_on_wide_data").items():
        rows.append(build_row(f"`CFUI` with {shape}, with data generation", result))
    tag_ease = results.get_benchmark("test_tag_ease_on_100k_items")
    rows.append(build_row("`TagEASE` with 100,000 items, with data generation", tag_ease))
    file_size = results.get_benchmark("test_file_size_and_recommend_time")["file, MB"]
    return f"""\
{format_table(["Task", "Time", "Peak GiB"], rows)}

A saved `BayesianTagRec` takes {format_number(file_size)} MB."""


def render_ratings_100m(results: SuiteResults) -> str:
    parquet = results.get_benchmark("test_tagrec_from_file[parquet]")
    csv = results.get_benchmark("test_tagrec_from_file[csv]")
    stages = [
        ("`read` of Parquet", parquet, "read"),
        ("`read` of CSV", csv, "read"),
        ("`TagRec().fit`", parquet, "fit"),
        ("Its top 10 for all users", parquet, "recommend"),
    ]
    for model, result in results.get_parametrized("test_fit_from_file").items():
        stages.append((f"`{model}().fit`", result, "fit"))
    rows = [
        [task, format_duration(result[f"{stage}, seconds"]), format_number(result["peak GiB"])]
        for task, result, stage in stages
    ]
    parquet_ratio = format_number(parquet["time per rating relative to 10M"])
    csv_ratio = format_number(csv["time per rating relative to 10M"])
    return f"""\
{format_table(["Task", "Time", "Peak GiB, from the file to the lists"], rows)}

Reading and fitting `TagRec` take {parquet_ratio} times as long per rating as at 10M
from Parquet, and {csv_ratio} from CSV."""


def _format_slopes(result: BenchmarkResult, series: str) -> str:
    slope = format_metric(result[f"{series}, slope"], 2)
    last_slope = format_metric(result[f"{series}, last slope"], 2)
    return f"{slope} ({last_slope})"


def render_scaling(results: SuiteResults) -> str:
    factorization = results.get_benchmark("test_factorization_pass_scaling")
    em = results.get_benchmark("test_em_pass_scaling")
    passes = ("objective", "SGD epoch", "Gibbs sweep")

    def build_row(title: str, dimension: str, em_cell: str = "") -> list[str]:
        cells = [_format_slopes(factorization, f"{name} in {dimension}") for name in passes]
        return [title, *cells, em_cell]

    speedups = [
        results.get_benchmark(f"test_two_thread_speedup[{name}]")["speedup"]
        for name in (*passes, "EM pass")
    ]
    em_slopes = _format_slopes(em, "EM pass in nonzeros")
    rows = [
        build_row("Ratings or nonzeros, 1M to 100M", "ratings", em_slopes),
        build_row("User-tag entries, 100K to 10M", "user-tag entries"),
        build_row("Item-tag entries, 100K to 10M", "item-tag entries"),
        build_row("Rank, 16 to 256", "rank"),
        ["Workset, 50 to 3,200", "", "", "", _format_slopes(em, "EM pass in workset")],
        ["Speedup of two threads over one", *map(format_number, speedups)],
    ]
    quadratic_slope = results.get_benchmark("test_quadratic_control")["slope"]
    memory = results.get_benchmark("test_peak_memory_scaling")
    peaks = [format_number(memory[f"{millions}M ratings, peak GiB"]) for millions in (1, 10, 30)]
    return f"""\
{format_table(["Slope in", "Objective", "SGD epoch", "Gibbs sweep", "EM pass"], rows)}

A quadratic function, as a control, has a slope of {format_metric(quadratic_slope, 2)}. Generating and fitting
1M, 10M and 30M ratings peaks at {peaks[0]}, {peaks[1]} and {peaks[2]} GiB."""


def render_hardware_limits(results: SuiteResults) -> str:
    result = results.get_benchmark("test_kernel_utilization")
    kernels = [
        ("Objective", "L2 bandwidth", "objective, fraction of L2 bandwidth"),
        ("SGD epoch", "L2 bandwidth", "SGD epoch, fraction of L2 bandwidth"),
        ("Gibbs sweep", "Multiply-adds", "Gibbs sweep, fraction of FMA rate"),
        ("Top 10, with skipped tiles counted", "Multiply-adds", "top 10, fraction of FMA rate"),
    ]
    rows = [[title, limit, format_value(result[name], ".0%")] for title, limit, name in kernels]
    l1, l2, l3, memory = (
        format_number(result[f"{level} read, GB/s"]) for level in ("L1", "L2", "L3", "memory")
    )
    return f"""\
Two threads do {format_number(result["FMA rate, G/s"])} G multiply-adds a second.
They read {l1} GB/s from L1, {l2} from L2, {l3} from L3 and {memory} from memory.

{format_table(["Kernel", "Bound by", "Fraction of that limit"], rows)}"""


def render_interfaces(results: SuiteResults) -> str:
    id_types = ("integer", "text")
    columns = [results.get_benchmark(f"test_interfaces[10M-{id_type}]") for id_type in id_types]
    titles = {
        "Dataset from arrays": "`Dataset` from arrays",
        "Dataset from pandas": "`Dataset` from a pandas frame",
        "Dataset from Polars": "`Dataset` from a Polars frame",
        "predict from arrays": "`predict` from arrays",
        "predict from pandas": "`predict` from a pandas frame",
        "predict from Polars": "`predict` from a Polars frame",
        "read CSV": "`read` of three CSV columns",
        "fastcf fit": "`fastcf fit --model tagrec`",
        "fastcf predict": "`fastcf predict`, to CSV",
        "fastcf recommend": "`fastcf recommend`, to CSV",
    }
    rows = []
    for call, title in titles.items():
        rows.append([title, *(format_duration(result[call]) for result in columns)])
    return format_table(["Call, on 10M rows", "Integer ids", "Text ids"], rows)


def _build_model_titles(models: list[str], controlled_models: list[str]) -> dict[str, str]:
    """Return row titles by measurement name. Each of `controlled_models` has two control rows."""
    titles = {}
    for model in models:
        titles[model] = f"`{model}`"
        if model in controlled_models:
            for control in ("no tags", "shuffled tags"):
                titles[f"{model}, {control}"] = f"`{model}`, {control}"
    return titles


def render_rating_error(results: SuiteResults) -> str:
    cases = {
        "small-0.8": "small 80%",
        "small-0.3": "small 30%",
        "small-0.1": "small 10%",
        "1m-0.8": "1M 80%",
    }
    columns = [results.get_benchmark(f"test_rating_error[{case}]") for case in cases]
    models = [name for name in columns[0].measurements if "," not in name]
    rows = []
    for name, title in _build_model_titles(models, ["BayesianTagRec", "TagRec"]).items():
        rows.append([title, *(format_metric(result[name]) for result in columns)])
    return format_table(["RMSE", *cases.values()], rows)


def render_precision(results: SuiteResults) -> str:
    result = results.get_benchmark("test_precision_at_10")
    datasets = {"lastfm": "Last.fm", "movietags": "MovieLens", "delicious": "Delicious"}
    cases = {
        f"{name} {train_fraction}": f"{title} {train_fraction:.0%}"
        for name, title in datasets.items()
        for train_fraction in (0.2, 0.8)
    }

    def build_row(name: str, title: str, decimal_count: int = 4) -> list[str]:
        values = [result[f"{case}: {name}"] for case in cases]
        return [title, *(format_metric(value, decimal_count) for value in values)]

    models = ["TagEASE", "CFUI", "TSA", "PLSA", "TopicBased", "Fusion", "Diffusion"]
    models += ["ItemKNN", "Popular"]
    rows = [build_row(*entry) for entry in _build_model_titles(models, ["TagEASE"]).items()]
    rows += [build_row(baseline, baseline) for baseline in ("implicit ALS", "EASE", "CEASE")]
    rows += [
        build_row("relative to best baseline", "`TagEASE` relative to the best of those three", 2),
        build_row("blocked relative to exact", "Its blocked solver relative to the exact one", 2),
    ]
    mean_ratio = format_metric(result["relative to best baseline, geometric mean"], 2)
    return f"""\
{format_table(["Precision at 10", *cases.values()], rows)}

In geometric mean, `TagEASE` reaches {mean_ratio} times the best of the three tuned baselines."""


def render_cluster_sweeps(results: SuiteResults) -> str:
    models = [
        ("TagRec", "`TagRec`", "Item and tag vectors, whose updates are merged"),
        (
            "BayesianTagRec",
            "`BayesianTagRec`",
            "Item vectors out; each item's normal equations back",
        ),
        ("CFUI", "`CFUI`, a round", r"p(i\|t) out; its sums back"),
        ("TagALS", "`TagALS`", "Item vectors out four times; three sums of that size back"),
    ]
    rows = []
    for model, title, payload in models:
        result = results.get_benchmark(f"test_sweep_on_two_workers[{model}]")
        rmse_difference = ""
        if model in ("TagRec", "BayesianTagRec"):
            rmse_difference = format_value(result["RMSE minus local RMSE"], "+.4f")
        rows.append(
            [
                title,
                payload,
                format_number(result["MB per worker and sweep"]),
                format_duration(result["seconds per sweep"]),
                format_number(result["time relative to local"]),
                rmse_difference,
            ]
        )
    header = [
        "Model",
        "Data transferred",
        "MB per worker",
        "Time",
        "Relative to the local two-thread sweep",
        "RMSE minus the local fit's",
    ]
    large_fit = results.get_benchmark("test_data_larger_than_worker_memory")
    duration = format_duration(large_fit["seconds"])
    size_ratio = format_number(large_fit["data size relative to memory limit"])
    return f"""\
{format_table(header, rows)}

Sixteen workers of 1 GB each fit `TagRec` to 100M ratings in {duration}. As raw columns, those rows
take {size_ratio} times one worker's memory."""
