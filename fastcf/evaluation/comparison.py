"""`fastcf.compare`: several models on the same repeated splits."""

import itertools
import json
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from fastcf.data.dataset import Dataset
from fastcf.data.splits import TAG_PROTOCOLS
from fastcf.evaluation.checkpoints import get_checkpoint_paths
from fastcf.evaluation.evaluator import evaluate
from fastcf.evaluation.jobs import JobRunner
from fastcf.evaluation.metrics import DEFAULT_LIST_METRICS
from fastcf.evaluation.protocol import build_split_arguments, parse_cutoffs_and_time
from fastcf.evaluation.results import Comparison
from fastcf.evaluation.tuning import tune
from fastcf.io.atomic import open_atomic
from fastcf.io.paths import PathLike
from fastcf.models.base import Model, validate_dataset_type
from fastcf.utils.errors import InputError
from fastcf.utils.frames import Row
from fastcf.utils.progress import report_progress, track_steps
from fastcf.utils.rules import NON_NEGATIVE_INTEGER, POSITIVE_INTEGER, SPLIT_FRACTION

DEFAULT_RANDOM_REPEATS = 5


class _TrialSettings(NamedTuple):
    split_arguments: dict[str, Any]
    metrics: str | Sequence[str] | None
    cutoffs: list[int] | None
    exclude_seen: bool
    tuning_trial_count: int


class _Trial(NamedTuple):
    """The fit and evaluation of one model on one split."""

    model: Model
    settings: _TrialSettings


class _TrialResult(TypedDict):
    """The contents of a checkpoint file."""

    metrics: dict[str, float]  # values by key
    details: list[Row]  # `Evaluation.rows`


class _SplitCache:
    """Caches the latest split of `data`, which consecutive trials share."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        # One attribute holds the arguments and the split, since Dask's threads share this object.
        self._entry: tuple[dict[str, Any], tuple[Dataset, Dataset]] | None = None

    def get_split(self, arguments: dict[str, Any]) -> tuple[Dataset, Dataset]:
        entry = self._entry
        if entry is not None and entry[0] == arguments:
            return entry[1]
        entry = self._entry = None  # frees the previous split before the next is allocated
        split = self._data.split(**arguments)
        self._entry = arguments, split
        return split


def compare(
    models: Sequence[Model] | Mapping[str, Model],
    data: Dataset,
    *,
    train: float | Sequence[float] = 0.8,
    repeats: int | None = None,
    seed: int = 0,
    per_user: bool | None = None,
    tags: str = "strict",
    by: str | None = None,
    last: int | None = None,
    unit: str = "event",
    metrics: str | Sequence[str] | None = None,
    at: Any = None,
    exclude_seen: bool = True,
    trials: int = 0,
    checkpoints: PathLike | None = None,
    client: Any = None,
    progress: bool = True,
) -> Comparison:
    """Fit and evaluate copies of several models, on the same repeated splits.

    Args:
        models: a list, or a mapping from names to models.
        data: all the rows.
        train: the training fraction, or several.
        repeats: the number of splits for each fraction: by default 5, or 1 for a split by time,
            whose repeats differ only in the models' seeds.
        seed: that of the first split.
        per_user, tags, by, last, unit: as for `Dataset.split`. By default a random split is per user
            if any model is a ranking model.
        metrics, exclude_seen: as for `evaluate`. If any model is a ranking model, the default is the
            list metrics for all.
        at: cutoffs as for `evaluate`, a time as for `Dataset.split`, or a list of both. An integer
            below 10,000,000 is a cutoff, so write a time in that range as a float.
        trials: the number of tuning trials for each model, on validation rows of every split. They
            optimize `tune`'s default metric, regardless of `metrics`.
        checkpoints: a directory for finished results, from which an interrupted call resumes.
        client: a Dask client, on which the fits then run concurrently.
        progress: whether a long run shows a bar on standard error.

    Returns:
        A row for each model, training fraction, repeat and metric.

    Example:
        >>> results = fastcf.compare([fastcf.Biases(), fastcf.ItemMean()], fastcf.synthetic())
        >>> results.values("Biases", "rmse").shape
        (5,)
    """
    validate_dataset_type(data, "compare")
    models_by_name = _name_models(models)
    fractions = list(train) if isinstance(train, Iterable) else [train]
    cutoffs, split_time = parse_cutoffs_and_time(at)
    uses_fraction = last is None and split_time is None
    if repeats is None:
        repeats = DEFAULT_RANDOM_REPEATS if uses_fraction and by != "time" else 1
    POSITIVE_INTEGER.validate_arguments(repeats=repeats)
    if len(fractions) > 1 and not uses_fraction:
        raise InputError(
            f"train must be a single fraction if last or a time in at is set, got {fractions}"
        )
    NON_NEGATIVE_INTEGER.validate_arguments(seed=seed)
    TAG_PROTOCOLS.validate_arguments(tags=tags)
    if metrics is None and any(model.is_ranking_model for model in models_by_name.values()):
        metrics = DEFAULT_LIST_METRICS

    labels = []
    planned_trials = []
    for fraction, repeat in itertools.product(fractions, range(repeats)):
        SPLIT_FRACTION.validate_arguments(train=fraction)
        split_arguments = build_split_arguments(
            models_by_name.values(),
            train=fraction,
            seed=seed + repeat,
            per_user=per_user,
            tags=tags,
            by=by,
            last=last,
            at=split_time,
            unit=unit,
        )
        settings = _TrialSettings(split_arguments, metrics, cutoffs, exclude_seen, trials)
        split_label = {"train": split_arguments.get("train"), "tags": tags, "repeat": repeat}
        for name, model in models_by_name.items():
            trial_model = model.unfitted().set_params(seed=model.seed + repeat, progress=False)
            labels.append({"model": name} | split_label)
            planned_trials.append(_Trial(trial_model, settings))

    paths = [] if checkpoints is None else get_checkpoint_paths(checkpoints, data, planned_trials)
    results = _run_trials(planned_trials, data, paths, client, progress)
    rows = []
    details = []
    for label, result in zip(labels, results, strict=True):
        rows += [
            label | {"metric": key, "value": value} for key, value in result["metrics"].items()
        ]
        details += [label | row for row in result["details"]]
    return Comparison(rows, details)


def _name_models(models: Sequence[Model] | Mapping[str, Model]) -> dict[str, Model]:
    """Return the models by name: the mapping's keys, else class names if unique, else reprs."""
    values = models.values() if isinstance(models, Mapping) else models
    model_list = list(values) if isinstance(values, Iterable) else []
    if not model_list or not all(isinstance(model, Model) for model in model_list):
        raise InputError(
            "models must be a non-empty list of models, or a mapping from names to models, "
            f"got {models!r}"
        )
    if isinstance(models, Mapping):
        return dict(models)
    names = [type(model).__name__ for model in model_list]
    if len(set(names)) < len(names):
        names = list(map(repr, model_list))
    return dict(zip(names, model_list, strict=True))


def _run_trials(
    trials: list[_Trial], data: Dataset, checkpoint_paths: list[Path], client: Any, progress: bool
) -> list[_TrialResult]:
    """Return each trial's result. `checkpoint_paths` is empty, or has a path for each trial."""
    results: dict[int, _TrialResult] = {
        index: json.loads(path.read_bytes())
        for index, path in enumerate(checkpoint_paths)
        if path.exists()
    }
    pending_indices = [index for index in range(len(trials)) if index not in results]
    runner = JobRunner(_SplitCache(data), client)
    new_results = runner.run_jobs(_run_trial, [trials[index] for index in pending_indices])
    with report_progress("compare", progress):
        for index in track_steps(pending_indices):
            results[index] = next(new_results)
            if checkpoint_paths:
                with open_atomic(checkpoint_paths[index]) as file:
                    file.write(json.dumps(results[index]).encode())
    return [results[index] for index in range(len(trials))]


def _run_trial(split_cache: _SplitCache, trial: _Trial) -> _TrialResult:
    settings = trial.settings
    exclude_seen = settings.exclude_seen
    train, test = split_cache.get_split(settings.split_arguments)
    start_time = time.perf_counter()
    model = trial.model.unfitted()
    if settings.tuning_trial_count:
        trial_count = settings.tuning_trial_count
        model = tune(model, train, trial_count, exclude_seen=exclude_seen, seed=model.seed).model
    else:
        model.fit(train)
    fit_seconds = time.perf_counter() - start_time
    evaluation = evaluate(
        model, test, settings.metrics, settings.cutoffs, exclude_seen=exclude_seen
    )
    return {"metrics": evaluation | {"fit_seconds": fit_seconds}, "details": evaluation.rows}
