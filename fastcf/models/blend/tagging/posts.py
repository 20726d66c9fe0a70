"""Encodes users' earlier posts as weighted tag profiles."""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from fastcf.data.taggings import Taggings
from fastcf.data.times import NO_TIME, SECOND
from fastcf.kernels.arrays.sparse import expand_indptr, locate_entries
from fastcf.kernels.arrays.time_order import sort_segments_by_time
from fastcf.kernels.runtime.layout import Csr, Floats, Ints
from fastcf.linalg.csr import concatenate_ranges, sum_row_entries
from fastcf.models.blend.tagging.settings import TaggingSettings


class TagProfile(IntEnum):
    """Each is a row of tags for a post, in which a tag may repeat. Model files store the values."""

    SELECTED = 0  # the tags that the post has so far
    ITEM = 1
    # The others are the user's earlier posts, weighted by:
    USER = 2  # 1 / their count
    LAST = 3  # a fast decay
    RECENT = 4  # a slow decay
    ACTIVATION = 5  # a power of their age
    SIMILAR_ITEMS = 6  # the similarity of their item to the requested one
    WITH_SELECTED = 7  # how many of the selected tags they have


class Posts(NamedTuple):
    """Users' taggings, grouped into posts, with each user's latest post first."""

    tagging_indptr: Ints  # (user_count + 2,) the last row is empty, for an unknown user
    tags: Ints  # (tagging_count,)
    post_ranks: Ints  # (tagging_count,) the index of its post among the user's posts
    weights: Floats  # (4, tagging_count) in the profiles from USER to ACTIVATION
    post_indptr: Ints  # (user_count + 2,)
    items: Ints  # (post_count,)

    @classmethod
    def from_taggings(cls, taggings: Taggings, user_count: int, settings: TaggingSettings) -> Self:
        boundaries = find_post_boundaries(taggings)
        post_users = taggings.user[boundaries[:-1]]
        post_indptr = post_users.searchsorted(np.arange(user_count + 2)).astype(np.int32)
        order = np.arange(len(post_users), dtype=np.int32)
        inverted_times = ~compute_post_times(taggings)  # reverses the order, and cannot overflow
        sort_segments_by_time(post_indptr, inverted_times, order)

        user_offsets = post_indptr[:-1].repeat(np.diff(post_indptr))
        ranks = np.arange(len(order), dtype=np.int32) - user_offsets
        weights = _compute_post_weights(post_indptr, inverted_times, settings)
        indptr, tagging_indices = concatenate_ranges(boundaries[order], boundaries[order + 1])
        tagging_posts = expand_indptr(indptr)
        return cls(
            tagging_indptr=indptr[post_indptr],
            tags=taggings.tag[tagging_indices],
            post_ranks=ranks[tagging_posts],
            weights=weights.take(tagging_posts, 1),
            post_indptr=post_indptr,
            items=taggings.item[boundaries[order]],
        )

    def count_posts(self, users: Ints) -> Ints:
        """Return the number of posts of each of the (batch_size,) `users`."""
        return self.post_indptr[users + 1] - self.post_indptr[users]

    def get_latest_items(self, users: Ints, count: int) -> Ints:
        """Return the (len(users), count) items of each user's latest posts, padded with -1."""
        indices = self.post_indptr[users][:, None] + np.arange(count, dtype=np.int32)
        if not len(self.items):
            return np.full_like(indices, -1)
        is_post = indices < self.post_indptr[users + 1][:, None]
        return np.where(is_post, self.items.take(indices, mode="clip"), -1)

    def build_user_profiles(
        self, users: Ints, selected_tags: Csr, item_similarities: Floats, max_tagging_count: int
    ) -> list[Csr]:
        """Return the (batch_size, tag_count) profiles from USER to WITH_SELECTED.

        Args:
            users: (batch_size,).
            selected_tags: (batch_size, tag_count) with sorted columns.
            item_similarities: (batch_size, compared_post_count) for `get_latest_items`.
            max_tagging_count: how many of each user's latest taggings to include.
        """
        starts = self.tagging_indptr[users]
        stops = np.minimum(self.tagging_indptr[users + 1], starts + max_tagging_count)
        indptr, indices = concatenate_ranges(starts, stops)
        tags = self.tags.take(indices)
        ranks = self.post_ranks.take(indices)
        rows = expand_indptr(indptr)

        compared_count = item_similarities.shape[1]
        similarities = item_similarities.take(rows * compared_count + ranks, mode="clip")
        similarities *= ranks < compared_count
        profile_weights = *self.weights.take(indices, 1), similarities
        profiles = [(indptr, tags, weights) for weights in profile_weights]

        if not len(selected_tags[1]) or not len(tags):
            return [*profiles, (np.zeros_like(indptr), tags[:0], similarities[:0])]
        _, is_selected = locate_entries(selected_tags[0], selected_tags[1], rows, tags)
        boundaries = _find_run_boundaries(rows, ranks)
        selected_counts = sum_row_entries(boundaries, is_selected).astype(np.float32)
        return [*profiles, (indptr, tags, selected_counts.repeat(np.diff(boundaries)))]


def find_post_boundaries(taggings: Taggings) -> Ints:
    """Return the (post_count + 1,) offsets of each post's taggings."""
    return _find_run_boundaries(taggings.user, taggings.item)


def compute_post_times(taggings: Taggings) -> Ints:
    """Return the (post_count,) time of each post's earliest tagging, or NO_TIME."""
    offsets = find_post_boundaries(taggings)[:-1]
    if taggings.time is None or not len(offsets):
        return np.full(len(offsets), NO_TIME)
    return np.minimum.reduceat(taggings.time, offsets)


def _find_run_boundaries(first_keys: Ints, second_keys: Ints) -> Ints:
    """Return the (run_count + 1,) offsets of the runs in which both key arrays are constant."""
    is_boundary = np.ones(len(first_keys) + 1, bool)
    is_boundary[1:-1] = (np.diff(first_keys) != 0) | (np.diff(second_keys) != 0)
    return is_boundary.nonzero()[0].astype(np.int32)


def _compute_post_weights(
    post_indptr: Ints, inverted_times: Ints, settings: TaggingSettings
) -> Floats:
    """Return the (4, post_count) weights in the profiles from USER to ACTIVATION.

    Args:
        post_indptr: offsets of each user's posts.
        inverted_times: (post_count,) bitwise complements of the times, ascending for each user.
    """
    post_counts = np.diff(post_indptr)
    user_offsets = post_indptr[:-1].repeat(post_counts)
    indices = np.arange(len(inverted_times), dtype=np.int32)
    # Posts with equal times all count as the first of them.
    is_new_time = (inverted_times != np.roll(inverted_times, 1)) | (indices == user_offsets)
    later_counts = np.maximum.accumulate(np.where(is_new_time, indices, 0)) - user_offsets
    age_seconds = (inverted_times.astype(np.float64) - inverted_times[user_offsets]) / SECOND
    weights = [
        1 / post_counts.repeat(post_counts),
        settings.last_decay ** np.minimum(later_counts, 40),  # the caps avoid denormal numbers
        settings.recent_decay ** np.minimum(later_counts, 200),
        (1 + age_seconds) ** settings.age_exponent,
    ]
    return np.array(weights, np.float32)
