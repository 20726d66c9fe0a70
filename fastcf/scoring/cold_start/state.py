"""The state that a scorer fits for cold items, and the row operations on any such state."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from fastcf.kernels.runtime.layout import Floats, Ints, Mask, allocate_aligned, get_csr_arrays
from fastcf.linalg.csr import build_csr_array, replace_sorted_rows, take_csr_rows
from fastcf.scoring.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class ColdItemState:
    """Each field of a subclass has one row per cold item.

    A field is a NumPy array, a CSR array or None; or a dataclass or tuple of such values.
    """

    def take_rows(self, rows: Ints | Mask) -> Self:
        """Return the state of the cold items that `rows` selects."""
        return _map_arrays(lambda array: array[rows], self)


State = TypeVar("State", bound=ColdItemState)


@dataclass(frozen=True, eq=False)
class EmbeddingState(ColdItemState):
    """The cold items of a factor model."""

    embeddings: Embeddings
    variances: Embeddings | None = None  # of each bias and factor, if the model estimates them


def merge_states(
    codes: Ints, state: State | None, new_codes: Ints, new_state: State
) -> tuple[Ints, State]:
    """Return the sorted union of `codes` and `new_codes`, and the state of those items.

    Args:
        codes: sorted, with one code per row of `state`.
        state: None if `codes` is empty.
        new_codes: sorted, with one code per row of `new_state`.
        new_state: replaces the rows of `state` that have the same codes.
    """
    if state is None or not len(codes):
        return new_codes, new_state
    insertion_indices = codes.searchsorted(new_codes)
    is_inserted = codes.take(insertion_indices, mode="clip") != new_codes
    earlier_insertion_counts = is_inserted.cumsum() - is_inserted
    destination_rows = insertion_indices + earlier_insertion_counts
    # For each row of the result, its index in the old rows followed by the new ones.
    appended_rows = len(codes) + np.arange(len(new_codes))
    source_rows = np.insert(np.arange(len(codes)), insertion_indices[is_inserted], 0)
    source_rows[destination_rows] = appended_rows

    def merge_arrays(old_array: Any, new_array: Any) -> Any:
        if sparse.issparse(old_array):
            stacked = get_csr_arrays(replace_sorted_rows(old_array, appended_rows, new_array))
            shape = len(source_rows), old_array.shape[1]
            return build_csr_array(take_csr_rows(stacked, source_rows), shape)
        merged = old_array.take(source_rows, 0, mode="clip")
        merged[destination_rows] = new_array
        return merged

    return merge_arrays(codes, new_codes), _map_arrays(merge_arrays, state, new_state)


def set_cold_item_rows(fitted_values: Floats, codes: Ints, rows: Floats) -> Floats:
    """Return a SIMD-aligned copy of `fitted_values`, with the rows at `codes` replaced or appended.

    Args:
        fitted_values: shape (fitted_item_count, ...).
        codes: sorted. Those from fitted_item_count up must be consecutive, and start there.
        rows: shape (len(codes), ...).
    """
    replaced_count = int(codes.searchsorted(len(fitted_values)))
    item_count = len(fitted_values) + len(codes) - replaced_count
    values = allocate_aligned(np.empty, item_count, *fitted_values.shape[1:])
    np.concatenate([fitted_values, rows[replaced_count:]], out=values)
    values[codes[:replaced_count]] = rows[:replaced_count]
    return values


def _map_arrays(function: Callable[..., Any], *values: Any) -> Any:
    """Apply `function` to the corresponding arrays of `values`, which all have one structure."""
    template = values[0]
    if template is None:
        return None
    if isinstance(template, tuple):
        return tuple(_map_arrays(function, *members) for members in zip(*values, strict=True))
    if not is_dataclass(template):
        return function(*values)
    mapped_fields = {}
    for field in fields(template):
        members = [getattr(value, field.name) for value in values]
        mapped_fields[field.name] = _map_arrays(function, *members)
    return type(values[0])(**mapped_fields)
