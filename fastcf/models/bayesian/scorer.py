"""The scorer of `BayesianTagRec`: posterior means and variances."""

from dataclasses import field, replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.factorization.link import apply_link
from fastcf.kernels.ranking.factors import compute_pair_dots
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import get_row, sum_row_entries
from fastcf.linalg.tfidf import compute_tfidf_profiles
from fastcf.models.bayesian.features import UserEffects
from fastcf.models.bayesian.temporal_effects import TemporalEffects, get_rating_timestamps
from fastcf.scoring.cold_start.regression import Precisions, RidgeProblem
from fastcf.scoring.cold_start.state import EmbeddingState
from fastcf.scoring.embeddings import (
    ITEM_LAYOUT,
    USER_LAYOUT,
    Embeddings,
    extend_rows,
    prepend_bias,
)
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_floats

# Guards against division by zero, and against overflow of exp.
MIN_VARIANCE = 1e-30
MAX_LOG_VARIANCE = 20


class PosteriorVariances(Record, stored_as="posterior_variances"):
    """The variances of the users or of the items. The last row, for unknown ids, is the prior's."""

    variances: Embeddings  # of each bias and factor
    noise: Floats  # (row_count,) a rating's noise variance is its user's value times its item's

    def estimate_new_rows(self, problem: RidgeProblem) -> Self:
        """Return the variances of only the rows of `problem`, which have the prior's noise."""
        noise = self.noise[-1:].repeat(len(problem.prior_means))
        return type(self)(problem.compute_variances(), noise)

    def replace_rows(self, rows: Ints, variances: Embeddings, code_count: int) -> Self:
        """Return `code_count` + 1 rows, of which `rows` have `variances` and the prior's noise."""
        noise = extend_rows(self.noise, code_count)
        noise[rows] = noise[-1]
        return type(self)(self.variances.replace_rows(rows, variances, code_count), noise)

    def compute_precisions(
        self, ratings: sparse.csr_array, other_side: "PosteriorVariances"
    ) -> Precisions:
        """Return the precisions for new rows, whose `ratings` have a column per `other_side` row.

        The variances of the other side's factors add to the prior precisions, and so shrink a row.
        """
        columns = ratings.indices
        noise_variances = self.noise[-1] * other_side.noise[columns]
        rating_precisions = 1 / np.maximum(noise_variances, MIN_VARIANCE)
        weighted_variances = rating_precisions[:, None] * other_side.variances.factors[columns]
        shrinkage = sum_row_entries(ratings.indptr, weighted_variances)
        shrinkage = prepend_bias(np.zeros(len(shrinkage)), shrinkage)
        prior_precisions = 1 / np.maximum(self.variances.take_rows([-1]).to_matrix(), MIN_VARIANCE)
        return Precisions(prior_precisions + shrinkage, rating_precisions)

    def validate_arrays(self, name: str, row_count: int, rank: int) -> None:
        self.variances.validate_arrays(f"{name}.variances", row_count, rank)
        validate_floats(f"{name}.noise", self.noise, (row_count,))


class BayesianScorer(RatingScorer, stored_as="bayesian_scorer"):
    """New users and cold items get the priors that the sampler learned."""

    user_uncertainty: PosteriorVariances = field(kw_only=True)
    item_uncertainty: PosteriorVariances = field(kw_only=True)
    user_effects: UserEffects = field(kw_only=True)
    item_tag_effects: Embeddings = field(kw_only=True)  # each tag's term in an item's prior mean
    drifts: TemporalEffects | None = field(default=None, kw_only=True)

    uses_item_tags = True

    @property
    def uses_times(self) -> bool:
        return self.drifts is not None

    def predict_at_times(self, query: Query, rows: Ints, items: Ints, times: Ints) -> Floats:
        """Return the (pair_count,) ratings at `times`. `rows` are sorted indices into `query`."""
        assert self.drifts
        history = query.events
        indptr, rated_items, ratings = get_csr_arrays(history.ratings)
        # The past ratings are predicted too, since their residuals give the users' temporal biases.
        all_rows = np.append(expand_indptr(indptr), rows)
        all_items = np.append(rated_items, items)
        all_times = np.append(get_rating_timestamps(history), times)
        dots = compute_pair_dots(self.encode_query(query), self.item_vectors, all_rows, all_items)
        targets = dots + self.drifts.get_item_drift(all_items, all_times)
        past_targets, predictions = np.split(targets, [len(rated_items)])
        residuals = self.transform.compute_targets(ratings) - past_targets
        predictions += self.drifts.estimate_user_biases(history, residuals, rows, times)
        apply_link(predictions, self._link_parameters)
        self.transform.convert_to_ratings(predictions)
        return predictions

    def predict_std(self, users: Ints, items: Ints) -> Floats:
        variances = compute_pair_dots(
            self._user_variance_vectors, self._item_variance_vectors, users, items
        )
        stds = np.sqrt(variances)
        if self.transform.log_offset:  # the rating is log-normal
            slopes = self.transform.compute_derivative(self.predict_targets(users, items))
            stds[:] = slopes * np.sqrt(np.expm1(np.minimum(variances, MAX_LOG_VARIANCE)))
        max_std = (self.transform.high - self.transform.low) / 2  # of any variable in that range
        return np.minimum(stds, max_std)

    def without_users(self, users: Ints) -> Self:
        prior_variances = self.user_uncertainty.variances.take_rows([-1])
        user_count = len(self.users) - 1
        uncertainty = self.user_uncertainty.replace_rows(users, prior_variances, user_count)
        return replace(super().without_users(users), user_uncertainty=uncertainty)

    def add_cold_items(self, codes: Ints, state: EmbeddingState) -> Self:
        assert state.variances is not None
        scorer = super().add_cold_items(codes, state)
        item_count = len(scorer.items) - 1
        uncertainty = self.item_uncertainty.replace_rows(codes, state.variances, item_count)
        return replace(scorer, item_uncertainty=uncertainty)

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        rank = self.items.rank
        self.user_uncertainty.validate_arrays("user_uncertainty", sizes.users + 1, rank)
        self.item_uncertainty.validate_arrays("item_uncertainty", sizes.items + 1, rank)
        self.item_tag_effects.validate_arrays("item_tag_effects", sizes.tags + 1, rank)
        self.user_effects.validate_shapes(sizes, rank)
        if self.drifts is not None:
            self.drifts.validate_shapes(sizes.items)

    # A prediction's variance is also a dot product. For a user factor p and an item factor q,
    # var(p q) = var(p) (q^2 + var(q)) + p^2 var(q).

    @cached_property
    def _user_variance_vectors(self) -> Floats:
        variances = self.user_uncertainty.variances
        columns = [self.user_uncertainty.noise, variances.factors, self.users.factors**2]
        return USER_LAYOUT.pack_embeddings(Embeddings(variances.bias, np.column_stack(columns)))

    @cached_property
    def _item_variance_vectors(self) -> Floats:
        if self.parent is not None and self.parent.items is self.items:
            return self.parent._item_variance_vectors
        variances = self.item_uncertainty.variances
        second_moments = self.items.factors**2 + variances.factors
        columns = [self.item_uncertainty.noise, second_moments, variances.factors]
        return ITEM_LAYOUT.pack_embeddings(Embeddings(variances.bias, np.column_stack(columns)))

    def _compute_user_prior_means(self, query: Query) -> Floats:
        return self.user_effects.compute_prior_means(query)

    def _compute_user_precisions(self, ratings: sparse.csr_array) -> Precisions:
        return self.user_uncertainty.compute_precisions(ratings, self.item_uncertainty)

    def _compute_item_precisions(self, ratings: sparse.csr_array) -> Precisions:
        return self.item_uncertainty.compute_precisions(ratings, self.user_uncertainty)

    def _compute_tag_effects(
        self, statistics: ItemStatistics, item: int
    ) -> tuple[Ints, Embeddings]:
        profile = compute_tfidf_profiles(statistics.tag_counts[[item]], statistics.tag_weights)
        tags, weights = get_row(profile, 0)
        is_fitted_tag = tags < len(self.item_tag_effects) - 1
        tags = tags[is_fitted_tag]
        effects = weights[is_fitted_tag, None] * self.item_tag_effects.take_rows(tags).to_matrix()
        return tags, Embeddings.from_matrix(effects)

    def _replace_users(self, problem: RidgeProblem) -> Self:
        uncertainty = self.user_uncertainty.estimate_new_rows(problem)
        return replace(super()._replace_users(problem), user_uncertainty=uncertainty)

    def _solve_cold_items(self, problem: RidgeProblem) -> EmbeddingState:
        return replace(super()._solve_cold_items(problem), variances=problem.compute_variances())
