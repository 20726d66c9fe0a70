"""The base of the scorers whose score is the dot product of a user vector and an item vector."""

from abc import abstractmethod
from dataclasses import field, replace
from typing import NamedTuple, Self

import numpy as np

from fastcf.kernels.ranking.factors import (
    ItemTiles,
    build_item_tiles,
    extend_item_tiles,
    select_by_dots,
)
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, Selection
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.linalg.csr import take_rows
from fastcf.scoring.base import FusedScorer
from fastcf.scoring.cold_start.imputation import compute_popularity_discount, impute_from_neighbors
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.neighbors import find_warm_neighbors
from fastcf.scoring.cold_start.state import EmbeddingState
from fastcf.scoring.embeddings import ITEM_LAYOUT, USER_LAYOUT, Embeddings, extend_rows
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.scoring.query import Query, VocabularySizes, select_unknown_users
from fastcf.utils.caching import cached_property
from fastcf.utils.records import TRANSIENT
from fastcf.utils.rules import FINITE_NUMBER
from fastcf.utils.validation import validate_field

# If at least this many users have the same allowed items, those items get their own tiles.
MIN_USERS_TO_RETILE = 64


class ItemExtension(NamedTuple):
    """How `add_cold_items` changed the items of a scorer's parent."""

    cold_items: Ints  # (cold_item_count,) sorted codes
    item_vectors: Floats  # the parent's, with the rows of `cold_items` replaced or appended


class FactorScorer(FusedScorer, stored_as="factor_scorer"):
    """`users` and `items` each have one row per code, and a last row for unknown ids."""

    users: Embeddings
    items: Embeddings
    offset: float = field(default=0.0, kw_only=True)  # added to every score
    # The scorer from which a fold-in derived this one. Where the two share `users` or `items`, they
    # share the tables computed from them, so that a fold-in does not rebuild those.
    parent: Self | None = field(default=None, kw_only=True, metadata=TRANSIENT)
    item_extension: ItemExtension | None = field(default=None, kw_only=True, metadata=TRANSIENT)

    @abstractmethod
    def encode_users(self, query: Query) -> Embeddings:
        """Fit one embedding to the history of each user of `query`, with the items fixed."""

    def get_user_embeddings(self, query: Query) -> Embeddings:
        """Return the fitted embedding of each known user, and `encode_users` for the others."""
        unknown_rows, unknown_query = select_unknown_users(query)
        if len(unknown_rows) == len(query):
            return self.encode_users(query)
        embeddings = self.users.take_rows(query.users)
        if not len(unknown_rows):
            return embeddings
        return embeddings.replace_rows(unknown_rows, self.encode_users(unknown_query))

    def encode_query(self, query: Query) -> Floats:
        if query.users.min(initial=0) >= 0:
            return take_rows(self.user_vectors, query.users)
        return USER_LAYOUT.pack_embeddings(self.get_user_embeddings(query), self.offset or None)

    def select_top_n(self, query: Query, encoded: Floats, selection: Selection) -> None:
        tiles = self._item_tiles
        starts, stops, allowed_items = selection.allowed_items
        is_large_batch = len(starts) >= MIN_USERS_TO_RETILE
        if is_large_batch and not starts.any() and stops.min() == len(allowed_items) > 0:
            tiles = build_item_tiles(self.item_vectors, allowed_items)
            selection = selection._replace(allowed_items=NO_ITEM_LISTS)
        select_by_dots(selection, encoded, self.item_vectors, tiles)

    def needs_history(self, selection: Selection) -> bool:
        return selection.seen_items is not NO_ITEM_LISTS

    def item_factors(self) -> Floats:
        return self.items.factors[:-1]

    def without_users(self, users: Ints) -> Self:
        return replace(self, users=self.users.reset_rows(users))

    def get_cold_item_mask(self, statistics: ItemStatistics) -> Mask:
        return statistics.positive_counts == 0

    def fit_cold_items(self, cold_items: ColdItems) -> EmbeddingState:
        """Impute each item's factors from its warm neighbors."""
        settings = self.cold_start_settings
        neighbors = find_warm_neighbors(cold_items, settings)
        discounts = compute_popularity_discount(neighbors.relative_popularity, settings)
        factors = impute_from_neighbors(neighbors, self.items.factors) * discounts[:, None]
        return EmbeddingState(Embeddings.from_factors(factors))

    def add_cold_items(self, codes: Ints, state: EmbeddingState) -> Self:
        fitted_item_count = len(self.items) - 1
        item_count = int(codes.max(initial=fitted_item_count - 1)) + 1
        item_vectors = extend_rows(self.item_vectors, item_count)
        item_vectors[codes] = self._pack_items(state.embeddings)
        return replace(
            self,
            items=self.items.replace_rows(codes, state.embeddings, item_count),
            parent=self,
            item_extension=ItemExtension(codes, item_vectors),
        )

    def check_shapes(self, sizes: VocabularySizes) -> None:
        validate_field(
            FINITE_NUMBER.is_valid(self.offset), "offset", "a finite number", self.offset
        )
        self.users.validate_arrays("users", sizes.users + 1, self.items.rank)
        self.items.validate_arrays("items", sizes.items + 1, self.items.rank)

    @cached_property
    def user_vectors(self) -> Floats:
        """`users`, in the layout of the kernels."""
        if self.parent is not None and self.parent.users is self.users:
            return self.parent.user_vectors
        return USER_LAYOUT.pack_embeddings(self.users, self.offset or None)

    @cached_property
    def item_vectors(self) -> Floats:
        """`items`, in the layout of the kernels."""
        if self.parent is not None and self.parent.items is self.items:
            return self.parent.item_vectors
        if self.item_extension is not None:
            return self.item_extension.item_vectors
        return self._pack_items(self.items)

    @cached_property
    def _item_tiles(self) -> ItemTiles:
        if self.parent is not None and self.parent.items is self.items:
            return self.parent._item_tiles
        if self.parent is not None and self.item_extension is not None:
            cold_items = self.item_extension.cold_items
            return extend_item_tiles(self.parent._item_tiles, self.item_vectors, cold_items)
        return build_item_tiles(self.item_vectors, np.arange(len(self.items) - 1))

    def _pack_items(self, items: Embeddings) -> Floats:
        # A constant item factor of 1 multiplies the constant user factor `offset`.
        return ITEM_LAYOUT.pack_embeddings(items, 1 if self.offset else None)
