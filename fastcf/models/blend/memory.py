"""Estimates the peak memory of a `TagBlend` fit."""

from fastcf.data.dataset import Dataset
from fastcf.models.blend import constants
from fastcf.models.blend.ranking.softmax import HESSIAN_SAMPLE_SIZE
from fastcf.models.blend.similarity_matrices import choose_neighbor_count
from fastcf.models.blend.tagging.training import estimate_training_bytes
from fastcf.models.blend.training_set import DataTraits


def estimate_peak_bytes(data: Dataset, traits: DataTraits) -> int:
    """Return the bytes beyond `data`. `TagALS` and `BayesianTagRec` have their own checks."""
    event_count = len(data.events)
    item_count = len(data.items)
    event_bytes = (70 if traits.has_times else 40) * event_count
    tag_bytes = 200 * (data.n_taggings + data.anonymous_tag_counts.nnz)

    matrix_count = 2 + (1 if traits.has_tags else 0) + (2 if traits.has_times else 0)
    entry_count = min(item_count * choose_neighbor_count(event_count, item_count), 40 * event_count)
    matrix_bytes = 12 * matrix_count * entry_count

    ease_bytes = 10 * min(item_count, constants.EASE_ITEM_COUNT) ** 2 if traits.uses_ease else 0
    stage_bytes = ease_bytes, _estimate_ranker_bytes(data, traits), estimate_training_bytes(data)
    return event_bytes + tag_bytes + matrix_bytes + max(stage_bytes)


def _estimate_ranker_bytes(data: Dataset, traits: DataTraits) -> int:
    column_count = 14 + (6 if traits.has_tags else 0) + (20 if traits.has_times else 0)
    query_count = len(data.users)
    if traits.has_times:
        query_count = max(query_count, constants.TARGET_QUERY_COUNT)
    query_count = min(query_count, constants.MAX_HOLDOUT_USER_COUNT)
    example_values = query_count * min(len(data.items), constants.CANDIDATE_COUNT)
    hessian_values = 5 * HESSIAN_SAMPLE_SIZE * constants.CANDIDATE_COUNT
    return 8 * column_count * (example_values + hessian_values)
