"""The default TagRec: the paper's three terms, with biases and degree-dependent penalties.

    E = 1/2 sum over R of ((r - link(b_u + b_i + U_u . V_i)) / std(r))^2
      + w_C/2 sum over C of (g(count) - g(t_k + U_u . T_k))^2
      + w_D/2 sum over D of (g(count) - g(t_k b_i + V_i . T_k))^2
      + 1/2 sum over rows of (a + b sqrt(n) + c n) * |row|^2, for a row with n ratings

docs/algorithms.md lists the differences from the paper.
"""

from typing import NamedTuple

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.factorization.sgd import SgdSide
from fastcf.linalg.csr import count_column_entries
from fastcf.models.factorization import LowRankModel, build_identity_transform, compute_mean_and_std
from fastcf.models.memory_footprint import MemoryFootprint
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import Shards, concatenate_user_rows, sum_shard_results
from fastcf.models.tagrec import constants as tuned
from fastcf.models.tagrec.initialization import (
    build_item_penalty,
    build_user_penalty,
    initialize_item_parameters,
    initialize_tag_parameters,
)
from fastcf.models.tagrec.scorer import TagRecScorer
from fastcf.models.tagrec.worker import (
    SgdWorker,
    ShardTotals,
    TagTerm,
    WorkerConfig,
    merge_shard_updates,
)
from fastcf.scoring.embeddings import ITEM_LAYOUT, USER_LAYOUT, get_packed_width
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.progress import track_steps


class _SharedState(NamedTuple):
    """The part of a fit that the client holds for all shards. SGD updates its vectors in place."""

    item_tag_term: TagTerm
    items: SgdSide
    tags: SgdSide
    config: WorkerConfig


class TagRec(LowRankModel):
    """A joint factorization of ratings and tags, fitted by stratified SGD. Tags are optional.

    Example:
        >>> train, test = fastcf.synthetic().split()
        >>> fastcf.evaluate(fastcf.TagRec().fit(train), test)["rmse"] < 0.8
        True
    """

    epochs: int | None = parameter(
        None,
        "the number of epochs; by default from 60 on small data down to 6 from 9M ratings",
        at_least=1,
    )
    step: float = parameter(
        1.0, "a multiplier of the default learning rates", above=0, search=log_range(0.4, 1.5)
    )
    penalty: float = parameter(
        1.0, "a multiplier of the default L2 penalties", at_least=0, search=log_range(0.4, 2.5)
    )
    user_tag_weight: float = parameter(
        1.0, "a multiplier of the user-tag term's weight", at_least=0, search=log_range(0.1, 10)
    )
    item_tag_weight: float = parameter(
        1.0, "a multiplier of the item-tag term's weight", at_least=0, search=log_range(0.1, 4)
    )
    min_tag_count: int = parameter(
        3,
        "the minimum number of items or users that a tag needs to enter the item-tag or user-tag term",
        at_least=1,
    )

    _memory_footprint = MemoryFootprint(
        per_user=(80, 10), per_item=(200, 14), per_tag=(0, 18), per_rating=14, per_tagging=48
    )
    _divergence_threshold = 1e4
    _failure_advice = "lower its step"

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> RatingScorer:
        return self._learn_ratings(data, shards)

    def _fit_scorer(self, data: Dataset, shards: Shards) -> TagRecScorer:
        rng = np.random.default_rng(self.seed)
        shards.start_workers(SgdWorker, self.seed)
        shard_totals = shards.call_workers(SgdWorker.compute_totals)
        totals = ShardTotals(*sum_shard_results(shard_totals))
        state = self._initialize_state(data, totals, rng)
        shards.call_workers(SgdWorker.initialize_parameters, state.config)

        rating_count = int(totals.item_rating_counts.sum())
        min_penalty_scale = _compute_min_penalty_scale(totals, state.item_tag_term)
        penalty_scale = 1.0
        training_curve = []
        for learning_rate in track_steps(self._build_schedule(rating_count, len(shard_totals))):
            state.item_tag_term.run_epoch(
                state.items, state.tags, learning_rate, penalty_scale, rng
            )
            squared_error = _run_shard_epochs(
                shards, shard_totals, state, learning_rate, penalty_scale
            )
            rmse = (squared_error / rating_count) ** 0.5
            if np.isnan(rmse):
                break
            training_curve.append({"train_rmse": rmse})
            standardized_rmse = rmse * state.config.link.weight**0.5
            penalty_scale = min(
                1.0, max(min_penalty_scale, standardized_rmse / tuned.LOW_NOISE_RMSE)
            )

        packed_width = get_packed_width(self.rank)
        user_vectors = concatenate_user_rows(shards.call_workers(SgdWorker.get_user_vectors))
        return TagRecScorer(
            USER_LAYOUT.unpack_vectors(user_vectors),
            ITEM_LAYOUT.unpack_vectors(state.items.vectors[:, :packed_width]),
            build_identity_transform(data),
            state.config.link,
            tags=ITEM_LAYOUT.unpack_vectors(state.tags.vectors[:, :packed_width]),
            item_tag_weight=state.item_tag_term.link.weight,
            user_penalty=build_user_penalty().scale_coefficients(self.penalty * penalty_scale),
            item_penalty=build_item_penalty().scale_coefficients(self.penalty * penalty_scale),
            item_tag_mask=state.item_tag_term.tag_entry_counts > 0,
            training_curve=training_curve,
        )

    def _build_schedule(self, rating_count: int, shard_count: int) -> list[float]:
        """Return each epoch's learning rate: a linear decay to 0, evaluated at mid-epoch."""
        epoch_count = self.epochs or _choose_epoch_count(rating_count, shard_count)
        epoch_factor = min(
            tuned.MAX_LEARNING_RATE_FACTOR, (10 / epoch_count) ** tuned.LEARNING_RATE_EXPONENT
        )
        initial_rate = self.step * tuned.LEARNING_RATE * epoch_factor
        return [initial_rate * (1 - (epoch + 0.5) / epoch_count) for epoch in range(epoch_count)]

    def _initialize_state(
        self, data: Dataset, totals: ShardTotals, rng: np.random.Generator
    ) -> _SharedState:
        item_tag_mask = count_column_entries(data.item_tag_counts) >= self.min_tag_count
        user_tag_mask = (totals.tag_user_counts >= self.min_tag_count) & (self.user_tag_weight > 0)
        item_tag_term = TagTerm.from_counts(
            data.item_tag_counts, item_tag_mask, tuned.ITEM_TAG_WEIGHT * self.item_tag_weight
        )
        items = initialize_item_parameters(
            self.rank, self.penalty, totals.item_rating_counts, item_tag_term.row_entry_counts, rng
        )
        tag_entry_counts = item_tag_term.tag_entry_counts + totals.tag_user_counts * user_tag_mask
        tags = initialize_tag_parameters(self.rank, self.penalty, tag_entry_counts)
        user_tags = np.flatnonzero(user_tag_mask)
        config = WorkerConfig(
            link=_build_rating_link(data, totals),
            rank=self.rank,
            penalty=self.penalty,
            user_tags=user_tags,
            user_tag_weight=tuned.USER_TAG_WEIGHT * self.user_tag_weight,
            item_rates=items.select_rates(slice(None)),
            tag_rates=tags.select_rates(user_tags),
        )
        return _SharedState(item_tag_term, items, tags, config)


def _run_shard_epochs(
    shards: Shards,
    shard_totals: list[ShardTotals],
    state: _SharedState,
    learning_rate: float,
    penalty_scale: float,
) -> float:
    """Run an epoch on each shard, merge the updates into `state`, and return the squared error."""
    packed_width = get_packed_width(state.config.rank)
    user_tags = state.config.user_tags
    item_vectors = state.items.vectors[:, :packed_width]
    tag_vectors = state.tags.vectors[user_tags, :packed_width]
    results = shards.call_workers(
        SgdWorker.run_epoch, item_vectors, tag_vectors, learning_rate, penalty_scale
    )

    # The number of updates of each row on each shard, shape (shard_count, row_count).
    item_counts = np.array([np.append(totals.item_rating_counts, 0) for totals in shard_totals])
    tag_counts = np.array([totals.tag_user_counts[user_tags] for totals in shard_totals])
    item_vectors[:] = merge_shard_updates(
        item_vectors,
        [result.item_vectors for result in results],
        learning_rate * (state.items.learning_rates * item_counts),
    )
    state.tags.vectors[user_tags, :packed_width] = merge_shard_updates(
        tag_vectors,
        [result.tag_vectors for result in results],
        learning_rate * (state.tags.learning_rates[user_tags] * tag_counts),
    )
    return sum(result.squared_error for result in results)


def _choose_epoch_count(rating_count: int, shard_count: int) -> int:
    min_epochs = tuned.MIN_EPOCHS + tuned.EPOCHS_PER_SHARD_DOUBLING * np.log2(shard_count)
    size_factor = (tuned.REFERENCE_RATING_COUNT / rating_count) ** tuned.EPOCH_COUNT_EXPONENT
    return int(np.clip(round(tuned.MIN_EPOCHS * size_factor), min_epochs, tuned.MAX_EPOCHS))


def _compute_min_penalty_scale(totals: ShardTotals, item_tag_term: TagTerm) -> float:
    """Return the lower bound on the penalty scale, which decreases with the ratings per row."""
    item_count = np.count_nonzero(totals.item_rating_counts + item_tag_term.row_entry_counts)
    row_count = float(totals.user_count + item_count)
    rating_count = int(totals.item_rating_counts.sum())
    return max(tuned.MIN_PENALTY_SCALE, tuned.MIN_RATINGS_PER_ROW * row_count / rating_count)


def _build_rating_link(data: Dataset, totals: ShardTotals) -> LogisticLink:
    """Return the link that maps 0 to the mean rating, with the ratings' std as its slope there."""
    scale = build_identity_transform(data)
    rating_count = int(totals.item_rating_counts.sum())
    mean, std = compute_mean_and_std(
        data, rating_count, totals.rating_sum, totals.squared_rating_sum
    )
    span = (1 + 2 * tuned.LINK_MARGIN) * (scale.high - scale.low) or 1.0
    low = (scale.low + scale.high - span) / 2
    relative_mean = (mean - low) / span
    return LogisticLink(
        low=low,
        span=span,
        gain=std / (span * relative_mean * (1 - relative_mean)),
        shift=float(np.log(relative_mean / (1 - relative_mean))),
        weight=std**-2,
    )
