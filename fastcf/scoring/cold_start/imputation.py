"""Represents each cold item as a weighted mean of its warm neighbors."""

from typing import NamedTuple, Self

import numpy as np

from fastcf.kernels.runtime.layout import Csr, Floats, Ints
from fastcf.scoring.cold_start.neighbors import WarmNeighbors
from fastcf.scoring.cold_start.settings import ColdStartSettings

IMPUTATION_BATCH_SIZE = 1024


class NeighborImputation(NamedTuple):
    """The `WarmNeighbors` of all cold items, with a lookup by item code."""

    cold_items: Ints  # (cold_item_count,) sorted codes
    neighbors: Ints  # (cold_item_count, neighbor_count)
    weights: Floats  # (cold_item_count, neighbor_count)
    relative_popularity: Floats  # (cold_item_count,)

    @classmethod
    def from_neighbors(cls, codes: Ints, neighbors: WarmNeighbors) -> Self:
        """Build the imputation of the sorted (cold_item_count,) `codes` from their neighbors."""
        return cls(codes, neighbors.indices, neighbors.weights, neighbors.relative_popularity)

    def find_indices(self, items: Ints) -> Ints:
        """Return the index of each of the (n,) `items` in `cold_items`, or -1 for a warm item."""
        if not len(self.cold_items):
            return np.full(len(items), -1)
        indices = self.cold_items[:-1].searchsorted(items)
        return np.where(self.cold_items[indices] == items, indices, -1)

    def expand_cold_items(self, histories: Csr) -> Csr:
        """Replace each entry of a cold item by weighted entries of its neighbors.

        Args:
            histories: shape (user_count, item_count).

        Returns:
            Shape (user_count, fitted_item_count). An item may occur more than once in a row.
        """
        indptr, items, values = histories
        indices = self.find_indices(items)
        is_cold = indices >= 0
        cold_indices = indices[is_cold]
        if not len(cold_indices):
            return histories
        repeat_counts = np.where(is_cold, self.neighbors.shape[1], 1)
        items = items.repeat(repeat_counts)
        values = values.repeat(repeat_counts)
        is_neighbor = is_cold.repeat(repeat_counts)
        items[is_neighbor] = self.neighbors[cold_indices].ravel()
        values[is_neighbor] *= self.weights[cold_indices].ravel()
        entry_offsets = np.append(0, repeat_counts.cumsum())
        return entry_offsets[indptr].astype(np.int32), items, values


NO_IMPUTATION = NeighborImputation(
    cold_items=np.empty(0, np.int32),
    neighbors=np.empty((0, 0), np.int32),
    weights=np.empty((0, 0), np.float32),
    relative_popularity=np.empty(0, np.float32),
)


def impute_from_neighbors(neighbors: WarmNeighbors, warm_values: Floats) -> Floats:
    """Return each cold item's weighted mean of `warm_values` over its warm neighbors.

    Args:
        neighbors: those of the cold items.
        warm_values: shape (fitted_item_count, ...), such as the item factors.

    Returns:
        Shape (cold_item_count, ...).
    """
    imputed = np.zeros((len(neighbors.indices), *warm_values.shape[1:]), np.float32)
    for offset in range(0, len(imputed), IMPUTATION_BATCH_SIZE):
        batch = slice(offset, offset + IMPUTATION_BATCH_SIZE)
        neighbor_values = warm_values[neighbors.indices[batch]]
        imputed[batch] = np.einsum("ij,ij...->i...", neighbors.weights[batch], neighbor_values)
    return imputed


def compute_popularity_discount(relative_popularity: Floats, settings: ColdStartSettings) -> Floats:
    """Return the (cold_item_count,) multipliers of the imputed scores."""
    return settings.score_gain * relative_popularity**settings.popularity_power
