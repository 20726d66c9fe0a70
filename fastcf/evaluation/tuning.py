"""`fastcf.tune`: a search of a model's parameters on validation rows, by Optuna."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from fastcf.data.dataset import Dataset
from fastcf.data.holdout import choose_validation_settings
from fastcf.evaluation.evaluator import evaluate
from fastcf.evaluation.jobs import JobRunner
from fastcf.evaluation.metrics import MINIMIZED_METRICS
from fastcf.evaluation.protocol import build_split_arguments
from fastcf.models.base import Model, validate_dataset_type
from fastcf.models.parameters import SearchSpace
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional
from fastcf.utils.frames import Row
from fastcf.utils.progress import report_progress, track_steps
from fastcf.utils.rules import FINITE_NUMBER, POSITIVE_INTEGER, SPLIT_FRACTION, build_integer_rule

MAX_SEED = 2**32 - 1  # the limit of Optuna's samplers
MAX_RANDOM_TRIALS = 10  # before TPE starts


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`.

    Attributes:
        model: has the best parameters, and is fitted on all of `tune`'s data.
        best_params: the value of each parameter that was searched.
        metric, best_value: the validation metric, and its best value.
        trials: each trial's parameters and `value`. The first is the model as it was passed. Trials
            whose fit failed are omitted.

    Example:
        >>> tuning = fastcf.tune(fastcf.Biases(), fastcf.synthetic(), trials=3)
        >>> tuning.metric, len(tuning.trials)
        ('rmse', 3)
    """

    model: Model
    best_params: dict[str, Any]
    metric: str
    best_value: float
    trials: list[Row]

    def __repr__(self) -> str:
        best = f"{self.metric}={self.best_value:.4f}"
        return f"Tuning({self.model!r}, {best}, trials={len(self.trials)})"


class _ValidationTask(NamedTuple):
    """What all trials share."""

    train: Dataset
    validation: Dataset
    metric: str
    exclude_seen: bool


class _Objective:
    """Evaluates parameter sets of `model`, each only once, and records the successful trials."""

    def __init__(self, model: Model, runner: JobRunner[_ValidationTask]) -> None:
        self._model = model.unfitted().set_params(progress=False)
        self._runner = runner
        self._cache: dict[tuple[float, ...], float | InputError] = {}
        self.trials: list[Row] = []

    def evaluate_batch(self, batch: list[dict[str, Any]]) -> list[float | InputError]:
        """Return the metric value of each parameter set, or the error that its fit raised."""
        keys = [_build_cache_key(parameters) for parameters in batch]
        new_models = {
            key: self._model.unfitted().set_params(**parameters)
            for key, parameters in zip(keys, batch, strict=True)
            if key not in self._cache
        }
        new_results = self._runner.run_jobs(_compute_validation_metric, list(new_models.values()))
        self._cache.update(zip(new_models, new_results, strict=True))
        results = [self._cache[key] for key in keys]
        for parameters, result in zip(batch, results, strict=True):
            if isinstance(result, float):
                self.trials.append(parameters | {"value": result})
        return results


def tune(
    model: Model,
    data: Dataset,
    trials: int = 30,
    *,
    metric: str | None = None,
    space: Mapping[str, SearchSpace] | None = None,
    validation: float = 0.2,
    per_user: bool | None = None,
    by: str | None = None,
    last: int | None = None,
    at: Any = None,
    unit: str = "event",
    exclude_seen: bool = True,
    seed: int = 0,
    client: Any = None,
) -> Tuning:
    """Search a model's parameters on a validation split of the data, then refit on all of it.

    Args:
        model: the first trial, and the source of the parameters that are not searched.
        data: the training data only.
        trials: the number of parameter sets to try, by Optuna's TPE.
        metric: by default, rmse for rating models and ndcg@10 for ranking models.
        space: for each parameter a list of choices, `(low, high)` or `log_range(low, high)`; by
            default, the `search` of each parameter that declares one.
        validation: the fraction of the pairs that are held out for validation.
        per_user, by, last, at, unit: as for `Dataset.split`. By default the validation split repeats
            the split that produced `data`, without dividing a basket. Timestamped data that was never
            split holds out each user's latest baskets.
        exclude_seen: as for `evaluate`.
        seed: for the validation split and the search.
        client: a Dask client, on which the trials then run concurrently.

    Returns:
        The best model, and every trial.

    Example:
        >>> fastcf.tune(fastcf.Biases(damping=500), fastcf.synthetic(), trials=4).model.damping < 500
        True
    """
    validate_dataset_type(data, "tune")
    POSITIVE_INTEGER.validate_arguments(trials=trials)
    SPLIT_FRACTION.validate_arguments(validation=validation)
    build_integer_rule(0, MAX_SEED).validate_arguments(seed=seed)
    default_metric = "ndcg@10" if model.is_ranking_model else "rmse"
    metric = (metric or default_metric).lower()
    is_minimized = metric.startswith(MINIMIZED_METRICS)
    if space is None:
        specs = model.parameter_specs
        space = {name: spec.search for name, spec in specs.items() if spec.search is not None}
    for name, search_space in space.items():
        _validate_search_space(name, search_space)

    train_fraction = 1 - validation
    split_arguments = build_split_arguments(
        [model], train_fraction, seed, per_user, by=by, last=last, at=at, unit=unit
    )
    if by is None and last is None and at is None:
        split_arguments |= choose_validation_settings(data, train_fraction, model.is_ranking_model)
        if per_user is not None:
            split_arguments |= {"per_user": per_user, "last": None}
    train, validation_data = data.split(**split_arguments)
    runner = JobRunner(_ValidationTask(train, validation_data, metric, exclude_seen), client)
    objective = _Objective(model, runner)

    [initial_result] = objective.evaluate_batch([{}])
    if isinstance(initial_result, InputError):
        raise initial_result
    search_trial_count = trials - 1 if space else 0
    with _open_study(is_minimized, seed, trials) as study, report_progress("tune", model.progress):
        batch_size = runner.concurrency
        for offset in track_steps(range(0, search_trial_count, batch_size)):
            _run_study_batch(study, objective, space, min(batch_size, search_trial_count - offset))

    select_best = min if is_minimized else max
    best_params = dict(select_best(objective.trials, key=lambda trial: trial["value"]))
    best_value = best_params.pop("value")
    best_model = model.unfitted().set_params(**best_params).fit(data)
    return Tuning(best_model, best_params, metric, best_value, objective.trials)


def _validate_search_space(name: str, search_space: Any) -> None:
    if isinstance(search_space, list) and search_space:
        return
    is_range = (
        isinstance(search_space, tuple)
        and len(search_space) >= 2
        and all(map(FINITE_NUMBER.is_valid, search_space[:2]))
        and search_space[2:] in ((), ("log",))
    )
    if not is_range or search_space[0] > search_space[1]:
        raise InputError(
            f"space[{name!r}] must be a non-empty list of choices, (low, high) or "
            f"(low, high, 'log') with finite low <= high, got {search_space!r}"
        )
    if len(search_space) == 3 and search_space[0] <= 0:
        raise InputError(f"space[{name!r}] must have low > 0 for a log range, got {search_space!r}")


@contextlib.contextmanager
def _open_study(is_minimized: bool, seed: int, trial_count: int) -> Iterator[Any]:
    """Yield an Optuna study, and silence Optuna's per-trial log messages meanwhile."""
    optuna = import_optional("optuna", "experiments")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        random_trial_count = min(MAX_RANDOM_TRIALS, trial_count // 2)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trial_count)
        direction = "minimize" if is_minimized else "maximize"
        yield optuna.create_study(direction=direction, sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _run_study_batch(
    study: Any, objective: _Objective, space: Mapping[str, SearchSpace], batch_size: int
) -> None:
    """Evaluate `batch_size` suggestions of `study`. One that the model rejects is skipped."""
    trials = [study.ask() for _ in range(batch_size)]
    batch = [_suggest_parameters(trial, space) for trial in trials]
    for trial, result in zip(trials, objective.evaluate_batch(batch), strict=True):
        if isinstance(result, float):
            study.tell(trial, result)


def _suggest_parameters(trial: Any, space: Mapping[str, SearchSpace]) -> dict[str, Any]:
    parameters = {}
    for name, search_space in space.items():
        if isinstance(search_space, list):
            parameters[name] = trial.suggest_categorical(name, search_space)
            continue
        bounds = search_space[:2]
        is_integer_range = all(isinstance(bound, Integral) for bound in bounds)
        suggest_value = trial.suggest_int if is_integer_range else trial.suggest_float
        parameters[name] = suggest_value(name, *bounds, log=len(search_space) == 3)
    return parameters


def _build_cache_key(parameters: dict[str, Any]) -> tuple[float, ...]:
    """Identify a number by its value, and any other choice, which may be unhashable, by its id."""
    return tuple(
        value if isinstance(value, int | float) else id(value) for value in parameters.values()
    )


def _compute_validation_metric(task: _ValidationTask, model: Model) -> float | InputError:
    """Fit `model`, and return its validation metric or the InputError that was raised."""
    try:
        model.fit(task.train)
        evaluation = evaluate(model, task.validation, task.metric, exclude_seen=task.exclude_seen)
    except InputError as error:
        return error
    return next(iter(evaluation.values()))
