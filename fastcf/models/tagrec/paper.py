"""TagRec exactly as its paper defines it, and PMF, which is the same model without tags."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.holdout import hold_out_ratings
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.factorization.link import LogisticLink, apply_link, pack_link_parameters
from fastcf.kernels.ranking.factors import compute_pair_dots
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.models.factorization import (
    LowRankModel,
    build_embeddings_with_mean_fallback,
    build_identity_transform,
    compute_mean_rating,
    compute_row_means,
)
from fastcf.models.fit_checks import detect_underfitting
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import Shards
from fastcf.models.tagrec.gradient_descent import run_gradient_descent
from fastcf.models.tagrec.objective import (
    TAG_TARGETS,
    THETA,
    THETA_C,
    THETA_D,
    TagRecObjective,
    TagTargets,
)
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.progress import track_steps

# These constants were selected on validation data. `python -m benchmarks.sensitivity PaperTagRec`
# reports the effect of halving or doubling each one.

# Standard deviation of the initial factors. From small values, the leading directions grow first.
INITIAL_FACTOR_STD = 0.002
# Added to each row's weighted degree in the preconditioner. It reduces the step size of low-degree
# rows, which would otherwise overfit first.
DEGREE_OFFSET = 1000
# The arguments of `run_gradient_descent`.
MOMENTUM = 0.8
STEP_GROWTH_RATE = 0.1
# Early stopping: the number of consecutive steps without a decrease of the validation RMSE.
MAX_STEPS_WITHOUT_IMPROVEMENT = 25
# Upper bound on the held-out ratings. More would not locate the best step more accurately.
MAX_VALIDATION_ROWS = 50_000
# If fewer ratings would be held out, early stopping is disabled.
MIN_VALIDATION_ROWS = 10


class _ValidationRatings(NamedTuple):
    """Held-out ratings. The first three arrays have shape (rating_count,)."""

    users: Ints
    items: Ints
    ratings: Floats
    link_parameters: Floats  # from `pack_link_parameters`

    def compute_rmse(self, user_factors: Floats, item_factors: Floats) -> float:
        predictions = compute_pair_dots(user_factors, item_factors, self.users, self.items)
        apply_link(predictions, self.link_parameters)
        errors = np.subtract(predictions, self.ratings, dtype=np.float64)
        return float(np.sqrt(np.square(errors).mean()))


class LogisticFactorizationModel(LowRankModel):
    """A model that minimizes equation 11 by full-batch gradient descent with early stopping."""

    theta: float = parameter(
        THETA, "the L2 penalty on all factors", at_least=0, search=log_range(0.004, 3)
    )
    max_iterations: int = parameter(300, "the maximum number of gradient steps", at_least=1)
    validation: float = parameter(
        0.1,
        "the fraction of the ratings, at most 50,000, held out for early stopping; 0 disables it",
        at_least=0,
        below=1,
    )

    _memory_footprint = MemoryFootprint(
        per_user=(0, 26), per_item=(0, 28), per_tag=(0, 28), per_rating=50, per_tagging=48
    )

    @abstractmethod
    def _build_objective(self, data: Dataset) -> TagRecObjective: ...

    def _fit_scorer(self, data: Dataset, shards: Shards) -> RatingScorer:
        scale = build_identity_transform(data)
        mean_rating = compute_mean_rating(data.ratings)
        link = LogisticLink(scale.low, scale.high - scale.low or 1.0)
        link_parameters = pack_link_parameters(link, scale.low, scale.high)
        train, validation_ratings = self._split_validation_ratings(data, link_parameters)

        objective = self._build_objective(train)
        degrees = objective.weighted_degrees()
        mean_logit = float(link.invert_ratings(np.float64(mean_rating)))
        initial_factors = self._initialize_factors(mean_logit, degrees)
        # 1 / 16 is the largest squared derivative of the logistic function.
        curvatures = [(degree + DEGREE_OFFSET) / 16 + self.theta for degree in degrees]
        steps = run_gradient_descent(
            objective.value_and_grad, initial_factors, curvatures, MOMENTUM, STEP_GROWTH_RATE
        )
        factors, training_curve = self._select_best_step(steps, initial_factors, validation_ratings)

        mean_logits = [
            link.invert_ratings(compute_row_means(ratings, mean_rating))
            for ratings in (data.ratings, data.ratings.T)
        ]
        trained_masks = [degree > 0 for degree in degrees]
        users, items = build_embeddings_with_mean_fallback(factors, mean_logits, trained_masks)
        scorer = RatingScorer(
            users,
            items,
            scale,
            link,
            has_user_bias=False,
            has_item_bias=False,
            training_curve=training_curve,
        )
        # With few ratings, the tag terms can dominate at every step. Fall back to the initial
        # factors, which predict the mean rating.
        if self.validation and detect_underfitting(scorer, shards):
            users, items = build_embeddings_with_mean_fallback(
                initial_factors, mean_logits, trained_masks
            )
            return replace(scorer, users=users, items=items)
        return scorer

    def _select_best_step(
        self,
        steps: Iterator[tuple[float, list[Floats]]],
        initial_factors: list[Floats],
        validation_ratings: _ValidationRatings | None,
    ) -> tuple[list[Floats], list[dict[str, float]]]:
        """Consume up to `max_iterations` steps, and return the best factors and the training curve.

        The best factors have the lowest validation RMSE, or are the last if there is no validation.
        """
        best_factors = initial_factors
        best_rmse = np.inf
        steps_without_improvement = 0
        training_curve = []
        iterations = track_steps(range(self.max_iterations))
        for _, (objective_value, factors) in zip(iterations, steps, strict=False):
            if validation_ratings is None:
                training_curve.append({"objective": objective_value})
                best_factors = factors
                continue
            rmse = validation_ratings.compute_rmse(factors[0], factors[1])
            training_curve.append({"objective": objective_value, "validation_rmse": rmse})
            is_improvement = rmse < best_rmse * (1 - 1e-4)
            steps_without_improvement = 0 if is_improvement else steps_without_improvement + 1
            if rmse < best_rmse:
                best_factors = factors
                best_rmse = rmse
            if steps_without_improvement >= MAX_STEPS_WITHOUT_IMPROVEMENT:
                break
        return best_factors, training_curve

    def _initialize_factors(self, mean_logit: float, degrees: list[Floats]) -> list[Floats]:
        """Return the initial U, V and T. Rows whose `degrees` are 0 are zero.

        Equation 11 has no biases, so the first factor is constant within each matrix, and its
        product for a user and an item is `mean_logit`.
        """
        rng = np.random.default_rng(self.seed)
        first_item_factor = max(1.0, abs(mean_logit) ** 0.5)
        first_factors = mean_logit / first_item_factor, first_item_factor, 1.0
        matrices = []
        for degree, first_factor in zip(degrees, first_factors, strict=True):
            factors = rng.standard_normal((len(degree), self.rank), np.float32)
            factors *= np.float32(INITIAL_FACTOR_STD)
            factors[:, 0] = first_factor
            matrices.append(factors * (degree > 0)[:, None])
        return matrices

    def _split_validation_ratings(
        self, data: Dataset, link_parameters: Floats
    ) -> tuple[Dataset, _ValidationRatings | None]:
        """Return the training data and the held-out ratings, or None if there are too few."""
        validation_count = min(self.validation * data.n_ratings, MAX_VALIDATION_ROWS)
        if validation_count < MIN_VALIDATION_ROWS:
            return data, None
        train, mask = hold_out_ratings(data, validation_count / data.n_ratings, self.seed + 1)
        if not mask.any():
            return train, None
        pairs = data.pairs
        users = expand_indptr(pairs.indptr)[mask]
        return train, _ValidationRatings(
            users, pairs.indices[mask], pairs.data[mask], link_parameters
        )


class PMF(LogisticFactorizationModel):
    """Probabilistic matrix factorization (Salakhutdinov and Mnih 2008): `PaperTagRec` without tags.

    Example:
        >>> fastcf.PMF(rank=4).fit(fastcf.synthetic()).predict(1, [2, 3]).shape
        (2,)
    """

    def _build_objective(self, data: Dataset) -> TagRecObjective:
        return TagRecObjective(data, theta_c=0, theta_d=0, theta=self.theta)


class PaperTagRec(LogisticFactorizationModel):
    """Equation 11 with the paper's constants; see `TagRecObjective`. `TagRec` is more accurate.

    Example:
        >>> fastcf.PaperTagRec(theta_d=5).fit(fastcf.synthetic()).predict(1, [2, 3]).shape
        (2,)
    """

    theta_c: float = parameter(
        THETA_C, "the weight of the user-tag term", at_least=0, search=log_range(0.01, 10)
    )
    theta_d: float = parameter(
        THETA_D, "the weight of the item-tag term", at_least=0, search=log_range(0.01, 20)
    )
    tag_targets: TagTargets = parameter(
        "count",
        'the target of a tag entry: g(count) for "count", 1 for "binary"',
        choices=TAG_TARGETS,
    )

    def _build_objective(self, data: Dataset) -> TagRecObjective:
        return TagRecObjective(data, self.theta_c, self.theta_d, self.theta, self.tag_targets)
