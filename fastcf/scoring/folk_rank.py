"""FolkRank (Hotho et al. 2006), a baseline for tag suggestions."""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.linalg.csr import build_count_matrix, compute_reciprocal, transpose_csr

# The paper's values.
DAMPING = 0.7
ITERATION_COUNT = 10

CELL_BATCH_SIZE = 1 << 22


class FolkRank:
    """Personalized PageRank from a post's user and item, on the graph of users, items and tags.

    The paper subtracts a run with a uniform preference. The iteration is linear, so this class
    computes that difference directly, from the post's preference alone.
    """

    def __init__(self, data: Dataset) -> None:
        self._user_count = len(data.users)
        self._item_count = len(data.items)
        taggings = data.taggings
        shape = self._user_count, self._item_count
        user_items = build_count_matrix(taggings.user, taggings.item, shape, taggings.weight)
        user_tags = data.user_tag_counts
        item_tags = data.item_tag_counts
        adjacency = sparse.block_array(
            [
                [None, user_items, user_tags],
                [user_items.T, None, item_tags],
                [user_tags.T, item_tags.T, None],
            ],
            format="csr",
        )
        row_scales = DAMPING * compute_reciprocal(adjacency.sum(axis=1))
        self._transitions = transpose_csr(adjacency * row_scales[:, None]).astype(np.float32)

    @property
    def post_batch_size(self) -> int:
        """The number of posts for which `score_posts` allocates about CELL_BATCH_SIZE values."""
        return int(CELL_BATCH_SIZE // self._transitions.shape[0] + 1)

    def score_posts(self, users: Ints, items: Ints) -> Floats:
        """Return (post_count, tag_count) scores for (post_count,) codes, with -1 for an unknown id."""
        preferences = np.zeros((self._transitions.shape[0], len(users)), np.float32)
        for codes, node_offset in ((users, 0), (items, self._user_count)):
            known_posts = np.flatnonzero(codes >= 0)
            preferences[codes[known_posts] + node_offset, known_posts] = 1 - DAMPING
        weights = preferences
        for _ in range(ITERATION_COUNT):
            weights = self._transitions @ weights + preferences
        first_tag_node = self._user_count + self._item_count
        return np.ascontiguousarray(weights[first_tag_node:].T)
