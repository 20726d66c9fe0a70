"""Validates ids from any container, and converts them to integers or text.

An argument named `label` identifies the column in error messages.
"""

import collections
import contextlib
import decimal
import itertools
import uuid
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from fastcf.kernels.arrays.columns import find_last_indices, take_values
from fastcf.kernels.arrays.ids import IdHashTable, find_unique_ids
from fastcf.kernels.runtime.layout import Array, Ints, Mask, as_contiguous_array
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

INT64_MAX = 2**63 - 1
UUID_BYTES = 16


class MissingIdError(InputError):
    """A cell of an id column is empty. Callers catch this for columns that allow empty cells."""


class IdColumn(NamedTuple):
    """A column of ids: either one integer for each row, or dictionary-encoded."""

    values: Array  # integers or str objects; the distinct ids if `dictionary_indices` is not None
    dictionary_indices: Ints | None = None  # (row_count,) each row's index in `values`
    has_inferred_type: bool = False  # the ids were parsed from text, and adopt a vocabulary's type

    @property
    def row_count(self) -> int:
        return len(self.values if self.dictionary_indices is None else self.dictionary_indices)

    @property
    def row_values(self) -> Array:
        """(row_count,) the id of each row."""
        if self.dictionary_indices is None:
            return self.values
        return self.values[self.dictionary_indices]

    def decode_values(self, dictionary: Array) -> Array:
        """Return each row's entry of a numeric `dictionary`, which is aligned with `values`."""
        if self.dictionary_indices is None:
            return dictionary
        return take_values(dictionary, self.dictionary_indices)

    def select_rows(self, rows: Ints) -> Self:
        """Return the rows at the indices `rows`. A dictionary keeps its unused ids."""
        if self.dictionary_indices is None:
            return self._replace(values=self.values[rows])
        return self._replace(dictionary_indices=self.dictionary_indices[rows])


def is_polars(column: object) -> bool:
    """Return whether `column` is a Polars object, without importing Polars."""
    return type(column).__module__.startswith("polars")


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def is_text(values: Array) -> bool:
    """Return whether an array of ids contains str objects rather than integers."""
    return values.dtype.kind == "O"


def convert_to_text(values: Array) -> Array:
    """Return an array of ids as str objects."""
    return values if is_text(values) else np.array(list(map(str, values.tolist())), object)


def convert_column_to_text(column: IdColumn) -> IdColumn:
    """Return `column` with a dictionary of str objects."""
    if column.dictionary_indices is None and not is_text(column.values):
        column = _factorize_integers(column.values)
    return column._replace(values=convert_to_text(column.values))


def parse_id_column(column: Any, label: str) -> IdColumn:
    """Validate one id, or a list, array or series of ids, and raise `InputError` for invalid ones."""
    if isinstance(column, IdColumn):
        return column
    if type(column) is int and abs(column) <= INT64_MAX:  # the fast path for a single request
        return IdColumn(np.array([column], np.int64))
    if is_polars(column) and not (column.dtype.is_integer() or column.dtype.is_float()):
        return _parse_polars_ids(column, label)
    if hasattr(column, "factorize") and column.dtype.kind not in "iuf":
        return _parse_pandas_ids(column, label)
    if not hasattr(column, "dtype"):
        is_scalar = isinstance(column, str | bytes) or not np.iterable(column)
        cells = [column] if is_scalar else list(column)
        if set(map(type, cells)) <= {int}:
            with contextlib.suppress(OverflowError):
                return IdColumn(np.array(cells, np.int64))
        return _parse_id_list(cells, label)
    values = np.atleast_1d(np.asarray(column))
    if values.ndim != 1:
        raise InputError(
            f"{label}: expected one column of ids, not an array of shape {values.shape}"
        )
    if values.dtype == np.uint64:
        return _parse_uint64_ids(values)
    if values.dtype.kind in "iuf":
        return IdColumn(_convert_to_integers(values, label))
    return _parse_id_list(values.tolist(), label)


def _factorize_integers(values: Ints) -> IdColumn:
    unique_ids = find_unique_ids(values)
    return IdColumn(unique_ids, IdHashTable(unique_ids).find_indices(values))


def _validate_no_missing_ids(missing_mask: Mask, label: str) -> None:
    if missing_mask.any():
        raise MissingIdError(f"{label}: the id in row {missing_mask.argmax()} is missing")


def _build_unhashable_error(error: TypeError, label: str) -> InputError:
    return InputError(f"{label}: ids must be integers or text ({error})")


def _parse_uint64_ids(values: Array) -> IdColumn:
    """Return int64 ids, or text if any exceeds INT64_MAX. Their type is therefore inferred."""
    signed_values = as_contiguous_array(values.view(np.int64), np.int64)
    if values.max(initial=0) <= INT64_MAX:
        return IdColumn(signed_values, has_inferred_type=True)
    column = _factorize_integers(signed_values)
    strings = convert_to_text(column.values.view(np.uint64))
    return IdColumn(strings, column.dictionary_indices, has_inferred_type=True)


def _convert_to_integers(values: Array, label: str) -> Ints:
    """Return numeric ids as int32 or int64. Floats must represent integers exactly."""
    if values.dtype.kind == "f":
        _validate_no_missing_ids(np.isnan(values), label)
        exact_limit = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        is_inexact = (values != np.round(values)) | (np.abs(values) >= exact_limit)
        if is_inexact.any():
            row = is_inexact.argmax()
            raise InputError(
                f"{label}: the id {values[row]} in row {row} is not an exact integer; "
                "pass ids as text"
            )
    dtype = np.int32 if np.can_cast(values.dtype, np.int32) else np.int64
    return as_contiguous_array(values, dtype)


def _parse_pandas_ids(column: "pd.Series", label: str) -> IdColumn:
    """Parse a pandas series, index or extension array whose dtype is not numeric."""
    try:
        indices, unique_values = column.factorize()
    except NotImplementedError:  # Arrow cannot encode its extension types, such as UUID
        return _parse_id_list(list(column), label)
    except TypeError as error:
        raise _build_unhashable_error(error, label) from None
    _validate_no_missing_ids(indices < 0, label)
    return _parse_dictionary(list(unique_values), indices.astype(np.int32), label)


def _parse_polars_ids(column: "pl.Series", label: str) -> IdColumn:
    """Parse a Polars series whose dtype is neither integer nor float."""
    import polars as pl

    if column.null_count():
        _validate_no_missing_ids(column.is_null().to_numpy(), label)
    if isinstance(column.dtype, pl.BaseExtension):
        return parse_id_column(column.ext.storage(), label)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return _parse_id_list(column.to_list(), label)
    if column.dtype == pl.Binary:
        check_polars_usable("reading binary ids")
        strings, indices = _factorize_polars_text(column.bin.encode("hex"))
        return _parse_dictionary(list(map(bytes.fromhex, strings)), indices, label)
    strings, indices = _factorize_polars_text(column)
    if column.dtype.is_decimal():
        return _parse_dictionary(list(map(decimal.Decimal, strings)), indices, label)
    return IdColumn(strings, indices)


def _factorize_polars_text(column: "pl.Series") -> tuple[Array, Ints]:
    """Return the distinct cells of a series without nulls as text, and each row's index in them."""
    import polars as pl

    if column.dtype != pl.Categorical:
        # An expression would use Polars' thread pool, which hangs in a forked child.
        column = column.cast(pl.String).cast(pl.Categorical)
    # All categorical columns share one global dictionary, so most category codes may be unused.
    category_codes = column.to_physical().to_numpy(writable=True).view(np.int32)
    last_rows = find_last_indices(category_codes)
    is_used = last_rows >= 0
    indices = take_values(is_used.cumsum(dtype=np.int32) - 1, category_codes)
    return column.gather(last_rows[is_used]).cast(str).to_numpy(), indices


def _parse_id_list(cells: list[Any], label: str) -> IdColumn:
    index_by_value: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        indices = np.fromiter(map(index_by_value.__getitem__, cells), np.int32, len(cells))
    except TypeError as error:
        raise _build_unhashable_error(error, label) from None
    return _parse_dictionary(list(index_by_value), indices, label)


def _parse_dictionary(values: list[Any], indices: Ints, label: str) -> IdColumn:
    """Convert a column's distinct Python `values`. `indices` has each row's index in them."""
    has_text = bool(values) and isinstance(values[0], str)
    if has_text and set(map(type, values)) == {str}:
        return IdColumn(np.array(values, object), indices)
    if values and all(isinstance(value, uuid.UUID) for value in values):
        return IdColumn(np.array(list(map(str, values)), object), indices)
    if values and all(isinstance(value, bytes) for value in values):
        return IdColumn(np.array(_decode_binary_ids(values, label), object), indices)
    _validate_uniform_type(values, indices, has_text, label)
    if has_text:  # subclasses of str
        return IdColumn(np.array(list(map(str, values)), object), indices)
    integers = list(map(int, values))
    if max(map(abs, integers), default=0) > INT64_MAX:
        return IdColumn(np.array(list(map(str, integers)), object), indices, has_inferred_type=True)
    return IdColumn(np.array(integers, np.int64), indices)


def _validate_uniform_type(values: list[Any], indices: Ints, has_text: bool, label: str) -> None:
    """Raise `InputError` unless `values` are all text if `has_text`, or else all integers."""
    for index, value in enumerate(values):
        is_valid = isinstance(value, str) if has_text else _is_integral(value)
        if is_valid:
            continue
        for other_index, other_value in enumerate(values):  # a missing id is reported first
            if is_missing(other_value):
                _validate_no_missing_ids(indices == other_index, label)
        raise InputError(
            f"{label}: row {np.argmax(indices == index)} holds {value!r} ({type(value).__name__}); "
            "a column's ids must be all text or all integers"
        )


def _decode_binary_ids(values: list[bytes], label: str) -> list[str]:
    """Decode `values` as UTF-8 text, or else as UUIDs in their canonical form."""
    with contextlib.suppress(UnicodeDecodeError):
        strings = [value.decode() for value in values]
        if all(map(str.isprintable, strings)):
            return strings
    if all(len(value) == UUID_BYTES for value in values):
        return [str(uuid.UUID(bytes=value)) for value in values]
    raise InputError(
        f"{label}: binary ids must all be UTF-8 text or all be UUIDs of {UUID_BYTES} bytes, but these "
        f"have up to {max(map(len, values))} bytes and are not text; convert them to hexadecimal text"
    )


def _is_integral(value: object) -> bool:
    """Return whether `value` is a number that represents an integer exactly."""
    if isinstance(value, decimal.Decimal):
        return value.is_finite() and value == int(value)
    if isinstance(value, float):
        return value.is_integer() and abs(value) < 2**53
    return isinstance(value, int | np.integer)
