"""The data of a batch of cold items, and the protocol of the scorers that can add them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

from scipy import sparse

from fastcf.data.events import Events
from fastcf.kernels.runtime.layout import Csr, Ints, Mask
from fastcf.scoring.cold_start.state import State
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query


@dataclass(frozen=True, eq=False)
class ColdItems:
    """Items that were added after the fit, or that had no feedback in it.

    Attributes:
        codes: shape (cold_item_count,), sorted.
        events: shape (cold_item_count, user_count); the folded-in events, transposed.
        tag_counts: shape (cold_item_count, fitted_tag_count).
        training_query: all users of the fit.
        get_user_positives: maps sorted user codes to the CSR rows of their positive items: those
            of the fit or, for a user who had no events then, the current ones.
        threshold: ratings above it are positive.
    """

    codes: Ints
    events: Events
    tag_counts: sparse.csr_array
    training_query: Query
    get_user_positives: Callable[[Ints], Csr]
    threshold: float


@runtime_checkable
class SupportsColdItems(Protocol[State]):
    """Serving calls each method on the scorer of the fit, never on a result of `add_cold_items`."""

    def get_cold_item_mask(self, statistics: ItemStatistics, /) -> Mask:
        """Return the (fitted_item_count,) mask of the items that `fold_in` may refit."""

    def fit_cold_items(self, cold_items: ColdItems, /) -> State:
        """Return a state with one row for each of `cold_items`."""

    def add_cold_items(self, codes: Ints, state: State, /) -> Self:
        """Return a scorer that includes these sorted `codes`, among which is every new item."""
