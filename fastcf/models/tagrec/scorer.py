"""The scorer of `TagRec`."""

from dataclasses import astuple, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.linalg.csr import get_row
from fastcf.models.tagrec.objective import compute_logistic
from fastcf.scoring.cold_start.regression import MIN_PRECISION, Precisions
from fastcf.scoring.embeddings import Embeddings, prepend_bias
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.scoring.ratings import RatingScorer
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array, validate_field


class Penalty(Record, stored_as="penalty"):
    """The L2 penalty of a row with n ratings: base + sqrt_coefficient sqrt(n) + linear_coefficient n."""

    base: float
    sqrt_coefficient: float
    linear_coefficient: float
    bias_fraction: float  # the bias's penalty, relative to that of the factors

    def compute_penalties(self, rating_counts: Ints) -> Floats:
        """Return the (row_count,) penalties of the factors."""
        sqrt_terms = self.sqrt_coefficient * np.sqrt(rating_counts)
        return self.base + sqrt_terms + self.linear_coefficient * rating_counts

    def compute_precisions(self, rating_counts: Ints, rank: int) -> Floats:
        """Return the (row_count, 1 + rank) penalties of the bias and the factors."""
        column_scales = prepend_bias(np.array([self.bias_fraction]), np.ones((1, rank)))
        return self.compute_penalties(rating_counts)[:, None] * column_scales

    def scale_coefficients(self, factor: float) -> Self:
        return replace(
            self,
            base=float(factor * self.base),
            sqrt_coefficient=float(factor * self.sqrt_coefficient),
            linear_coefficient=float(factor * self.linear_coefficient),
        )


class TagRecScorer(RatingScorer, stored_as="tag_rec_scorer"):
    """New users and cold items get the penalties of the fit's last epoch."""

    tags: Embeddings = field(kw_only=True)  # a tag's `bias` multiplies the item's
    item_tag_weight: float = field(kw_only=True)
    user_penalty: Penalty = field(kw_only=True)
    item_penalty: Penalty = field(kw_only=True)
    # (tag_count,) the tags in the objective's item-tag term; None means all.
    item_tag_mask: Mask | None = field(default=None, kw_only=True)

    uses_item_tags = True

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        self.tags.validate_arrays("tags", sizes.tags + 1, self.items.rank)
        if self.item_tag_mask is not None:
            validate_array("item_tag_mask", self.item_tag_mask, (sizes.tags,), np.bool_)
        weight = self.item_tag_weight
        validate_field(np.isfinite(weight), "item_tag_weight", "finite", weight)
        for name in ("user_penalty", "item_penalty"):
            penalty = getattr(self, name)
            validate_field(np.isfinite(astuple(penalty)).all(), name, "finite", penalty)

    def _compute_user_prior_means(self, query: Query) -> Floats:
        return np.zeros((len(query), 1 + self.users.rank), np.float32)

    def _compute_user_precisions(self, ratings: sparse.csr_array) -> Precisions:
        rating_counts = np.diff(ratings.indptr)
        return Precisions(self.user_penalty.compute_precisions(rating_counts, self.users.rank))

    def _compute_item_precisions(self, ratings: sparse.csr_array) -> Precisions:
        rating_counts = np.diff(ratings.indptr)
        return Precisions(self.item_penalty.compute_precisions(rating_counts, self.items.rank))

    def _compute_tag_effects(
        self, statistics: ItemStatistics, item: int
    ) -> tuple[Ints, Embeddings]:
        """Use that, at the minimum, a row is the sum of its entries' gradients over its penalty."""
        tags, counts = get_row(statistics.tag_counts, item)
        is_fitted_tag = tags < len(self.tags) - 1
        if self.item_tag_mask is not None:
            is_fitted_tag[is_fitted_tag] = self.item_tag_mask[tags[is_fitted_tag]]
        tags = tags[is_fitted_tag]
        tag_vectors = self.tags.take_rows(tags).to_matrix()
        item_vector = self.items.take_rows([item]).to_matrix()[0]
        predictions = compute_logistic(tag_vectors @ item_vector)
        errors = compute_logistic(counts[is_fitted_tag]) - predictions
        gradients = self.item_tag_weight * errors * predictions * (1 - predictions)
        rating_counts = statistics.rating_counts[[item]]
        penalties = self.item_penalty.compute_precisions(rating_counts, self.items.rank)
        effects = gradients[:, None] * tag_vectors / np.maximum(penalties, MIN_PRECISION)
        return tags, Embeddings.from_matrix(effects)
