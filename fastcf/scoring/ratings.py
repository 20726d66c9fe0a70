"""The scorer of the models that predict ratings from biases and factors."""

from dataclasses import field, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from fastcf.kernels.factorization.link import LogisticLink, apply_link, pack_link_parameters
from fastcf.kernels.ranking.factors import compute_pair_dots
from fastcf.kernels.ranking.selection import Selection, append_fallback_items
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import build_csr_array
from fastcf.scoring.base import Attributions, Contributions
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.neighbors import find_tag_neighbors
from fastcf.scoring.cold_start.regression import EmbeddingPrior, Precisions, RidgeProblem
from fastcf.scoring.cold_start.state import EmbeddingState
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.factors import FactorScorer
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.scoring.rating_transform import RatingTransform
from fastcf.utils.caching import cached_property
from fastcf.utils.validation import validate_field

# The standard deviation of a rating's noise, as a fraction of the target range.
NOISE_FRACTION = 0.19
# Targets are clipped to this fraction inside the link's range, at whose ends the inverse is infinite.
INVERSE_LINK_MARGIN = 0.08


class RatingScorer(FactorScorer, stored_as="rating_scorer"):
    """`link`, if set, maps a dot product to a target, and `transform` maps that to a rating.

    New users, cold items and attributions all come from a ridge regression of one row. Its default
    prior has the means and variances of the trained rows; subclasses override that.
    """

    transform: RatingTransform
    link: LogisticLink | None = None
    has_user_bias: bool = True
    has_item_bias: bool = True
    damping: float = 0.0  # the prior precision of a bias, at rank 0
    noise_fraction: float = field(default=NOISE_FRACTION, kw_only=True)
    inverse_link_margin: float = field(default=INVERSE_LINK_MARGIN, kw_only=True)

    # Whether a cold item's prior mean is that of the rated items with the most similar tags.
    uses_item_tags: ClassVar[bool] = False

    def predict(self, users: Ints, items: Ints) -> Floats:
        predictions = self.predict_targets(users, items)
        self.transform.convert_to_ratings(predictions)
        return predictions

    def predict_targets(self, users: Ints, items: Ints) -> Floats:
        """Return the (pair_count,) predictions before `transform` converts them to ratings."""
        targets = compute_pair_dots(self.user_vectors, self.item_vectors, users, items)
        apply_link(targets, self._link_parameters)
        return targets

    def can_score(self, query: Query) -> Mask:
        return np.diff(query.events.indptr) > 0

    def select_top_n(self, query: Query, encoded: Floats, selection: Selection) -> None:
        if self.transform.low < self.transform.high:
            super().select_top_n(query, encoded, selection)
        else:  # all predictions are equal, so rank by popularity
            order, scores = query.catalogue.recent_popularity
            append_fallback_items(selection, np.flatnonzero(selection.is_scored), order, scores)
        apply_link(selection.scores, self._link_parameters)
        self.transform.convert_to_ratings(selection.scores)

    def encode_users(self, query: Query) -> Embeddings:
        return self._user_prior.solve_problem(self._build_user_problem(query))

    def fold_in_users(self, query: Query) -> Self:
        return self._replace_users(self._build_user_problem(query))

    def explain_score(self, query: Query, item: int) -> Attributions:
        """Return terms in rating units, linearized at the prediction for this pair."""
        slope = self._compute_rating_slope(query, item)
        item_terms = self._build_user_problem(query).compute_contributions(self.items.factors[item])
        rounding_error = 1e-9 * np.ptp(self.transform.target_range)
        item_terms[np.abs(item_terms) <= rounding_error] = 0

        # Folded-in tags affect only an item that had no rating in the fit.
        training_statistics = query.catalogue.training_statistics
        was_rated = training_statistics.rating_counts[item : item + 1].any()
        statistics = training_statistics if was_rated else query.catalogue
        tags, effects = self._compute_tag_effects(statistics, item)
        tag_terms = effects.bias + effects.factors @ self.get_user_embeddings(query).factors[0]
        return Attributions(
            Contributions(query.ratings.indices, slope * item_terms),
            Contributions(tags, slope * tag_terms),
        )

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        return statistics.rating_counts == 0

    def fit_cold_items(self, cold_items: ColdItems) -> EmbeddingState:
        """Regress each item's ratings on its users' fitted embeddings."""
        indptr, users, values = get_csr_arrays(cold_items.events.ratings)
        users = np.minimum(users, len(self.users) - 1)  # a new user has the row for unknown ids
        ratings = build_csr_array((indptr, users, values), (len(cold_items.codes), len(self.users)))
        problem = self._item_prior.build_problem(
            self._convert_to_dots(ratings),
            self.users,
            self._compute_item_prior_means(cold_items),
            self._compute_item_precisions(ratings),
        )
        return self._solve_cold_items(problem)

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        self.transform.validate_fields()
        validate_field(np.isfinite(self._link_parameters).all(), "link", "finite", self.link)
        for name in ("damping", "noise_fraction", "inverse_link_margin"):
            value = getattr(self, name)
            validate_field(np.isfinite(value), name, "finite", value)

    # Methods that subclasses override.

    def _compute_user_prior_means(self, query: Query) -> Floats:
        """Return the (len(query), 1 + rank) prior means of the users' bias and factors."""
        return np.tile(self._user_prior.means, (len(query), 1))

    def _compute_user_precisions(self, ratings: sparse.csr_array) -> Precisions:
        """Return the precisions for the rows of `ratings`, which is users x items."""
        return self._compute_empirical_precisions(self._user_prior)

    def _compute_item_precisions(self, ratings: sparse.csr_array) -> Precisions:
        """Return the precisions for the rows of `ratings`, which is items x users."""
        return self._compute_empirical_precisions(self._item_prior)

    def _compute_tag_effects(
        self, statistics: ItemStatistics, item: int
    ) -> tuple[Ints, Embeddings]:
        """Return the tags of `item`, and the term that each adds to its bias and factors."""
        return np.empty(0, np.int32), self.items.take_rows([])

    def _replace_users(self, problem: RidgeProblem) -> Self:
        """Return a scorer whose only users are the rows of `problem`."""
        return replace(self, users=self._user_prior.solve_problem(problem), parent=self)

    def _solve_cold_items(self, problem: RidgeProblem) -> EmbeddingState:
        return EmbeddingState(self._item_prior.solve_problem(problem))

    # The regressions.

    @cached_property
    def _user_prior(self) -> EmbeddingPrior:
        if self.parent is not None and self.parent.users is self.users:
            return self.parent._user_prior
        return EmbeddingPrior(self.users, self.has_user_bias)

    @cached_property
    def _item_prior(self) -> EmbeddingPrior:
        return EmbeddingPrior(self.items, self.has_item_bias)

    def _build_user_problem(self, query: Query) -> RidgeProblem:
        return self._user_prior.build_problem(
            self._convert_to_dots(query.ratings),
            self.items,
            self._compute_user_prior_means(query),
            self._compute_user_precisions(query.ratings),
        )

    def _compute_item_prior_means(self, cold_items: ColdItems) -> Floats:
        """Return the (cold_item_count, 1 + rank) prior means of the items' bias and factors."""
        prior = self._item_prior
        means = np.tile(prior.means, (len(cold_items.codes), 1))
        if self.uses_item_tags and cold_items.tag_counts.nnz:
            is_rated = cold_items.training_query.catalogue.rating_counts > 0
            neighbors, weights = find_tag_neighbors(cold_items, self.cold_start_settings, is_rated)
            coefficients = prior.get_coefficients(self.items.take_rows(neighbors.ravel()))
            deviations = (coefficients - prior.means).reshape(*neighbors.shape, -1)
            means += np.einsum("ij,ijk->ik", weights, deviations)
        return means

    def _compute_empirical_precisions(self, prior: EmbeddingPrior) -> Precisions:
        if not self.items.rank:
            return Precisions(np.array(self.damping))
        target_noise = self.noise_fraction * np.ptp(self.transform.target_range)
        noise_variance = (target_noise / self._compute_link_slope(0)) ** 2
        return Precisions(noise_variance / (prior.variances + 1e-12 * noise_variance + 1e-30))

    # The link.

    @cached_property
    def _link_parameters(self) -> Floats:
        return pack_link_parameters(self.link, *self.transform.target_range)

    def _convert_to_dots(self, ratings: sparse.csr_array) -> Csr:
        """Return `ratings` with each value replaced by the dot product that would predict it."""
        indptr, columns, values = get_csr_arrays(ratings)
        dots = self.transform.compute_targets(values)
        if self.link:
            dots = self.link.invert_ratings(dots, self.inverse_link_margin)
        return indptr, columns, dots - self.offset

    def _compute_link_slope(self, dot: float) -> float:
        return self.link.compute_derivative(dot) if self.link else 1.0

    def _compute_rating_slope(self, query: Query, item: int) -> float:
        """Return the derivative of one user's rating of `item` by their dot product."""
        prediction = self.encode_query(query) @ self.item_vectors[item]
        link_slope = self._compute_link_slope(prediction[0])
        apply_link(prediction, self._link_parameters)
        return link_slope * self.transform.compute_derivative(prediction[0])
