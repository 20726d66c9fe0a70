"""Fits the tag suggester on held-out posts."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.holdout import draw_holdout_ranks, is_validated_by_time, sample_users
from fastcf.data.taggings import Taggings
from fastcf.kernels.ranking.selection import build_row_lists, create_selection
from fastcf.kernels.runtime.layout import Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import build_count_matrix, filter_entries
from fastcf.models.blend.ranking.base import Ranker, RankingExamples
from fastcf.models.blend.ranking.softmax import HESSIAN_SAMPLE_SIZE
from fastcf.models.blend.tagging import constants
from fastcf.models.blend.tagging.crosses import CROSS_NAMES
from fastcf.models.blend.tagging.features import PRODUCTS, STATISTIC_NAMES, TagFeatureSet
from fastcf.models.blend.tagging.posts import Posts, compute_post_times, find_post_boundaries
from fastcf.models.blend.tagging.suggester import TagSuggester


def fit_tag_suggester(data: Dataset, ranker_class: type[Ranker], seed: int) -> TagSuggester:
    examples = RankingExamples.from_folds(list(generate_examples(data, seed)))
    feature_set = TagFeatureSet.fit_features(data)
    return TagSuggester(feature_set, ranker_class.fit_parameters(feature_set.columns, examples))


def estimate_training_bytes(data: Dataset) -> int:
    """Return the peak memory of `fit_tag_suggester`."""
    if not data.n_taggings:
        return 0
    user_count = min(constants.MAX_HOLDOUT_USER_COUNT, len(data.users))
    post_count = min(constants.HOLDOUT_POST_COUNT * user_count, data.n_taggings)
    column_count = len(PRODUCTS) + len(CROSS_NAMES) + 2 * len(STATISTIC_NAMES)
    return 12 * column_count * constants.CANDIDATE_COUNT * (post_count + 3 * HESSIAN_SAMPLE_SIZE)


def generate_examples(data: Dataset, seed: int) -> Iterator[RankingExamples]:
    """Yield the examples for each sampled user's latest post, then for the one before, and so on.

    A post's history is the user's earlier posts. Without times, the order is random.
    """
    if not data.n_taggings:
        return
    rng = np.random.default_rng(seed)
    user_count = len(data.users)
    tagging_users = np.flatnonzero(np.diff(data.user_tag_counts.indptr))
    is_sampled_user = np.zeros(user_count, bool)
    is_sampled_user[sample_users(tagging_users, constants.MAX_HOLDOUT_USER_COUNT, rng)] = True
    is_sampled = is_sampled_user[data.taggings.user]
    taggings = data.taggings.select_rows(is_sampled)

    boundaries = find_post_boundaries(taggings)
    times = compute_post_times(taggings) if is_validated_by_time(data) else None
    post_ranks = draw_holdout_ranks(taggings.user[boundaries[:-1]], times, rng)
    ranks = post_ranks.repeat(np.diff(boundaries))
    train_mask = ~is_sampled
    train_mask[is_sampled] = ranks >= constants.HOLDOUT_POST_COUNT
    train = data.replace(taggings=data.taggings.select_rows(train_mask))
    feature_set = TagFeatureSet.fit_features(train)

    for rank in range(min(constants.HOLDOUT_POST_COUNT, ranks.max() + 1)):
        history = taggings.select_rows(ranks > rank)
        posts = Posts.from_taggings(history, user_count, feature_set.settings)
        held_out = taggings.select_rows(ranks == rank)
        yield _build_examples(feature_set, posts, held_out, data.item_tag_counts, rng)


def _build_examples(
    feature_set: TagFeatureSet,
    posts: Posts,
    held_out: Taggings,
    all_item_tag_counts: sparse.csr_array,
    rng: np.random.Generator,
) -> RankingExamples:
    """Build one example for each post of `held_out`.

    Args:
        posts: the users' histories.
        all_item_tag_counts: (item_count, tag_count) counts that still include `held_out`.
    """
    boundaries = find_post_boundaries(held_out)
    rows = np.arange(len(boundaries) - 1, dtype=np.int32)
    tagging_rows = rows.repeat(np.diff(boundaries))
    shape = len(rows), all_item_tag_counts.shape[1]

    held_out_counts = build_count_matrix(tagging_rows, held_out.tag, shape, held_out.weight)
    item_tag_counts = all_item_tag_counts[held_out.item[boundaries[:-1]]]
    item_tag_counts = (item_tag_counts - held_out_counts).maximum(0)
    is_warm = rng.random(len(rows)) >= constants.COLD_ITEM_FRACTION
    item_tag_counts = filter_entries(
        item_tag_counts, is_warm.repeat(np.diff(item_tag_counts.indptr))
    )

    is_selected = _sample_selected_tags(boundaries, rng)
    selected = build_count_matrix(tagging_rows[is_selected], held_out.tag[is_selected], shape)
    labels = build_count_matrix(tagging_rows[~is_selected], held_out.tag[~is_selected], shape)
    selected_tags = get_csr_arrays(selected)

    excluded_tags = build_row_lists(selected_tags[0], selected_tags[1])
    selection = create_selection(rows, np.ones(len(rows), bool), 1, excluded_tags)
    users = held_out.user[boundaries[:-1]]
    candidate_count = min(feature_set.settings.candidate_count, shape[1])
    inputs = feature_set.compute_candidates(
        selection, posts, users, item_tag_counts, selected_tags, candidate_count
    )
    return RankingExamples.from_labels(inputs, get_csr_arrays(labels), rows)


def _sample_selected_tags(boundaries: Ints, rng: np.random.Generator) -> Mask:
    """Return a (tagging_count,) mask of about half the tags of some posts, and never of all."""
    lengths = np.diff(boundaries)
    draws = rng.random(boundaries[-1])
    is_partial_post = rng.random(len(lengths)) < constants.PARTIAL_POST_FRACTION
    max_draws = np.maximum.reduceat(draws, boundaries[:-1])
    return is_partial_post.repeat(lengths) & (draws < 0.5) & (draws < max_draws.repeat(lengths))
