"""Extra candidates from the ALS factors, for histories that have few neighbors."""

import numpy as np

from fastcf.kernels.ranking.factors import select_by_dots
from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, create_selection, select_item_lists
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.linalg.csr import sum_row_entries
from fastcf.models.blend.features.base import CandidateBatch
from fastcf.models.blend.retrieval import RetrievalSettings
from fastcf.scoring.embeddings import USER_LAYOUT, Embeddings


def propose_candidates(
    batch: CandidateBatch, neighbor_indptr: Ints, settings: RetrievalSettings
) -> Ints:
    """Return (batch_size, proposal_count) item codes, with -1 for none, or (batch_size, 0).

    Args:
        batch: its candidates are not read.
        neighbor_indptr: (fitted_item_count + 1,) row offsets of the cosine neighbors.
        settings: they decide which histories get proposals, and how many.
    """
    batch_size = len(batch.user_vectors)
    needs_proposals = _find_sparse_histories(batch, neighbor_indptr, settings)
    if not needs_proposals.any():
        return np.empty((batch_size, 0), np.int32)
    selection = batch.selection
    proposals = create_selection(
        np.arange(batch_size, dtype=np.int32),
        needs_proposals,
        settings.proposal_count,
        select_item_lists(selection.seen_items, selection.rows),
        selection.excluded_items,
        NO_ITEM_LISTS,
        selection.removed_item_mask,
    )
    user_factors = batch.user_vectors[:, : batch.item_model.rank]
    user_vectors = USER_LAYOUT.pack_embeddings(Embeddings(np.zeros(batch_size), user_factors))
    select_by_dots(proposals, user_vectors, user_vectors[:0], batch.item_model.proposal_tiles)
    return proposals.items


def _find_sparse_histories(
    batch: CandidateBatch, neighbor_indptr: Ints, settings: RetrievalSettings
) -> Mask:
    """Return the (batch_size,) mask of the short histories with few neighbors and no item filter."""
    confidences = batch.confidences
    if batch.items.imputation:
        confidences = batch.items.imputation.expand_cold_items(confidences)
    indptr, items, _ = confidences
    lengths = indptr[1:] - indptr[:-1]
    is_sparse = (lengths > 0) & (lengths <= settings.max_proposal_history_length)
    if is_sparse.any():
        neighbor_counts = neighbor_indptr[items + 1] - neighbor_indptr[items]
        is_sparse &= sum_row_entries(indptr, neighbor_counts) < settings.proposal_neighbor_limit
    allowed_items = batch.selection.allowed_items
    if allowed_items is not NO_ITEM_LISTS:  # the tiles cannot be restricted to some items
        allowed_counts = allowed_items.stops - allowed_items.starts
        is_sparse &= allowed_counts == len(batch.items.positive_counts)
    return is_sparse
