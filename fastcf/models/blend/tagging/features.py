"""Retrieves a post's candidate tags, and computes their features."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import filter_csr_arrays
from fastcf.kernels.ranking.candidate_pool import MAX_PRODUCTS
from fastcf.kernels.ranking.candidates import (
    Candidates,
    RetrievalSources,
    allocate_candidates,
    build_retrieval_sources,
    retrieve_candidates,
)
from fastcf.kernels.ranking.selection import Selection
from fastcf.kernels.ranking.similarity_features import (
    compute_item_feature_distances,
    compute_tag_similarities,
)
from fastcf.kernels.runtime.layout import Csr, Floats, Ints, get_csr_arrays, get_padded_width
from fastcf.linalg.csr import (
    binarize_matrix,
    compute_row_maxima,
    count_column_entries,
    pad_matrix,
    scale_columns,
    scale_rows,
    sum_row_entries,
    transpose_csr,
    validate_matrix,
)
from fastcf.linalg.tfidf import compute_idf_weights
from fastcf.linalg.top_k import approximate_top_k_product, find_top_k
from fastcf.models.blend import constants as item_constants
from fastcf.models.blend.ranking.base import (
    Column,
    ColumnType,
    RankerInput,
    build_statistic_columns,
)
from fastcf.models.blend.retrieval import Product
from fastcf.models.blend.similarity_matrices import build_item_tag_profiles
from fastcf.models.blend.tagging import constants
from fastcf.models.blend.tagging.crosses import CROSS_NAMES, CROSSED_PRODUCTS, compute_crosses
from fastcf.models.blend.tagging.posts import Posts, TagProfile
from fastcf.models.blend.tagging.settings import TaggingSettings
from fastcf.scoring.query import VocabularySizes
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_field, validate_floats, validate_type

MATRIX_NAMES = ("identity", "cooccurrences")
# The arguments of each `Product`.
PRODUCTS = [
    ("item_tags", TagProfile.ITEM, "identity", 1.0),
    ("user_tags", TagProfile.USER, "identity", 1.0),
    ("last_user_tags", TagProfile.LAST, "identity", 0.5),
    ("recent_user_tags", TagProfile.RECENT, "identity", 0.5),
    ("user_tag_activation", TagProfile.ACTIVATION, "identity", 0.3),
    ("user_tags_on_similar_items", TagProfile.SIMILAR_ITEMS, "identity", 0.5),
    ("user_tags_with_selected", TagProfile.WITH_SELECTED, "identity", 1.0),
    ("item_tag_cooccurrences", TagProfile.ITEM, "cooccurrences", 0.3),
    ("selected_tag_cooccurrences", TagProfile.SELECTED, "cooccurrences", 1.0),
]
STATISTIC_NAMES = ("tag_use_count", "tag_user_count")
USE_COUNT, USER_COUNT = range(2)


class _TagTables(NamedTuple):
    """The arrays for some number of tags. A tag that the fit lacked has the smallest counts."""

    sources: RetrievalSources
    statistics: Floats  # (tag_count, len(STATISTIC_NAMES))
    centered_log_popularity: Floats  # (tag_count,)


class TagFeatureSet(Record, stored_as="tag_feature_set"):
    """Its columns are the products, the crosses of those, and the tags' statistics."""

    products: list[Product]
    cross_names: list[str]
    cooccurrences: sparse.csr_array  # (tag_count, tag_count)
    statistics: Floats  # (tag_count, len(STATISTIC_NAMES)) log counts
    idf_weights: Floats  # (tag_count,)
    item_profiles: sparse.csr_array  # (item_count, tag_count) rows of norm 1 or 0
    settings: TaggingSettings

    @classmethod
    def fit_features(cls, data: Dataset) -> Self:
        tag_counts = data.item_tag_counts
        idf_weights = compute_idf_weights(tag_counts)
        max_tag_count = item_constants.MAX_TAGS_PER_ITEM
        item_profiles = build_item_tag_profiles(tag_counts, idf_weights, max_tag_count)
        counts = np.column_stack(
            [tag_counts.sum(axis=0), count_column_entries(data.user_tag_counts)]
        )
        products = [
            Product(name, int(profile), matrix_name, retrieval_weight)
            for name, profile, matrix_name, retrieval_weight in PRODUCTS
        ]
        return cls(
            products=products,
            cross_names=list(CROSS_NAMES),
            cooccurrences=_fit_cooccurrences(item_profiles),
            statistics=np.log1p(counts, dtype=np.float32),
            idf_weights=idf_weights,
            item_profiles=item_profiles,
            settings=TaggingSettings.from_defaults(),
        )

    @cached_property
    def columns(self) -> list[Column]:
        products = [Column(product.name, ColumnType.PRODUCT) for product in self.products]
        crosses = [Column(name) for name in self.cross_names]
        return products + crosses + build_statistic_columns(STATISTIC_NAMES)

    def compute_candidates(
        self,
        selection: Selection,
        posts: Posts,
        users: Ints,
        item_tag_counts: sparse.csr_array,
        selected_tags: Csr,
        candidate_count: int,
    ) -> RankerInput:
        """Retrieve at least `candidate_count` tags for each requested post, with their features.

        Args:
            selection: the filters. Its `rows` are 0 to batch_size - 1.
            posts: the users' earlier posts.
            users: (batch_size,) rows of `posts`.
            item_tag_counts: (batch_size, tag_count) of each requested item. It may have more tags
                than the fit.
            selected_tags: (batch_size, tag_count) the tags that each post has so far.
        """
        tables = self._get_tables(item_tag_counts.shape[1])
        tag_counts = get_csr_arrays(item_tag_counts)
        profiles = self._build_profiles(selection.rows, posts, users, tag_counts, selected_tags)
        padded_count = get_padded_width(candidate_count)
        candidates = allocate_candidates(len(users), len(self.columns), padded_count)
        no_proposals = np.empty((len(users), 0), np.int32)
        retrieve_candidates(candidates, selection, profiles, tables.sources, no_proposals)

        self._fill_crosses(candidates, tag_counts, profiles[TagProfile.USER], tables.statistics)
        first_column = len(self.products) + len(self.cross_names)
        compute_item_feature_distances(
            candidates, first_column, selection.rows, profiles[TagProfile.RECENT], tables.statistics
        )
        popularity = tables.centered_log_popularity.take(candidates.items)
        return RankerInput(candidates, popularity, posts.count_posts(users))

    def validate_fields(self, sizes: VocabularySizes) -> None:
        validate_matrix("cooccurrences", self.cooccurrences, (sizes.tags, sizes.tags))
        validate_matrix("item_profiles", self.item_profiles, (sizes.items, sizes.tags))
        validate_floats("statistics", self.statistics, (sizes.tags, len(STATISTIC_NAMES)))
        validate_floats("idf_weights", self.idf_weights, (sizes.tags,), np.float64)
        validate_type("settings", self.settings, TaggingSettings)
        self.settings.validate_fields()
        names = [product.name for product in self.products]
        is_valid = set(CROSSED_PRODUCTS) <= set(names) and len(names) <= MAX_PRODUCTS
        expected = f"at most {MAX_PRODUCTS}, including {CROSSED_PRODUCTS}"
        validate_field(is_valid, "products", expected, names)
        for product in self.products:
            product.validate_fields(MATRIX_NAMES)
            is_valid = product.profile in list(TagProfile)
            validate_field(
                is_valid, f"the profile of {product.name}", "a TagProfile", product.profile
            )
        is_valid = set(self.cross_names) <= set(CROSS_NAMES)
        validate_field(is_valid, "cross_names", f"among {CROSS_NAMES}", self.cross_names)

    def _build_profiles(
        self, rows: Ints, posts: Posts, users: Ints, tag_counts: Csr, selected_tags: Csr
    ) -> list[Csr]:
        """Return a (batch_size, tag_count) matrix for each `TagProfile`."""
        settings = self.settings
        earlier_items = posts.get_latest_items(users, settings.compared_post_count)
        similarities = self._compute_item_similarities(rows, tag_counts, earlier_items)
        user_profiles = posts.build_user_profiles(
            users, selected_tags, similarities, settings.max_tagging_count
        )
        item_profile = _compute_tag_fractions(tag_counts, settings.min_relative_tag_count)
        return [selected_tags, item_profile, *user_profiles]

    def _compute_item_similarities(self, rows: Ints, tag_counts: Csr, items: Ints) -> Floats:
        """Return the tag cosine of each requested item with each of its (batch_size, k) `items`."""
        item_count, tag_count = self.item_profiles.shape
        indptr, tags, counts = filter_csr_arrays(tag_counts, tag_counts[1] < tag_count)
        profile = indptr, tags, np.log1p(counts) * self._float32_idf_weights.take(tags)
        is_fitted = items < item_count
        output = allocate_candidates(len(rows), 1, items.shape[1])._replace(items=items * is_fitted)
        profile_indices = np.zeros(1, np.int64)
        compute_tag_similarities(
            output, 0, rows, (profile,), profile_indices, 0, self._item_profile_arrays, tag_count
        )
        return output.feature_values[:, 0] * is_fitted

    def _fill_crosses(
        self, candidates: Candidates, tag_counts: Csr, user_profile: Csr, statistics: Floats
    ) -> None:
        item_tagging_counts = sum_row_entries(tag_counts[0], tag_counts[2])
        conformity = _compute_conformity(user_profile, statistics[:, USER_COUNT])
        crosses = compute_crosses(
            candidates, self._product_columns, item_tagging_counts, conformity
        )
        for column, name in enumerate(self.cross_names, len(self.products)):
            candidates.feature_values[:, column] = crosses[name]

    def _get_tables(self, tag_count: int) -> _TagTables:
        """Return the tables for `tag_count` tags, and cache only those."""
        tables = self._tables_by_tag_count.get(tag_count)
        if tables is None:
            tables = self._build_tables(tag_count)
            self._tables_by_tag_count.clear()
            self._tables_by_tag_count[tag_count] = tables
        return tables

    def _build_tables(self, tag_count: int) -> _TagTables:
        fitted_count = len(self.statistics)
        statistics = np.pad(self.statistics, ((0, tag_count - fitted_count), (0, 0)), "minimum")
        log_counts = statistics[:, USE_COUNT]
        indptr = np.arange(tag_count + 1, dtype=np.int32)
        tags = indptr[:-1]
        identity = indptr, tags, np.ones(tag_count, np.float32)
        cooccurrences = get_csr_arrays(pad_matrix(self.cooccurrences, (tag_count, tag_count)))
        sources = build_retrieval_sources(
            [identity, cooccurrences],
            [
                (product.profile, MATRIX_NAMES.index(product.matrix_name))
                for product in self.products
            ],
            [product.retrieval_weight for product in self.products],
            self.settings.popularity_prior_weight * log_counts / max(1, log_counts.max()),
            np.append(self._popularity_order, tags[fitted_count:]),
            min(self.settings.popular_candidate_count, fitted_count),
        )
        fitted_log_counts = self.statistics[:, USE_COUNT]
        mean_log_count = np.average(fitted_log_counts, weights=np.exp(fitted_log_counts))
        return _TagTables(sources, statistics, (log_counts - np.float32(mean_log_count)) / 2)

    @cached_property
    def _tables_by_tag_count(self) -> dict[int, _TagTables]:
        return {}

    @cached_property
    def _product_columns(self) -> dict[str, int]:
        return {product.name: column for column, product in enumerate(self.products)}

    @cached_property
    def _popularity_order(self) -> Ints:
        return find_top_k(self.statistics[:, USE_COUNT]).astype(np.int32)

    @cached_property
    def _float32_idf_weights(self) -> Floats:
        return self.idf_weights.astype(np.float32)

    @cached_property
    def _item_profile_arrays(self) -> Csr:
        return get_csr_arrays(self.item_profiles)


def _fit_cooccurrences(item_profiles: sparse.csr_array) -> sparse.csr_array:
    """Return each tag's nearest tags, by the items that they share."""
    incidence = binarize_matrix(item_profiles)
    smoothed_counts = count_column_entries(incidence) + 2.0
    by_tag = scale_rows(transpose_csr(incidence), 1 / smoothed_counts)
    by_item = scale_columns(incidence, smoothed_counts**-0.25)
    return approximate_top_k_product(by_tag, by_item, constants.NEIGHBOR_COUNT)


def _compute_tag_fractions(tag_counts: Csr, min_relative_count: float) -> Csr:
    """Divide each row by its sum plus 1, and drop the entries far below the row's maximum."""
    indptr, tags, counts = tag_counts
    lengths = np.diff(indptr)
    smoothed_sums = (1 + sum_row_entries(indptr, counts)).astype(np.float32)
    fractions = counts / smoothed_sums.repeat(lengths)
    keep_mask = counts >= min_relative_count * compute_row_maxima(indptr, counts).repeat(lengths)
    return filter_csr_arrays((indptr, tags, fractions), keep_mask)


def _compute_conformity(user_profile: Csr, log_user_counts: Floats) -> Floats:
    """Return how common each user's tags are: about 0 for private tags and 1 for the most common.

    The smoothing gives 0.6 to a user with no posts.
    """
    indptr, tags, weights = user_profile
    weighted_sums = sum_row_entries(indptr, weights * log_user_counts[tags])
    return (weighted_sums + 0.3) / (sum_row_entries(indptr, weights) + 0.1) / 5
