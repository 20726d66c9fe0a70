"""Indexes for item-item cosine similarity, over factors or over user and tag profiles."""

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.factors import build_item_tiles, select_by_dots
from fastcf.kernels.ranking.products import select_by_sparse
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, Selection
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import transpose_csr
from fastcf.linalg.neighbors import build_item_profiles
from fastcf.linalg.top_k import clear_long_rows
from fastcf.scoring.base import Scorer, SupportsItemFactors
from fastcf.scoring.embeddings import ITEM_LAYOUT, Embeddings
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.serving.filters import intersect_item_lists
from fastcf.utils.errors import InputError

MIN_NORM = 1e-20  # avoids a division by zero


class FactorSimilarity:
    """The cosine of the items' factors.

    Args:
        factors: (item_count, rank). An item whose code is past the last row has no neighbors.
        excluded_items: the codes of items that have no neighbors, and are nobody's neighbor.
    """

    def __init__(self, factors: Floats, excluded_items: Ints) -> None:
        item_count = len(factors)
        norms = np.maximum(np.linalg.norm(factors, axis=1, keepdims=True), MIN_NORM)
        unit_factors = np.pad(factors / norms, ((0, 1), (0, 0)))  # a zero row for all later codes
        unit_factors[excluded_items] = 0
        zeros = np.zeros(item_count + 1)
        embeddings = Embeddings.from_arrays(zeros, unit_factors, zeros)
        self._unit_vectors = ITEM_LAYOUT.pack_embeddings(embeddings)
        self._candidates = np.delete(np.arange(item_count), excluded_items)
        self._tiles = build_item_tiles(self._unit_vectors, self._candidates)

    def select_top_n(self, selection: Selection, items: Ints) -> None:
        """Fill `selection` with the neighbors of the (batch_size,) codes `items`."""
        zero_row = len(self._unit_vectors) - 1
        query_vectors = self._unit_vectors[np.minimum(items, zero_row)]
        selection.is_scored[:] = query_vectors.any(axis=1)
        if selection.allowed_items is not NO_ITEM_LISTS:
            allowed_items = intersect_item_lists(
                selection.allowed_items, self._candidates, len(items)
            )
            selection = selection._replace(allowed_items=allowed_items)
        select_by_dots(selection, query_vectors, self._unit_vectors, self._tiles)


class ProfileSimilarity:
    """The cosine of the items' sparse profiles of users and tags.

    Args:
        statistics: has the items' tag counts, and the model's stored settings.
        positives: (user_count, item_count).
    """

    def __init__(self, statistics: ItemStatistics, positives: sparse.csr_array) -> None:
        settings = statistics.settings
        self._profiles = build_item_profiles(
            statistics.tag_counts, positives, settings.min_document_frequency
        )
        inverted_index = clear_long_rows(transpose_csr(self._profiles), settings.max_row_length)
        self._inverted_index = get_csr_arrays(inverted_index)

    def select_top_n(self, selection: Selection, items: Ints) -> None:
        """Fill `selection` with the neighbors of the (batch_size,) codes `items`."""
        query_profiles = get_csr_arrays(self._profiles[items])
        select_by_sparse(selection, query_profiles, self._inverted_index, self._profiles.shape[0])


def build_factor_similarity(
    scorer: Scorer, item_count: int, excluded_items: Ints
) -> FactorSimilarity | None:
    """Return the index of `scorer.item_factors()`, or None if there are no usable factors."""
    # A field named `item_factors` also satisfies the protocol's runtime check.
    if not (isinstance(scorer, SupportsItemFactors) and callable(scorer.item_factors)):
        return None
    factors = np.asarray(scorer.item_factors())
    if factors.ndim != 2 or len(factors) != item_count:
        raise InputError(
            f"{type(scorer).__name__}.item_factors must return shape ({item_count}, rank), "
            f"got shape {factors.shape}"
        )
    if not factors.size or len(excluded_items) >= item_count:
        return None
    return FactorSimilarity(factors, excluded_items)
