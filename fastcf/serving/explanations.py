"""The attributions of a pair's score, and the main tags of an item or a user."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.vocabulary import BaseVocabulary
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.linalg.csr import get_row, normalize_rows_l1
from fastcf.linalg.top_k import find_top_k
from fastcf.scoring.base import Attributions, Contributions, SupportsAttributions
from fastcf.scoring.query import restrict_to_fitted_ids
from fastcf.serving.arguments import extract_ids
from fastcf.serving.dense_selector import DenseSelector
from fastcf.serving.filters import build_shared_lists
from fastcf.serving.request import ItemRequest
from fastcf.serving.results import Explanation, Reason
from fastcf.serving.state.model_state import ModelState
from fastcf.serving.top_n import select_top_items
from fastcf.utils.errors import InputError
from fastcf.utils.rules import POSITIVE_INTEGER


def explain_score(state: ModelState, user: Any, item: Any, n: int) -> Explanation:
    """Return the score of the ids `user` and `item`, with its top `n` items and top `n` tags."""
    POSITIVE_INTEGER.validate_arguments(n=n)
    dataset = state.dataset
    user_ids, users = dataset.users.resolve_ids(extract_ids(user, "user", "user"))
    items = dataset.items.encode_known_ids(extract_ids(item, "item", "item"))
    if len(users) != 1 or len(items) != 1:
        raise InputError(
            f"explain takes one user and one item, got {len(users)} users and {len(items)} items"
        )
    item_code = int(items[0])
    item_id = dataset.items.values.item(item_code)
    if len(state.removed_item_mask) and state.removed_item_mask[item_code]:
        raise InputError(f"the item {item_id!r} was removed from the model")
    state.validate_histories(users)
    allowed_items = build_shared_lists(items, 1)
    request = ItemRequest(user_ids, users, n=1, exclude_seen=False, allowed_items=allowed_items)
    _, scores = select_top_items(state, request)

    attributions = _compute_attributions(state, users, item_code)
    tags = attributions.tags
    if state.fitted.removed:
        keep_mask = ~np.isin(tags.codes, state.fitted.removed.tags)
        tags = Contributions(tags.codes[keep_mask], tags.weights[keep_mask])
    features = [
        Reason(name, name, weight) for name, weight in attributions.features.items() if weight
    ]
    return Explanation(
        user=user_ids.item(0),
        item=item_id,
        score=scores.item(),
        items=_select_top_reasons(attributions.items, dataset.items.values, dataset.item_names, n),
        tags=_select_top_reasons(tags, dataset.tags.values, dataset.tag_names, n),
        signals=sorted(features, key=lambda reason: -abs(reason.weight)),
    )


def find_top_tags(state: ModelState, item: Any, user: Any, n: int) -> list[Reason]:
    """Return the `n` most frequent tags of the id `item` or the id `user`; the other is None."""
    POSITIVE_INTEGER.validate_arguments(n=n)
    dataset = state.dataset
    if (item is None) == (user is None):
        raise InputError(
            f"top_tags takes either an item or a user, got item={item!r} and user={user!r}"
        )
    if user is None:
        items = _encode_single_id(dataset.items, item)
        tag_counts = dataset.get_tag_counts("item", items)
    else:
        users = _encode_single_id(dataset.users, user)
        tag_counts = _count_user_tags(state, users)
    tags, fractions = get_row(normalize_rows_l1(tag_counts), 0)
    contributions = Contributions(tags, fractions)
    return _select_top_reasons(contributions, dataset.tags.values, dataset.tag_names, n)


def _encode_single_id(vocabulary: BaseVocabulary, value: Any) -> Ints:
    """Return the (1,) code of `value`, the `item` or `user` argument of `top_tags`."""
    role = vocabulary.entity_type
    codes = vocabulary.encode_known_ids(extract_ids(value, role, role))
    if len(codes) != 1:
        raise InputError(f"top_tags takes one item or one user, got {len(codes)} ids for {role}")
    return codes


def _compute_attributions(state: ModelState, users: Ints, item: int) -> Attributions:
    """Return the scorer's attributions for the (1,) code `users`, or empty ones if it has none."""
    selector = state.scorers.selector
    sizes = state.scorers.selector_sizes
    scorer = selector.scorer if isinstance(selector, DenseSelector) else selector
    if users[0] < 0 or item >= sizes.items or not isinstance(scorer, SupportsAttributions):
        return Attributions()
    query = restrict_to_fitted_ids(state.build_query(users), sizes)
    if not selector.can_score(query)[0]:
        return Attributions()
    return scorer.explain_score(query, item)


def _count_user_tags(state: ModelState, users: Ints) -> sparse.csr_array:
    """Return one user's (1, tag_count) counts: 1 per tagging, and 1 in total per positive item."""
    state.validate_histories(users)
    query = state.build_query(users)
    item_tag_counts = state.dataset.get_tag_counts("item", query.positives.indices)
    item_tag_sums = normalize_rows_l1(item_tag_counts).sum(axis=0)
    return query.tags + sparse.csr_array(item_tag_sums[None])


def _select_top_reasons(
    contributions: Contributions, ids: Array, names: Mapping[Any, str], n: int
) -> list[Reason]:
    """Return up to `n` nonzero contributions by descending magnitude. `ids` is indexed by code."""
    top_indices = find_top_k(np.abs(contributions.weights), n)
    top_ids = ids[contributions.codes[top_indices]].tolist()
    weights = contributions.weights[top_indices].tolist()
    return [
        Reason(entity_id, names.get(entity_id, str(entity_id)), weight)
        for entity_id, weight in zip(top_ids, weights, strict=True)
        if weight
    ]
