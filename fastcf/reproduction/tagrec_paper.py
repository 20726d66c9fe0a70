"""The TagRec paper's experiments: Tables II and III, and Figure 2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.pruning import remove_times
from fastcf.evaluation.comparison import compare
from fastcf.evaluation.report import ChartPanel, HtmlReport, format_mean_std
from fastcf.evaluation.results import Comparison
from fastcf.io.paths import PathLike
from fastcf.kernels.runtime.layout import Floats
from fastcf.models.base import Model
from fastcf.models.baselines.biases import Biases
from fastcf.models.baselines.funk_svd import FunkSVD
from fastcf.models.baselines.means import ItemMean, UserMean
from fastcf.models.bayesian.model import BayesianTagRec
from fastcf.models.tagrec.model import TagRec
from fastcf.models.tagrec.paper import PMF, PaperTagRec
from fastcf.reproduction.findings import evaluate_claim
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Row

TRAIN_FRACTIONS = (0.8, 0.5, 0.3, 0.2, 0.1)
RANKS = (10, 20)
TABLE_NUMBERS = {"mae": "II", "rmse": "III"}  # the paper's table for each metric
# The values of Figure 2, and the ranges in which the paper reports the lowest error.
PARAMETER_GRIDS = {"theta_c": (0, 0.01, 0.1, 0.4, 1, 5, 20), "theta_d": (0, 0.1, 1, 5, 10, 20, 50)}
PUBLISHED_BEST_RANGES = {"theta_c": (0.1, 1), "theta_d": (5, 10)}
# The values of `compare(tags=...)`, with their descriptions in the report.
PROTOCOLS = {
    "all": "the paper's protocol: all tags train",
    "strict": "strict: held-out pairs' tags are dropped",
}
ML_10M_RATING_COUNT = 10_000_054  # identifies the paper's data set
PUBLISHED_METHODS = [
    "UMEAN",
    "IMEAN",
    "SVD 10",
    "PMF 10",
    "PaperTagRec 10",
    "SVD 20",
    "PMF 20",
    "PaperTagRec 20",
]
# Tables II and III: a row for each of TRAIN_FRACTIONS, and a column for each of PUBLISHED_METHODS.
PUBLISHED_ERRORS = {
    "mae": [
        (0.7686, 0.7379, 0.6169, 0.6162, 0.6159, 0.6167, 0.6156, 0.6145),
        (0.7710, 0.7389, 0.6376, 0.6354, 0.6352, 0.6349, 0.6337, 0.6307),
        (0.7742, 0.7399, 0.6617, 0.6599, 0.6528, 0.6570, 0.6569, 0.6494),
        (0.7803, 0.7416, 0.6813, 0.6811, 0.6664, 0.6776, 0.6766, 0.6650),
        (0.8234, 0.7484, 0.7315, 0.7127, 0.6964, 0.7264, 0.7089, 0.6962),
    ],
    "rmse": [
        (0.9779, 0.9440, 0.8087, 0.8078, 0.8077, 0.8054, 0.8025, 0.8022),
        (0.9816, 0.9463, 0.8330, 0.8326, 0.8321, 0.8289, 0.8252, 0.8217),
        (0.9869, 0.9505, 0.8636, 0.8587, 0.8492, 0.8575, 0.8553, 0.8450),
        (1.0008, 0.9569, 0.8900, 0.8824, 0.8659, 0.8857, 0.8791, 0.8639),
        (1.1587, 0.9851, 0.9703, 0.9236, 0.9038, 0.9638, 0.9183, 0.9031),
    ],
}


def reproduce_experiments(
    data: Dataset,
    output_directory: PathLike,
    *,
    quick: bool = False,
    protocols: Sequence[str] = tuple(PROTOCOLS),
    tables_only: bool = False,
    **compare_options: Any,
) -> Path:
    """Run the experiments, write the report, and return the path of its HTML page.

    Args:
        data: must have ratings.
        output_directory: for the report and the checkpoints, from which a second run resumes.
        quick: use fewer splits, training fractions and parameter values.
        protocols: keys of PROTOCOLS. The findings and the figures use the first.
        tables_only: omit Figure 2 and the models that are not in the paper.
        compare_options: passed to `compare`.
    """
    if not data.n_ratings:
        raise InputError("the TagRec experiments need ratings, and the data has none")
    data = Dataset(contents=remove_times(data.contents))  # the paper's models use no timestamps
    report = HtmlReport(output_directory, "TagRec (Zhou, Ma, King and Lyu 2009), reproduced")
    repeat_count = 2 if quick else 5
    train_fractions = (0.8, 0.1) if quick else TRAIN_FRACTIONS
    main_protocol = protocols[0]
    compare_options["repeats"] = repeat_count
    compare_options["checkpoints"] = report.output_directory / "checkpoints"

    def run_comparison(models: dict[str, Model], **split_options: Any) -> Comparison:
        return compare(models, data, **compare_options, **split_options)

    # The protocols differ only in their tags, so the models without tags are evaluated once.
    baselines, tag_models = _build_models(quick, tables_only)
    baseline_rows = run_comparison(baselines, train=train_fractions).rows
    results = Comparison(
        [row | {"tags": protocol} for protocol in protocols for row in baseline_rows]
    )
    for protocol in protocols:
        results += run_comparison(tag_models, train=train_fractions, tags=protocol)
    grid_results = None
    if not tables_only:
        grid_results = run_comparison(
            _build_grid_models(quick), train=(0.1,) if quick else (0.5, 0.1), tags=main_protocol
        )

    suffix = "; the quick form" if quick else ""
    report.add_section("Data", f"{repeat_count} random splits for each training fraction{suffix}.")
    report.add_table([data.summary()])
    report.add_section("Findings", f"By mean RMSE, under {PROTOCOLS[main_protocol]}.")
    report.add_table(_evaluate_claims(results.where(tags=main_protocol), grid_results))
    additional_methods = [name for name in baselines | tag_models if name not in PUBLISHED_METHODS]
    methods = PUBLISHED_METHODS + additional_methods
    for protocol in protocols:
        _add_error_tables(report, results, protocol, methods, data.n_ratings == ML_10M_RATING_COUNT)
    _add_train_fraction_figure(report, results, main_protocol, methods)
    report.write_csv("results", results.rows)
    report.write_csv("summary", results.summary())
    if grid_results is not None:
        _add_grid_figure(report, grid_results)
    return report.write_page()


def _build_models(quick: bool, tables_only: bool) -> tuple[dict[str, Model], dict[str, Model]]:
    """Return the models that ignore tags and the models that use them, by name."""
    baselines: dict[str, Model] = {"UMEAN": UserMean(), "IMEAN": ItemMean()}
    tag_models: dict[str, Model] = {}
    for rank in RANKS:
        baselines[f"SVD {rank}"] = FunkSVD(rank)
        baselines[f"PMF {rank}"] = PMF(rank)
        tag_models[f"PaperTagRec {rank}"] = PaperTagRec(rank)
    if not tables_only:
        baselines["Biases"] = Biases()
        tag_models["TagRec 20"] = TagRec()
        tag_models["BayesianTagRec 20"] = BayesianTagRec(sweeps=20 if quick else None)
    return baselines, tag_models


def _build_grid_models(quick: bool) -> dict[str, Model]:
    """Return a model named "parameter=value" for each point of Figure 2."""
    stride = 2 if quick else 1
    models: dict[str, Model] = {}
    for parameter, values in PARAMETER_GRIDS.items():
        for value in values[::stride]:
            models[f"{parameter}={value}"] = PaperTagRec().set_params(**{parameter: value})
    return models


def _compute_mean_errors(results: Comparison, method: str, metric: str = "rmse") -> Floats:
    """Return the mean over the splits, shape (train_fraction_count,)."""
    fractions = results.distinct("train")
    return np.array([results.values(method, metric, train=value).mean() for value in fractions])


def _compute_grid_errors(
    grid_results: Comparison, parameter: str, metric: str
) -> tuple[list[str], Floats]:
    """Return the values of `parameter` and the errors, shape (train_fraction_count, value_count)."""
    names = [name for name in grid_results.distinct("model") if name.startswith(parameter)]
    values = [name.removeprefix(f"{parameter}=") for name in names]
    errors = [_compute_mean_errors(grid_results, name, metric) for name in names]
    return values, np.column_stack(errors)


def _add_error_tables(
    report: HtmlReport, results: Comparison, protocol: str, methods: list[str], is_ml_10m: bool
) -> None:
    """Add Tables II and III. If `is_ml_10m`, the cells also show the published values."""
    results = results.where(tags=protocol)
    for metric, table_number in TABLE_NUMBERS.items():
        report.add_section(
            f"Table {table_number}: {metric.upper()}, {PROTOCOLS[protocol]}",
            "Mean ± standard deviation. The number after a name is its rank.",
        )
        report.add_table(
            [_build_error_row(results, method, metric, is_ml_10m) for method in methods]
        )


def _build_error_row(results: Comparison, method: str, metric: str, is_ml_10m: bool) -> Row:
    row = {"Method": method}
    for fraction in results.distinct("train"):
        cell = format_mean_std(results.values(method, metric, train=fraction))
        if is_ml_10m and method in PUBLISHED_METHODS:
            published_errors = PUBLISHED_ERRORS[metric][TRAIN_FRACTIONS.index(fraction)]
            cell += f" (published {published_errors[PUBLISHED_METHODS.index(method)]:.4f})"
        row[f"{fraction:.0%}"] = cell
    return row


def _add_train_fraction_figure(
    report: HtmlReport, results: Comparison, protocol: str, methods: list[str]
) -> None:
    results = results.where(tags=protocol)
    percentages = [100 * fraction for fraction in results.distinct("train")]
    panels = []
    for metric in TABLE_NUMBERS:
        lines = {
            method: (percentages, _compute_mean_errors(results, method, metric).tolist())
            for method in methods
            if not method.endswith(" 10")
        }
        panels.append(ChartPanel(metric.upper(), "training fraction, %", metric.upper(), lines))
    report.add_section("Error against the training fraction", f"Rank 20, {PROTOCOLS[protocol]}.")
    report.add_figure("tables", panels)


def _add_grid_figure(report: HtmlReport, grid_results: Comparison) -> None:
    labels = [f"{fraction:.0%} trains" for fraction in grid_results.distinct("train")]
    panels = []
    for parameter in PARAMETER_GRIDS:
        for metric in TABLE_NUMBERS:
            values, errors = _compute_grid_errors(grid_results, parameter, metric)
            lines = {label: (values, row) for label, row in zip(labels, errors, strict=True)}
            title = f"{metric.upper()} against {parameter}"
            panels.append(ChartPanel(title, parameter, metric.upper(), lines))
    report.add_section(
        "Figure 2: theta_C and theta_D", "PaperTagRec at rank 20; the other weight is the paper's."
    )
    report.add_figure("figure2", panels)
    report.write_csv("figure2", grid_results.rows)


def _evaluate_claims(results: Comparison, grid_results: Comparison | None) -> list[Row]:
    """Return a row of the findings table for each of the paper's claims."""

    def compute_errors_by_rank(model_name: str) -> Floats:
        """Return the RMSE, shape (len(RANKS), train_fraction_count)."""
        return np.array([_compute_mean_errors(results, f"{model_name} {rank}") for rank in RANKS])

    tagrec_errors = compute_errors_by_rank("PaperTagRec")
    svd_errors = compute_errors_by_rank("SVD")
    gains = compute_errors_by_rank("PMF") - tagrec_errors
    best_mean_errors = np.minimum(
        _compute_mean_errors(results, "UMEAN"), _compute_mean_errors(results, "IMEAN")
    )
    cases = "pairs of training fraction and rank"
    findings = [
        evaluate_claim(
            "TagRec beats both means", (tagrec_errors < best_mean_errors).ravel(), cases
        ),
        evaluate_claim("TagRec beats SVD", (tagrec_errors < svd_errors).ravel(), cases),
        evaluate_claim(
            "TagRec beats PMF", (gains > 0).ravel(), f"{cases}; mean gain {gains.mean():+.4f}"
        ),
        evaluate_claim(
            "It gains more over PMF when less data trains",
            gains[:, -1] > np.maximum(0, gains[:, 0]),
            "ranks",
        ),
    ]
    if grid_results is not None:
        findings += _evaluate_grid_claims(grid_results)
    return findings


def _evaluate_grid_claims(grid_results: Comparison) -> list[Row]:
    """Evaluate whether each parameter's best value lies in its published range."""
    findings = []
    for parameter, (low, high) in PUBLISHED_BEST_RANGES.items():
        values, errors = _compute_grid_errors(grid_results, parameter, "rmse")
        if not np.ptp(errors, axis=1).any():  # the parameter's tag term has no entries
            continue
        best_values = [float(values[index]) for index in errors.argmin(1)]
        findings.append(
            evaluate_claim(
                f"{parameter} is best from {low} to {high}",
                [low <= value <= high for value in best_values],
                f"training fractions; best at {best_values}",
            )
        )
    return findings
