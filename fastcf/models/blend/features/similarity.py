"""Products of a user's profiles with the similarity matrices. They also retrieve the candidates."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fastcf.kernels.ranking.candidate_pool import MAX_PRODUCTS
from fastcf.kernels.ranking.candidates import (
    ImputationWeights,
    RetrievalSources,
    build_retrieval_sources,
    retrieve_candidates,
)
from fastcf.kernels.runtime.layout import Floats, Ints, get_csr_arrays
from fastcf.linalg.csr import scale_columns, scale_rows, sum_row_entries, validate_matrix
from fastcf.linalg.top_k import find_top_k
from fastcf.models.blend import constants
from fastcf.models.blend import similarity_matrices as similarities
from fastcf.models.blend.features.base import (
    AttributionTotals,
    CandidateBatch,
    Feature,
    distribute_contribution,
)
from fastcf.models.blend.features.proposals import propose_candidates
from fastcf.models.blend.histories import ITEM_PROFILES, Profile
from fastcf.models.blend.item_model import ItemModel, ItemTables, validate_counts
from fastcf.models.blend.ranking.base import Column, ColumnType
from fastcf.models.blend.retrieval import Product, RetrievalSettings
from fastcf.models.blend.training_set import TrainingSet, select_head_items
from fastcf.models.ease.features import EaseFeatures
from fastcf.scoring.cold_start.imputation import NO_IMPUTATION
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.records import TRANSIENT
from fastcf.utils.validation import validate_field, validate_type

# The arguments of each `Product`. A fit uses those whose profile and matrix the data provides.
PRODUCTS = [
    ("neighbours", Profile.POSITIVE, "neighbors", 1),
    ("ease", Profile.POSITIVE, "ease", 1.5),
    ("ease_with_tags", Profile.POSITIVE, "ease_with_tags", 1),
    ("slim", Profile.POSITIVE, "slim", 1.5),
    ("tag_neighbors", Profile.POSITIVE, "tag_neighbors", 0.7),
    ("user_tag_items", Profile.USER_TAGS, "tag_items", 0.5),
    ("negative_random_walk", Profile.NEGATIVE, "random_walk", 0.2),
    ("recent_random_walk", Profile.RECENT, "random_walk", 1),
    ("recent_ease", Profile.RECENT, "ease", 1),
    ("last_neighbors", Profile.LAST, "neighbors", 0.5),
    ("last_tag_neighbors", Profile.LAST, "tag_neighbors", 0.7),
    ("successors", Profile.POSITIVE, "successors", 0.5),
    ("recent_successors", Profile.RECENT, "successors", 1),
    ("last_successors", Profile.LAST, "successors", 1),
    ("predecessors", Profile.POSITIVE, "predecessors", 0.5),
    ("recent_predecessors", Profile.RECENT, "predecessors", 0.5),
    ("last_predecessors", Profile.LAST, "predecessors", 1),
]
TAG_MATRIX_NAMES = ("tag_neighbors", "tag_items")


class RetrievalIndex(NamedTuple):
    """What is derived from the fitted items, and stays the same when cold items are added."""

    matrices: dict[str, sparse.csr_array]  # the stored ones, and "random_walk" if a product uses it
    popularity_order: Ints  # (fitted_item_count,) the most popular first
    max_positive_count: np.float32


class ColdItemExtension(NamedTuple):
    retrieval_index: RetrievalIndex
    items: ItemTables


class SimilarityFeature(Feature, stored_as="similarity_feature"):
    """One kernel computes all the products, and selects the items with their highest weighted sum."""

    products: list[Product]
    matrices: dict[str, sparse.csr_array]  # (item_count, item_count); "tag_items" has tag rows
    positive_counts: Floats  # (item_count,)
    settings: RetrievalSettings
    extension: ColdItemExtension | None = field(default=None, kw_only=True, metadata=TRANSIENT)

    @classmethod
    def fit_state(cls, training: TrainingSet) -> Self:
        matrices = _fit_matrices(training)
        matrix_names = {*matrices, "random_walk"}
        products = [
            Product(name, int(profile), matrix_name, retrieval_weight)
            for name, profile, matrix_name, retrieval_weight in PRODUCTS
            if profile in training.traits.profiles and matrix_name in matrix_names
        ]
        positive_counts = training.item_model.positive_counts
        return cls(products, matrices, positive_counts, RetrievalSettings.from_defaults())

    def get_columns(self) -> list[Column]:
        return [Column(product.name, ColumnType.PRODUCT) for product in self.products]

    def compute_values(self, batch: CandidateBatch, encoding: Any, columns: slice) -> None:
        proposals = propose_candidates(batch, self.matrices["neighbors"].indptr, self.settings)
        profiles = batch.histories.imputed_profiles
        retrieve_candidates(batch.candidates, batch.selection, profiles, self._sources, proposals)

    def add_attributions(
        self, batch: CandidateBatch, contributions: Sequence[float], totals: AttributionTotals
    ) -> None:
        imputation = batch.items.imputation or NO_IMPUTATION
        item_row = np.arange(2), batch.candidates.items[0, :1], np.ones(1)
        _, targets, target_weights = imputation.expand_cold_items(item_row)
        for product, contribution in zip(self.products, contributions, strict=True):
            _, codes, weights = batch.histories.profiles[product.profile]
            has_tag_codes = product.profile == Profile.USER_TAGS
            entry_rows = np.arange(len(codes) + 1), codes, weights  # one row for each entry
            if not has_tag_codes:
                entry_rows = imputation.expand_cold_items(entry_rows)
            indptr, sources, source_weights = entry_rows
            matrix = self._index.matrices[product.matrix_name]
            source_scores = matrix[sources][:, targets] @ target_weights
            terms = sum_row_entries(indptr, source_weights * source_scores)
            output = totals.by_tag if has_tag_codes else totals.by_item
            distribute_contribution(contribution, terms, codes, output)

    def add_cold_items(self, codes: Ints, state: Any, items: ItemTables) -> Self:
        return replace(self, extension=ColdItemExtension(self._index, items))

    def validate_fields(self, sizes: VocabularySizes, item_model: ItemModel) -> None:
        validate_counts("positive_counts", self.positive_counts, sizes.items)
        validate_type("settings", self.settings, RetrievalSettings)
        self.settings.validate_fields()
        names = list(self.matrices)
        validate_field("neighbors" in names, "matrices", "a dict with 'neighbors'", names)
        for name, matrix in self.matrices.items():
            row_count = sizes.tags if name == "tag_items" else sizes.items
            validate_matrix(name, matrix, (row_count, sizes.items))
        count = len(self.products)
        validate_field(0 < count <= MAX_PRODUCTS, "len(products)", f"1 to {MAX_PRODUCTS}", count)
        for product in self.products:
            product.validate_fields([*names, "random_walk"])
            profiles = [Profile.USER_TAGS] if product.matrix_name == "tag_items" else ITEM_PROFILES
            name = f"the profile of {product.name}"
            validate_field(product.profile in profiles, name, f"in {profiles}", product.profile)

    @cached_property
    def _index(self) -> RetrievalIndex:
        if self.extension:
            return self.extension.retrieval_index
        counts = self.positive_counts
        matrices = dict(self.matrices)
        if any(product.matrix_name == "random_walk" for product in self.products):
            source_scales = (counts + 1) ** self.settings.walk_source_exponent
            target_scales = (counts + 1) ** self.settings.walk_target_exponent
            by_source = scale_rows(matrices["neighbors"], source_scales)
            matrices["random_walk"] = scale_columns(by_source, target_scales)
        popularity_order = find_top_k(counts).astype(np.int32)
        return RetrievalIndex(matrices, popularity_order, np.float32(max(1, counts.max())))

    @cached_property
    def _sources(self) -> RetrievalSources:
        matrices, popularity_order, max_count = self._index
        counts = self.extension.items.positive_counts if self.extension else self.positive_counts
        matrix_names = list(matrices)
        new_items = np.arange(len(popularity_order), len(counts), dtype=np.int32)
        sources = build_retrieval_sources(
            [get_csr_arrays(matrix) for matrix in matrices.values()],
            [
                (product.profile, matrix_names.index(product.matrix_name))
                for product in self.products
            ],
            [product.retrieval_weight for product in self.products],
            self.settings.popularity_prior_weight * np.sqrt(counts / max_count),
            np.append(popularity_order, new_items),
            min(self.settings.popular_candidate_count, len(popularity_order)),
        )
        if not self.extension:
            return sources
        return sources._replace(imputation=self._build_imputation_weights(self.extension.items))

    def _build_imputation_weights(self, items: ItemTables) -> ImputationWeights:
        """A cold item with no positive has only the products from tags, which are never scaled."""
        imputation = items.imputation or NO_IMPUTATION
        has_positives = items.positive_counts[imputation.cold_items] > 0
        discounts = imputation.relative_popularity**self.settings.cold_similarity_exponent
        item_scales = (has_positives * discounts).astype(np.float32)
        is_from_tags = [product.matrix_name in TAG_MATRIX_NAMES for product in self.products]
        scales = np.where(is_from_tags, np.float32(1), item_scales[:, None])
        return ImputationWeights(
            imputation.cold_items, imputation.neighbors, imputation.weights, scales
        )


def _fit_matrices(training: TrainingSet) -> dict[str, sparse.csr_array]:
    """Fit every matrix that the data provides, or take it from the validation fit."""
    counts = training.item_model.positive_counts
    tag_profiles = training.item_model.tag_profiles
    neighbor_count = similarities.choose_neighbor_count(int(counts.sum()), len(counts))
    if training.validation_features:
        matrices = dict(training.validation_features[0].matrices)
    else:
        matrices = _fit_cooccurrence_matrices(training, neighbor_count)
    if tag_profiles is not None:
        matrices["tag_neighbors"] = similarities.fit_tag_neighbors(
            tag_profiles, counts, neighbor_count // 2
        )
    if tag_profiles is not None and training.traits.has_user_tags:
        matrices["tag_items"] = similarities.build_tag_items(
            tag_profiles, np.sqrt(counts + 1), neighbor_count
        )
    if training.traits.has_times and not training.validation_features:
        sequences = training.sequences
        matrices["successors"], matrices["predecessors"] = similarities.fit_transitions(
            sequences.indptr, sequences.items, counts, neighbor_count
        )
    return matrices


def _fit_cooccurrence_matrices(
    training: TrainingSet, neighbor_count: int
) -> dict[str, sparse.csr_array]:
    traits = training.traits
    threshold = training.parameters["threshold"]
    sample = similarities.subsample_high_degree_users(training.data, training.parameters["seed"])
    query = training.query if sample is training.data else Query.of(sample, threshold)
    neighbors = similarities.fit_cosine_neighbors(query.confidences, neighbor_count)
    matrices = {"neighbors": neighbors.cosines}
    if traits.head_fraction <= constants.MAX_SLIM_HEAD_FRACTION:
        matrices["slim"] = similarities.fit_slim(neighbors, neighbor_count)
    if not traits.uses_ease:
        return matrices
    features = EaseFeatures(sample, threshold, True)
    head_items = select_head_items(training.query.catalogue.positive_counts)
    matrices["ease"] = similarities.fit_ease(
        features, head_items, 2 * neighbor_count, uses_tags=False
    )
    if traits.has_tags and traits.pair_count <= constants.MAX_TAG_EASE_PAIR_COUNT:
        matrices["ease_with_tags"] = similarities.fit_ease(
            features, head_items, 2 * neighbor_count, uses_tags=True
        )
    return matrices
