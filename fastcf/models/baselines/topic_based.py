"""TB (Peng and Zeng 2009), in which each tag is a topic."""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Mask
from fastcf.linalg.csr import filter_columns, normalize_rows_l1, transpose_csr
from fastcf.models.base import Model
from fastcf.models.parameters import declare_min_tag_count, log_range
from fastcf.models.tag_selection import get_frequent_tag_mask, validate_frequent_tags
from fastcf.scoring.base import Contributions
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.caching import cached_property


class TagProfileScorer(LinearScorer, stored_as="tag_profile_scorer"):
    """Its features are the tags: a profile is p(tag|user), and the weights are p(item|tag)."""

    min_tag_count: int

    def _build_profiles(self, query: Query, item_values: sparse.csr_array) -> sparse.csr_array:
        return normalize_rows_l1(filter_columns(query.tags, self._topic_mask))

    @cached_property
    def _topic_mask(self) -> Mask:
        """Shape (tag_count,): the tags that have weights."""
        return np.diff(self.weights.indptr) > 0

    @property
    def _item_feature_range(self) -> range:
        return range(0)

    def _count_features(self, sizes: VocabularySizes) -> int:
        return sizes.tags

    def _extract_tag_terms(self, feature_terms: Contributions) -> Contributions:
        return feature_terms


class TopicBased(Model):
    """The sum over tags of p(t|u) p(i|t), both from counts. A user with no tags gets popular items.

    Example:
        >>> len(fastcf.TopicBased().fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    min_tag_count: int = declare_min_tag_count(search=log_range(1, 30))

    def learn(self, data: Dataset) -> TagProfileScorer:
        tag_counts = data.item_tag_counts
        validate_frequent_tags(tag_counts, self.min_tag_count, type(self).__name__)
        tag_mask = get_frequent_tag_mask(tag_counts, self.min_tag_count)
        item_given_tag = normalize_rows_l1(transpose_csr(filter_columns(tag_counts, tag_mask)))
        return TagProfileScorer(item_given_tag, self.min_tag_count)
