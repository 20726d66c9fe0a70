"""The commands that evaluate models or describe data: demo, evaluate, compare, tune and summary."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Unpack

import click

from fastcf.cli import inputs, output, paths
from fastcf.cli.options import (
    MODEL_NAME,
    TABLE_OUTPUT_HELP,
    DatasetOptions,
    InputPaths,
    ModelOptions,
    PruningOptions,
    SplitOptions,
    build_input_option,
    build_output_option,
    build_pruning_options,
    dataset_options,
    include_seen_option,
    json_option,
    metrics_option,
    model_options,
    scheduler_option,
    seed_option,
    split_options,
    threads_option,
)
from fastcf.data.dataset import Dataset
from fastcf.data.synthetic import synthetic
from fastcf.evaluation.comparison import compare
from fastcf.evaluation.comparison_report import REPORT_FILE_NAMES, write_comparison_report
from fastcf.evaluation.evaluation_result import Evaluation
from fastcf.evaluation.evaluator import evaluate
from fastcf.evaluation.external_lists import read_external_lists
from fastcf.evaluation.metrics import (
    DEFAULT_LIST_METRICS,
    LIST_METRICS,
    RATING_METRICS,
    TAG_METRICS,
)
from fastcf.evaluation.protocol import build_split_arguments, describe_split
from fastcf.evaluation.report import HtmlReport
from fastcf.evaluation.tuning import tune
from fastcf.io.export import write_table
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.runtime.launch import use_threads
from fastcf.models.base import Model
from fastcf.models.baselines.biases import Biases
from fastcf.models.baselines.popular import Popular
from fastcf.models.rating import PredictiveStdModel
from fastcf.models.registry import get_built_in_models
from fastcf.models.tagrec.model import TagRec
from fastcf.serving.request import TAG_METHODS
from fastcf.utils.frames import RowTable

DEFAULT_COMPARED_MODELS = ("tagblend", "tagals", "itemknn", "popular")


class EvaluateOptions(DatasetOptions, ModelOptions, SplitOptions, PruningOptions):
    pass


class CompareOptions(DatasetOptions, SplitOptions, PruningOptions):
    pass


class TuneOptions(DatasetOptions, ModelOptions, SplitOptions):
    pass


class _Experiment(NamedTuple):
    """A split, and the settings of every evaluation on it."""

    train: Dataset
    test: Dataset
    cutoffs: list[int] | None = None
    exclude_seen: bool = True

    def evaluate_model(
        self, model: Model | ParsedTable, metrics: Sequence[str] | None, **arguments: Any
    ) -> Evaluation:
        """Evaluate a fitted model or external lists. `arguments` go to `evaluate`."""
        return evaluate(
            model, self.test, metrics, self.cutoffs, exclude_seen=self.exclude_seen, **arguments
        )

    def fit_and_evaluate(self, model: Model, metrics: Sequence[str] | None = None) -> Evaluation:
        """Fit `model` in place, and return its evaluation with fit_seconds added."""
        start_time = time.perf_counter()
        model.fit(self.train)
        fit_seconds = time.perf_counter() - start_time
        evaluation = self.evaluate_model(model, metrics)
        evaluation["fit_seconds"] = fit_seconds
        return evaluation

    def count_pairs(self) -> dict[str, int]:
        return {"train_pairs": self.train.n_pairs, "test_pairs": self.test.n_pairs}


@click.command("demo", cls=paths.FileCommand)
@json_option
def run_demo(as_json: bool) -> None:
    """Fit and evaluate TagRec on generated ratings and tags."""
    model = TagRec()
    data = synthetic()
    split_arguments = build_split_arguments([model])
    experiment = _Experiment(*data.split(**split_arguments))
    evaluations = {
        "TagRec": experiment.fit_and_evaluate(model),
        "Biases": experiment.fit_and_evaluate(Biases()),
    }
    fields = {
        "source": "synthetic",
        "data": data.summary(),
        "split": split_arguments | experiment.count_pairs(),
        "model": repr(model),
    }
    output.print_report(fields, as_json, evaluations)


@click.command("evaluate", cls=paths.FileCommand)
@dataset_options
@model_options
@split_options
@click.option(
    "--all-tags",
    is_flag=True,
    help="Train on held-out pairs' tags too, as the TagRec paper does; by default with bayesiantagrec.",
)
@metrics_option
@include_seen_option
@build_input_option(
    "--lists",
    "list_paths",
    "Another system's rows of user, item, and position or score, made from the training split.",
)
@build_pruning_options(default=1)
@build_output_option(paths.TableOutput(), f"Also write the metrics. {TABLE_OUTPUT_HELP}")
@json_option
def evaluate_model(
    all_tags: bool,
    metrics: Sequence[str],
    include_seen: bool,
    list_paths: InputPaths,
    output_path: str | None,
    as_json: bool,
    **options: Unpack[EvaluateOptions],
) -> None:
    """Split DATA, fit a model, and print its metrics with those of simple baselines."""
    with use_threads(options["threads"]):
        external_lists = _read_lists(list_paths, options) if list_paths else None
        data = inputs.prune_dataset(inputs.read_dataset(options), options)
        model = inputs.build_model(options, "bayesiantagrec" if all_tags else "tagblend")
        tag_protocol = "all" if all_tags else "strict"
        split_arguments = inputs.get_split_arguments(
            options, [model], options["seed"], tag_protocol
        )
        train, test = data.split(**split_arguments)
        experiment = _Experiment(train, test, options["at"].cutoffs, not include_seen)
        metrics = metrics or _choose_default_metrics(model, test)
        evaluations = _evaluate_with_baselines(experiment, model, metrics)
        if external_lists is not None:
            list_metrics = _filter_metrics(metrics, LIST_METRICS) or metrics
            evaluations["lists"] = experiment.evaluate_model(
                external_lists, list_metrics, threshold=model.threshold, train=train
            )
    if output_path:
        _write_metric_table(evaluations, output_path)
    is_pruned = inputs.is_pruning_requested(options)
    fields = {
        "pruning": inputs.get_pruning_arguments(options) if is_pruned else "none",
        "data": data.summary(),
        "split": split_arguments | experiment.count_pairs(),
        "model": repr(model),
    }
    output.print_report(fields, as_json, evaluations)


def _read_lists(list_paths: str | list[str], options: DatasetOptions) -> ParsedTable:
    """Read --lists. Only the --column options with the prefix "lists." apply to it."""
    columns = {
        key: column for key, column in options["columns"].items() if key.startswith("lists.")
    }
    return read_external_lists(list_paths, columns, options["encoding"])


def _choose_default_metrics(model: Model, test: Dataset) -> list[str]:
    """Return the rating metrics if they apply, and the list metrics unless `test` has no positives."""
    predicts_ratings = not model.is_ranking_model or (
        isinstance(model, PredictiveStdModel) and test.has_explicit_ratings
    )
    if not (predicts_ratings and test.n_ratings):
        return [*DEFAULT_LIST_METRICS]
    if not test.positives(model.threshold).nnz:
        return [*RATING_METRICS]
    return [*RATING_METRICS, *DEFAULT_LIST_METRICS]


def _filter_metrics(metrics: Sequence[str], family: Collection[str]) -> list[str]:
    """Return the `metrics` that, ignoring case and any cutoff, are in `family`."""
    return [metric for metric in metrics if metric.lower().partition("@")[0] in family]


def _evaluate_with_baselines(
    experiment: _Experiment, model: Model, metrics: Sequence[str]
) -> dict[str, Evaluation]:
    """Fit and evaluate `model`, and the baselines of each family of `metrics`, by name."""
    rating_metrics = _filter_metrics(metrics, RATING_METRICS)
    list_metrics = _filter_metrics(metrics, LIST_METRICS)
    tag_metrics = _filter_metrics(metrics, TAG_METRICS)
    evaluations = {type(model).__name__: experiment.fit_and_evaluate(model, metrics)}
    for method in TAG_METHODS:
        if tag_metrics and method != "blend":
            evaluations[method] = experiment.evaluate_model(model, tag_metrics, tag_method=method)
    if rating_metrics and "Biases" not in evaluations:
        biases = Biases(threshold=model.threshold)
        evaluations["Biases"] = experiment.fit_and_evaluate(biases, rating_metrics + list_metrics)
    if list_metrics and "Popular" not in evaluations:
        popular = Popular(threshold=model.threshold)
        evaluations["Popular"] = experiment.fit_and_evaluate(popular, list_metrics)
    return evaluations


def _write_metric_table(evaluations: dict[str, Evaluation], output_path: str) -> None:
    rows = []
    for model_name, evaluation in evaluations.items():
        for metric, value in evaluation.items():
            rows.append({"model": model_name, "metric": metric, "value": value})
    write_table(RowTable(rows), output_path)


@click.command("compare", cls=paths.FileCommand)
@dataset_options
@click.option(
    "--model",
    "model_names",
    type=MODEL_NAME,
    multiple=True,
    help="May be repeated; by default tagblend, tagals, itemknn and popular.",
)
@split_options
@click.option("--repeats", type=int, help="The number of splits; by default 5, or 1 by time.")
@click.option("--trials", default=0, help="The number of tuning trials per model and split.")
@metrics_option
@include_seen_option
@build_pruning_options(default=1)
@build_output_option(
    paths.ReportOutput(REPORT_FILE_NAMES, allows_page=True),
    "The directory for report.html and its rows as CSV; or an .html file, for only the page.",
    default="comparison",
)
@seed_option
@threads_option
@scheduler_option
@json_option
def compare_models(
    model_names: tuple[str, ...],
    repeats: int | None,
    trials: int,
    metrics: tuple[str, ...],
    include_seen: bool,
    output_path: str,
    seed: int,
    threads: int | None,
    scheduler: str | None,
    as_json: bool,
    **options: Unpack[CompareOptions],
) -> None:
    """Evaluate several models on the same splits of DATA, and write an HTML report."""
    with use_threads(threads), inputs.open_client(scheduler) as client:
        data = inputs.prune_dataset(inputs.read_dataset(options), options)
        unique_names = dict.fromkeys(model_names or DEFAULT_COMPARED_MODELS)
        models = [get_built_in_models()[name](seed=seed) for name in unique_names]
        split_arguments = inputs.get_split_arguments(options, models, seed)
        cutoffs, split_time = options["at"]
        # The `at` of `compare` takes the cutoffs as well as the time.
        arguments: dict[str, Any] = split_arguments | {"at": [*(cutoffs or ()), split_time]}
        report = HtmlReport(output_path, "fastcf: a comparison of models", has_charts=False)
        results = compare(
            models,
            data,
            repeats=repeats,
            trials=trials,
            metrics=metrics or None,
            exclude_seen=not include_seen,
            client=client,
            **arguments,
        )
    page_path = write_comparison_report(report, results, data, describe_split(split_arguments))
    fields: dict[str, Any] = {"report": str(page_path)}
    if as_json:
        fields |= {"summary": results.summary(), "details": results.details}
    else:
        click.echo(f"{results}\n")
    output.print_report(fields, as_json)


@click.command("tune", cls=paths.FileCommand)
@dataset_options
@model_options
@click.option("--trials", default=30, help="The number of parameter sets to try.")
@click.option("--metric", help="By default, rmse for rating models and ndcg@10 for the others.")
@split_options
@include_seen_option
@build_output_option(paths.ModelOutput(), "Save the tuned model, fitted on all of DATA.")
@click.option(
    "--trials-out",
    "trials_path",
    type=paths.TableOutput(),
    metavar="FILE",
    help=f"Write the trials. {TABLE_OUTPUT_HELP}",
)
@scheduler_option
@json_option
def tune_model(
    trials: int,
    metric: str | None,
    include_seen: bool,
    output_path: str | None,
    trials_path: str | None,
    scheduler: str | None,
    as_json: bool,
    **options: Unpack[TuneOptions],
) -> None:
    """Search a model's parameters on validation rows of DATA, then test the best once.

    The validation rows are split from the training rows in the same way as the test rows from DATA.
    """
    with use_threads(options["threads"]), inputs.open_client(scheduler) as client:
        data = inputs.read_dataset(options)
        model = inputs.build_model(options)
        train, test = data.split(**inputs.get_split_arguments(options, [model], options["seed"]))
        tuning = tune(
            model,
            train,
            trials,
            metric=metric,
            exclude_seen=not include_seen,
            seed=options["seed"],
            client=client,
        )
        if model.is_ranking_model:
            metrics = [*_choose_default_metrics(model, test), tuning.metric]
        else:
            metrics = [*RATING_METRICS, tuning.metric]
        experiment = _Experiment(train, test, options["at"].cutoffs, not include_seen)
        evaluations = {
            "tuned": experiment.evaluate_model(tuning.model, metrics),
            "as given": experiment.evaluate_model(model.fit(train), metrics),
        }
        if output_path:
            tuning.model.fit(data).save(output_path)
    if trials_path:
        write_table(RowTable(tuning.trials), trials_path)
    fields = {
        "data": data.summary(),
        "model": repr(tuning.model),
        "best_params": tuning.best_params,
        "search": {"trials": len(tuning.trials), f"validation {tuning.metric}": tuning.best_value},
    }
    output.print_report(fields, as_json, evaluations)


@click.command("summary", cls=paths.FileCommand)
@dataset_options
@json_option
def summarize_data(as_json: bool, **options: Unpack[DatasetOptions]) -> None:
    """Print the counts of DATA, and the role of each column."""
    output.print_report(inputs.read_dataset(options).summary(), as_json)


COMMANDS = (run_demo, evaluate_model, compare_models, tune_model, summarize_data)
