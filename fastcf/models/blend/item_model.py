"""The item counts, factors and tag profiles that several of `TagBlend`'s features read."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.factors import ItemTiles, build_item_tiles
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, get_csr_arrays, pad_rows
from fastcf.linalg.csr import (
    compute_reciprocal,
    compute_row_norms,
    replace_sorted_rows,
    validate_matrix,
)
from fastcf.linalg.tfidf import compute_idf_weights
from fastcf.linalg.top_k import find_top_k
from fastcf.models.als.objective import AlsObjective
from fastcf.models.als.training import AlsCheckpoint
from fastcf.models.blend import constants
from fastcf.models.blend.similarity_matrices import build_item_tag_profiles
from fastcf.scoring.cold_start.imputation import NeighborImputation, impute_from_neighbors
from fastcf.scoring.cold_start.items import ColdItems
from fastcf.scoring.cold_start.neighbors import WarmNeighbors, find_warm_neighbors
from fastcf.scoring.cold_start.settings import ColdStartSettings
from fastcf.scoring.cold_start.state import ColdItemState, set_cold_item_rows
from fastcf.scoring.embeddings import ITEM_LAYOUT, Embeddings
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field, validate_floats, validate_type


@dataclass(frozen=True, eq=False)
class ItemTables:
    """The arrays that requests read, with a row for each fitted or folded-in item."""

    positive_counts: Floats  # (item_count,)
    vectors: Floats  # (item_count, padded rank) ALS factors
    inverse_norms: Floats  # (item_count,) of the vectors, or 0 for a zero vector
    tag_profiles: sparse.csr_array | None  # (item_count, tag_count) rows of norm 1 or 0
    mean_log_count: np.float32  # of log1p(positive_counts), over the fit's positive pairs
    imputation: NeighborImputation | None = None  # of the cold items

    @cached_property
    def centered_log_popularity(self) -> Floats:
        return (np.log1p(self.positive_counts) - self.mean_log_count) / 2

    @cached_property
    def tag_profile_arrays(self) -> Csr:
        return get_csr_arrays(self.tag_profiles)


@dataclass(frozen=True, eq=False)
class ColdItemRows(ColdItemState):
    """The cold items' rows of `ItemTables`. Their counts and tags are their own; the rest is imputed."""

    neighbors: WarmNeighbors
    vectors: Floats
    inverse_norms: Floats
    tag_profiles: sparse.csr_array | None


class ItemModel(Record, stored_as="blend_item_model"):
    """The fitted items. Its last three fields are the constants of the same names."""

    positive_counts: Floats  # (item_count,) users for whom the item is positive
    factors: Floats  # (item_count, rank) of `TagALS`
    objective: AlsObjective
    idf_weights: Floats  # (tag_count,)
    tag_profiles: sparse.csr_array | None  # (item_count, tag_count)
    max_tags_per_item: int
    max_proposal_value_count: int
    cold_factor_exponent: float

    @classmethod
    def from_checkpoint(cls, checkpoint: AlsCheckpoint, query: Query, has_tags: bool) -> Self:
        """Build the model of the data on which `checkpoint` was fitted, whose users `query` has."""
        rank = len(checkpoint.objective.gram_eigenvalues)
        tag_counts = query.catalogue.tag_counts
        idf_weights = compute_idf_weights(tag_counts)
        tag_profiles = None
        if has_tags:
            max_tag_count = constants.MAX_TAGS_PER_ITEM
            tag_profiles = build_item_tag_profiles(tag_counts, idf_weights, max_tag_count)
        return cls(
            positive_counts=query.catalogue.positive_counts.astype(np.float32),
            factors=np.ascontiguousarray(checkpoint.item_vectors[:, :rank]),
            objective=checkpoint.objective,
            idf_weights=idf_weights,
            tag_profiles=tag_profiles,
            max_tags_per_item=constants.MAX_TAGS_PER_ITEM,
            max_proposal_value_count=constants.MAX_PROPOSAL_VALUE_COUNT,
            cold_factor_exponent=constants.COLD_FACTOR_EXPONENT,
        )

    @property
    def rank(self) -> int:
        return self.factors.shape[1]

    @cached_property
    def tables(self) -> ItemTables:
        """The tables of the fitted items."""
        counts = self.positive_counts
        mean_log_count = np.float32(np.average(np.log1p(counts), weights=counts + 1e-9))
        inverse_norms = _compute_inverse_norms(self.factors)
        vectors = pad_rows(self.factors)
        return ItemTables(counts, vectors, inverse_norms, self.tag_profiles, mean_log_count)

    @cached_property
    def proposal_tiles(self) -> ItemTiles:
        """The item vectors with the largest norms, since only those can have high dot products."""
        item_count = self.max_proposal_value_count // self.rank
        items = find_top_k(compute_row_norms(self.factors), item_count)
        embeddings = Embeddings(np.zeros(len(self.factors)), self.factors)
        return build_item_tiles(ITEM_LAYOUT.pack_embeddings(embeddings), items)

    def fit_cold_items(self, cold_items: ColdItems, settings: ColdStartSettings) -> ColdItemRows:
        # In a migrated file, these counts may lack validation rows that the data has.
        neighbors = find_warm_neighbors(cold_items, settings, self.positive_counts > 0)
        scales = neighbors.relative_popularity[:, None] ** self.cold_factor_exponent
        factors = impute_from_neighbors(neighbors, self.factors) * scales
        tag_profiles = None
        if self.tag_profiles is not None:
            tag_profiles = build_item_tag_profiles(
                cold_items.tag_counts, self.idf_weights, self.max_tags_per_item
            )
        inverse_norms = _compute_inverse_norms(factors)
        return ColdItemRows(neighbors, pad_rows(factors), inverse_norms, tag_profiles)

    def extend_tables(self, codes: Ints, rows: ColdItemRows) -> ItemTables:
        """Return `tables` with the `rows` of the cold items, whose sorted codes are `codes`."""
        tables = self.tables
        tag_profiles = None
        if tables.tag_profiles is not None:
            tag_profiles = replace_sorted_rows(tables.tag_profiles, codes, rows.tag_profiles)
        return ItemTables(
            set_cold_item_rows(tables.positive_counts, codes, rows.neighbors.positive_counts),
            set_cold_item_rows(tables.vectors, codes, rows.vectors),
            set_cold_item_rows(tables.inverse_norms, codes, rows.inverse_norms),
            tag_profiles,
            tables.mean_log_count,
            NeighborImputation.from_neighbors(codes, rows.neighbors),
        )

    def validate_fields(self, sizes: VocabularySizes) -> None:
        validate_counts("positive_counts", self.positive_counts, sizes.items)
        validate_floats("factors", self.factors, (sizes.items, None))
        validate_field(self.rank > 0, "the rank of factors", "positive", self.rank)
        validate_type("objective", self.objective, AlsObjective)
        self.objective.validate_shapes(self.rank)
        validate_floats("idf_weights", self.idf_weights, (sizes.tags,), np.float64)
        if self.tag_profiles is not None:
            validate_matrix("tag_profiles", self.tag_profiles, (sizes.items, sizes.tags))
        value_count = self.max_proposal_value_count
        validate_field(
            value_count >= self.rank, "max_proposal_value_count", "at least the rank", value_count
        )


def validate_counts(name: str, counts: Floats, item_count: int) -> None:
    """Raise ValueError unless `counts` is an (item_count,) float32 array with no negative value."""
    validate_floats(name, counts, (item_count,))
    validate_field(counts.min() >= 0, f"the minimum of {name}", "at least 0", counts.min())


def _compute_inverse_norms(factors: Floats) -> Floats:
    return compute_reciprocal(compute_row_norms(factors).round(12)).astype(np.float32)
