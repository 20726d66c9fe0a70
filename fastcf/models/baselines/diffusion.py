"""Tripartite diffusion (Zhang, Zhou and Zhang 2010)."""

from fastcf.data.dataset import Dataset
from fastcf.kernels.ranking.products import get_dense_width, multiply_sparse_sparse
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.linalg.csr import (
    binarize_matrix,
    filter_columns,
    hstack_csr,
    normalize_rows_l1,
    transpose_csr,
    vstack_csr,
)
from fastcf.linalg.top_k import compute_top_k_product
from fastcf.models.base import Model
from fastcf.models.parameters import declare_min_tag_count, parameter
from fastcf.models.tag_selection import get_frequent_tag_mask
from fastcf.scoring.linear import LinearScorer
from fastcf.utils.limits import check_memory

MAX_DENSE_ITEMS = 16_000
MAX_SPARSE_ENTRIES = 50_000_000
MIN_ENTRIES_PER_ITEM = 10


class Diffusion(Model):
    """A two-step random walk: from a user's items to their users and tags, and back to items.

    Above 16,000 items, each item keeps only its largest weights, 50 million in total.

    Example:
        >>> len(fastcf.Diffusion(mix=0.8).fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    mix: float = parameter(
        0.5,
        "the weight of the walk through users, against that through tags; 1 ignores tags",
        at_least=0,
        at_most=1,
        search=(0, 1),
    )
    min_tag_count: int = declare_min_tag_count()

    def learn(self, data: Dataset) -> LinearScorer:
        positives = data.positives(self.threshold)
        tag_mask = get_frequent_tag_mask(data.item_tag_counts, self.min_tag_count)
        item_tags = binarize_matrix(filter_columns(data.item_tag_counts, tag_mask))
        first_step = hstack_csr(
            self.mix * normalize_rows_l1(transpose_csr(positives)),
            (1 - self.mix) * normalize_rows_l1(item_tags),
        )
        second_step = vstack_csr(
            normalize_rows_l1(positives), normalize_rows_l1(transpose_csr(item_tags))
        )
        item_count = len(data.items)
        if item_count > MAX_DENSE_ITEMS:
            entries_per_item = max(MIN_ENTRIES_PER_ITEM, MAX_SPARSE_ENTRIES // item_count)
            return LinearScorer(compute_top_k_product(first_step, second_step, entries_per_item))
        check_memory(4 * item_count**2, "Diffusion", "use ItemKNN")
        weights = multiply_sparse_sparse(
            get_csr_arrays(first_step), get_csr_arrays(second_step), get_dense_width(item_count)
        )
        return LinearScorer(weights, padding=weights.shape[1] - item_count)
