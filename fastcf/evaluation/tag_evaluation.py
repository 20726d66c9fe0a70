"""The accuracy of a model's tag suggestions for the test posts."""

from collections.abc import Sequence

import numpy as np

from fastcf.evaluation.held_out_pairs import HeldOutPairs, PartialEvaluation
from fastcf.evaluation.metrics import HIT_METRICS, Estimate, Hits, MetricRequest
from fastcf.kernels.arrays.sparse import locate_entries
from fastcf.kernels.runtime.layout import Mask, get_csr_arrays
from fastcf.linalg.csr import build_count_matrix
from fastcf.serving.recommender import Recommender
from fastcf.serving.request import TagRequest
from fastcf.utils.errors import InputError


def evaluate_tag_suggestions(
    recommender: Recommender, held_out: HeldOutPairs, requests: Sequence[MetricRequest], method: str
) -> PartialEvaluation:
    """Average the tag metrics over the test posts (tagged pairs) that were not trained on."""
    test = held_out.test
    train = recommender.state.dataset.merged_dataset
    pair_indptr, pair_items, _ = get_csr_arrays(test.pairs)
    tagging_pairs, _ = locate_entries(
        pair_indptr, pair_items, test.taggings.user, test.taggings.item
    )
    pair_tags = build_count_matrix(tagging_pairs, test.taggings.tag, (test.n_pairs, len(test.tags)))
    tag_counts = np.diff(pair_tags.indptr)
    post_mask = tag_counts > 0
    if not post_mask.any():
        raise InputError(
            "tag metrics require rows of user, item and tag, but the test data has none"
        )

    users = held_out.train_user_codes[held_out.pair_users]
    items = held_out.train_item_codes[held_out.pair_items]
    train_posts = build_count_matrix(train.taggings.user, train.taggings.item, train.events.shape)
    train_indptr, train_items, _ = get_csr_arrays(train_posts)
    _, is_train_post = locate_entries(train_indptr, train_items, users, items)
    scored_mask = post_mask & ~is_train_post
    if not scored_mask.any():
        raise InputError("the model trained on the tags of every test pair; test on held-out posts")

    posts = np.flatnonzero(scored_mask).astype(np.int32)
    max_cutoff = max(request.cutoff for request in requests)
    tag_request = TagRequest(users[posts], items[posts], max_cutoff, method)
    suggested_tags, _ = recommender.select_top_tags(tag_request)  # (posts, positions)
    # An empty position, -1, selects the appended -1.
    test_tag_codes = np.append(test.tags.map_vocabulary(train.tags, True), np.int32(-1))
    tag_indptr, relevant_tags, _ = get_csr_arrays(pair_tags)
    _, is_relevant = locate_entries(
        tag_indptr,
        relevant_tags,
        posts.repeat(suggested_tags.shape[1]),
        test_tag_codes[suggested_tags].ravel(),
    )
    is_hit = is_relevant.reshape(suggested_tags.shape)

    def compute_estimates(
        pair_mask: Mask, group_requests: Sequence[MetricRequest]
    ) -> dict[str, Estimate]:
        """Estimate the metrics over the held-out pairs in the (pair_count,) mask."""
        hit_posts, positions = is_hit[pair_mask[posts]].nonzero()
        estimates = {}
        for request in group_requests:
            hits = Hits.from_positions(hit_posts, positions, tag_counts[pair_mask], request.cutoff)
            estimate = HIT_METRICS[request.metric.removeprefix("tag_")](hits)
            estimates[request.key] = estimate.group_by_user(held_out.pair_users[pair_mask])
        return estimates

    evaluation = held_out.evaluate_groups(scored_mask, requests, compute_estimates)
    return PartialEvaluation(evaluation, int(post_mask.sum()) - len(posts))
