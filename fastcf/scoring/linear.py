"""The scorer whose scores are a user's sparse profile times a weight matrix."""

from dataclasses import field
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.products import (
    get_dense_width,
    pad_to_dense_width,
    select_by_dense,
    select_by_sparse,
)
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.runtime.layout import Csr, Floats, get_csr_arrays
from fastcf.linalg.csr import build_csr_array, get_row, validate_matrix
from fastcf.scoring.base import Attributions, Contributions, FusedScorer
from fastcf.scoring.cold_start.imputation import NeighborImputation
from fastcf.scoring.query import Query, VocabularySizes, restrict_to_fitted_ids
from fastcf.utils.caching import cached_property
from fastcf.utils.validation import validate_field, validate_floats


class LinearScorer(FusedScorer, stored_as="linear_scorer"):
    """Computes `query.positives @ weights` in a kernel. It supports `explain` and cold items.

    Items that score 0 follow the others in order of popularity.

    Args:
        weights: shape (item_count, item_count), dense or SciPy sparse. Entry (i, j) is the term
            that item i in a history adds to the score of item j.
        padding: the number of extra columns of dense `weights`, which belong to no item.
        weighted: whether to use `query.confidences` instead of `query.positives`.
        training_curve, query_settings: as for any `Scorer`.
        cold_start_settings: the tuned constants with which it scores cold items. Keep the default.

    Example:
        >>> class Cooccurrence(fastcf.Model):
        ...     def learn(self, data):
        ...         positives = data.positives(self.threshold)
        ...         return fastcf.LinearScorer(positives.T @ positives)
        >>> data = fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7]))
        >>> Cooccurrence().fit(data).recommend(2).item
        array([9])
    """

    weights: Any
    padding: int = field(default=0, kw_only=True)
    weighted: bool = field(default=False, kw_only=True)

    def encode_query(self, query: Query) -> Csr:
        return get_csr_arrays(self._build_profiles(query, self._get_item_values(query)))

    def encode_with_imputation(
        self, imputation: NeighborImputation, query: Query, sizes: VocabularySizes
    ) -> Csr:
        """Do as `encode_query`, but replace each cold item in a history by its warm neighbors.

        Args:
            imputation: the warm neighbors of each cold item.
            query: the users' histories.
            sizes: the numbers of `users`, `items` and `tags` in the fit.

        Returns:
            The users' profiles, as the three arrays of a CSR matrix.

        Example:
            >>> from fastcf.scoring.cold_start.imputation import NO_IMPUTATION
            >>> query = fastcf.Query.of(fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7])))
            >>> scorer = fastcf.LinearScorer(np.eye(2))
            >>> profiles = scorer.encode_with_imputation(NO_IMPUTATION, query, query.sizes)
        """
        expanded = imputation.expand_cold_items(get_csr_arrays(self._get_item_values(query)))
        item_values = build_csr_array(expanded, (len(query), sizes.items))
        fitted_query = restrict_to_fitted_ids(query, sizes)
        return get_csr_arrays(self._build_profiles(fitted_query, item_values))

    def select_top_n(self, query: Query, encoded: Csr, selection: Selection) -> None:
        if self._csr_weights is None:
            select_by_dense(selection, encoded, self._kernel_weights, self._item_count)
        else:
            select_by_sparse(selection, encoded, self._csr_weights, self._item_count)

    def explain_score(self, query: Query, item: int) -> Attributions:
        """Decompose one score into the terms that `Model.explain` shows.

        Args:
            query: one user's history.
            item: the item's code.

        Returns:
            For the history's `items` and for `tags`: their `codes`, and their terms as `weights`.

        Example:
            >>> data = fastcf.Dataset(interactions=([1, 1], [7, 9]))
            >>> scorer = fastcf.LinearScorer(np.array([[0, 2], [3, 0]]))
            >>> scorer.explain_score(fastcf.Query.of(data), 1).items.weights.tolist()
            [2.0, 0.0]
        """
        features, values = get_row(self._build_profiles(query, self._get_item_values(query)), 0)
        column: Any = self._kernel_weights[features][:, [item]]
        if sparse.issparse(column):
            column = column.toarray()
        terms = values * column[:, 0]
        item_features = self._item_feature_range
        is_item = (features >= item_features.start) & (features < item_features.stop)
        item_terms = Contributions(features[is_item] - item_features.start, terms[is_item])
        return Attributions(item_terms, self._extract_tag_terms(Contributions(features, terms)))

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_field(self.padding >= 0, "padding", "at least 0", self.padding)
        shape: tuple[int, ...] = getattr(self.weights, "shape", ())
        column_count = sizes.items + self.padding
        is_valid = len(shape) == 2 and shape[1] == column_count
        expected = f"a matrix with {column_count} columns"
        validate_field(is_valid, "weights", expected, shape or self.weights)
        feature_count = self._count_features(sizes)
        if sparse.issparse(self.weights):
            validate_matrix("weights", self._kernel_weights, (feature_count, sizes.items))
        else:
            padded_shape = feature_count, get_dense_width(sizes.items)
            validate_floats("weights", self._kernel_weights, padded_shape)

    # A subclass overrides these to add features: more columns of a profile, and rows of `weights`.

    def _get_item_values(self, query: Query) -> sparse.csr_array:
        """Return the (len(query), item_count) value of each positive item."""
        return query.confidences if self.weighted else query.positives

    def _build_profiles(self, query: Query, item_values: sparse.csr_array) -> sparse.csr_array:
        """Return the (len(query), feature_count) matrix that multiplies `weights`."""
        return item_values

    @property
    def _item_feature_range(self) -> range:
        """The columns of a profile that are items."""
        return range(self._item_count)

    def _count_features(self, sizes: VocabularySizes) -> int:
        return sizes.items

    def _extract_tag_terms(self, feature_terms: Contributions) -> Contributions:
        """Return the terms of the features that are tags, by tag code."""
        return Contributions()

    # The weights in the kernels' layouts.

    @property
    def _item_count(self) -> int:
        return int(self.weights.shape[1]) - self.padding

    @cached_property
    def _kernel_weights(self) -> sparse.csr_array | Floats:
        """`weights` as float32: CSR, or dense with padded rows."""
        if sparse.issparse(self.weights):
            return sparse.csr_array(self.weights, dtype=np.float32)
        if self.weights.shape[1] == get_dense_width(self._item_count):
            return np.ascontiguousarray(self.weights, np.float32)
        return pad_to_dense_width(self.weights[:, : self._item_count])

    @cached_property
    def _csr_weights(self) -> Csr | None:
        return get_csr_arrays(self._kernel_weights) if sparse.issparse(self.weights) else None
