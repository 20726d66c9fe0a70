"""Selects the hyperparameters of fastcf's rating models and of the baselines, by one procedure."""

import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

import fastcf
from benchmarks.baselines import DEFAULT_RANK
from benchmarks.baselines.libmf import Libmf
from benchmarks.baselines.rating import Cmfrec, MyFm, Surprise
from benchmarks.datasets import Table, select_rows, split_ratings
from benchmarks.measurement import compute_rmse, time_call
from benchmarks.suites.real_datasets import load_movielens

# No method is charged for steps that lower the RMSE by less than this.
RMSE_MARGIN = 0.001
# Some baselines predict slowly.
MAX_SCORED_ROWS = 200_000
# The baselines' penalties, per rating.
PENALTIES = (0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2)


def _build_dataset(ratings: Table, taggings: Table) -> fastcf.Dataset:
    if len(taggings) == 3:
        return fastcf.Dataset(ratings, tags=taggings)
    return fastcf.Dataset(ratings, item_tags=taggings)


def fit_tagrec(
    ratings: Table, taggings: Table, step_count: int, penalty: float, tag_weight: float
) -> fastcf.TagRec:
    model = fastcf.TagRec(
        DEFAULT_RANK,
        step_count,
        penalty=penalty,
        user_tag_weight=tag_weight,
        item_tag_weight=tag_weight,
        progress=False,
    )
    return model.fit(_build_dataset(ratings, taggings))


def fit_bayesian(ratings: Table, taggings: Table, step_count: int | None) -> fastcf.BayesianTagRec:
    model = fastcf.BayesianTagRec(DEFAULT_RANK, step_count, progress=False)
    return model.fit(_build_dataset(ratings, taggings))


class Method(NamedTuple):
    fit: Callable  # takes the ratings, the taggings, the step count and the hyperparameters
    step_unit: str
    grid: Mapping[str, Sequence[float]]  # each hyperparameter's values, ascending


METHODS = {
    "TagRec": Method(
        fit_tagrec, "epoch", {"penalty": (0.5, 0.7, 1, 1.4, 2), "tag_weight": (0, 1, 3)}
    ),
    "BayesianTagRec": Method(fit_bayesian, "sweep", {}),
    "LIBMF": Method(Libmf, "epoch", {"penalty": PENALTIES}),
    "cmfrec": Method(Cmfrec, "sweep", {"penalty": PENALTIES, "tag_weight": (0, 1, 10, 30)}),
    "myFM": Method(MyFm, "sweep", {}),
    "Surprise": Method(Surprise, "epoch", {"penalty": PENALTIES}),
}
# At 10M ratings, myFM is too slow for more sweeps, and Surprise too slow to tune.
STEP_COUNTS_10M = {
    "TagRec": (2, 3, 4, 6, 10, 20),
    "BayesianTagRec": (2, 4, 8, 16, 40),
    "LIBMF": (3, 5, 10, 20, 40),
    "cmfrec": (3, 6, 10, 15),
    "myFM": (2, 6),
}
STEP_COUNTS_MOVIELENS = {
    "TagRec": (1, 2, 3, 4, 6, 10, 15, 25, 40, 60),
    "BayesianTagRec": (2, 8, 30, 100, 200),
    "LIBMF": (3, 5, 7, 10, 15, 20, 30, 40, 60, 100),
    "cmfrec": (2, 4, 8, 15, 25),
    "myFM": (8, 25, 80),
    "Surprise": (10, 20, 40),
}


class Study:
    """Tunes methods on a tenth of `train`, and caches the results. `test` selects nothing.

    Args:
        taggings: (user, item, tag) or (item, tag) rows.
        step_counts: by method name, the numbers of epochs or sweeps to try.
    """

    def __init__(
        self,
        train: Table,
        test: Table,
        taggings: Table,
        step_counts: Mapping[str, Sequence[int]],
        is_short: bool,
    ) -> None:
        self.train = train
        self.test = test
        self.taggings = taggings
        self.step_counts = dict.fromkeys(step_counts, (2, 3)) if is_short else step_counts
        self._tuning_train, self._validation = split_ratings(train, 0.9, seed=1)
        self._validation_errors = {}
        self._frontiers = {}

    @classmethod
    def from_movielens(cls, name: str, is_short: bool) -> Self:
        """Load "small" or "1m". Movie ids become contiguous, since gaps slow the baselines down."""
        train, test, item_tags = load_movielens(name, 0.8, is_short)
        movie_ids = np.union1d(train[1], test[1])

        def encode_movies(ratings: Table) -> Table:
            users, movies, values = ratings
            return users, np.searchsorted(movie_ids, movies), values

        tagged_movies, tags = select_rows(item_tags, np.isin(item_tags[0], movie_ids))
        taggings = np.searchsorted(movie_ids, tagged_movies), tags
        return cls(
            encode_movies(train), encode_movies(test), taggings, STEP_COUNTS_MOVIELENS, is_short
        )

    def compute_error(self, model, ratings: Table | None = None) -> float:
        """Return the RMSE of `model` on `ratings`, by default the test ratings."""
        users, items, values = select_rows(ratings or self.test, slice(MAX_SCORED_ROWS))
        predicted = np.clip(model.predict(users, items), self.train[2].min(), self.train[2].max())
        # With tags, cmfrec sometimes diverges to NaN on a short run's tiny data.
        return compute_rmse(predicted, values) if np.isfinite(predicted).all() else np.inf

    def _get_validation_error(
        self, method: str, step_count: int, settings: Mapping[str, float]
    ) -> float:
        key = method, step_count, *settings.values()
        if key not in self._validation_errors:
            model = METHODS[method].fit(self._tuning_train, self.taggings, step_count, **settings)
            self._validation_errors[key] = self.compute_error(model, self._validation)
        return self._validation_errors[key]

    def select_settings(self, method: str) -> dict[str, float]:
        """Increase each hyperparameter in turn while the error at the median step count falls."""
        grid = METHODS[method].grid
        step_count = statistics.median_low(self.step_counts[method])
        get_error = functools.partial(self._get_validation_error, method, step_count)
        settings = {name: values[0] for name, values in grid.items()}
        for name, values in grid.items():
            for value in values[1:]:
                if get_error(settings | {name: value}) >= get_error(settings):
                    break
                settings[name] = value
        return settings

    def build_fit(self, method: str, step_count: int) -> Callable[[], object]:
        """Tune `method`, and return a function that fits it on all training ratings."""
        settings = self.select_settings(method)
        return functools.partial(
            METHODS[method].fit, self.train, self.taggings, step_count, **settings
        )

    def select_equal_error_steps(self, *methods: str) -> list[int]:
        """Return each method's fewest steps to the lowest validation error that all of them reach."""
        error_curves = []
        for method in methods:
            settings = self.select_settings(method)
            error_curves.append(
                {
                    step_count: self._get_validation_error(method, step_count, settings)
                    for step_count in self.step_counts[method]
                }
            )
        target_error = max(min(curve.values()) for curve in error_curves) + RMSE_MARGIN
        return [
            min(step_count for step_count, error in curve.items() if error <= target_error)
            for curve in error_curves
        ]

    def measure_frontier(self, method: str) -> list[tuple[float, float]]:
        """Return the fit time in seconds and the test RMSE for each step count."""
        if method not in self._frontiers:
            points = []
            for step_count in self.step_counts[method]:
                seconds, model = time_call(self.build_fit(method, step_count))
                points.append((seconds, self.compute_error(model)))
            self._frontiers[method] = points
        return self._frontiers[method]

    def format_settings(self, method: str, step_count: int) -> str:
        plural_suffix = "s" if step_count > 1 else ""
        descriptions = [f"{step_count} {METHODS[method].step_unit}{plural_suffix}"]
        for name, value in self.select_settings(method).items():
            descriptions.append(f"{name.replace('_', ' ')} {value}")
        return ", ".join(descriptions)
