"""Top-N selection of similar items for a request with codes."""

import numpy as np

from fastcf.kernels.ranking.selection import (
    ItemLists,
    build_singleton_lists,
    create_selection,
    create_subselection,
)
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.serving.results import check_result_memory
from fastcf.serving.state.model_state import ModelState


def select_similar_items(
    state: ModelState, items: Ints, n: int, excluded_items: ItemLists, allowed_items: ItemLists
) -> tuple[Ints, Floats]:
    """Select the most similar items by their factors, or by their profiles if there are none.

    Args:
        state: the model's state.
        items: (batch_size,) the codes of the query items.
        n: the list length.
        excluded_items, allowed_items: the filters, by batch index.

    Returns:
        The item codes, padded with -1, and their cosines, each of shape (batch_size, n).
    """
    check_result_memory(len(items), n, "items")
    selection = create_selection(
        np.arange(len(items), dtype=np.int32),
        np.ones(len(items), np.bool_),
        n,
        build_singleton_lists(items),  # excludes each query item from its own list
        excluded_items,
        allowed_items,
        state.removed_item_mask,
    )
    factor_similarity = state.scorers.factor_similarity
    if factor_similarity is None:
        state.profile_similarity.select_top_n(selection, items)
        return selection.items, selection.scores
    factor_similarity.select_top_n(selection, items)
    if len(state.fitted.orphan_items):  # their factors must not be used
        orphan_indices = np.flatnonzero(np.isin(items, state.fitted.orphan_items))
        if len(orphan_indices):
            orphan_selection = create_subselection(selection, orphan_indices)
            orphan_selection.is_scored[:] = True
            state.profile_similarity.select_top_n(orphan_selection, items[orphan_indices])
            selection.items[orphan_indices] = orphan_selection.items
            selection.scores[orphan_indices] = orphan_selection.scores
    return selection.items, selection.scores
