"""Validators for the fields of records. Kernels check no bounds, so loaded arrays must pass these."""

from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int | None, ...]  # None matches any length


def validate_field(is_valid: Any, name: str, expected: str, actual: Any) -> None:
    """Raise ValueError "`name` must be `expected`, got `actual`" unless `is_valid` is true."""
    if not is_valid:
        raise ValueError(f"{name} must be {expected}, got {_describe_value(actual)}")


def validate_type(name: str, value: Any, expected_class: type) -> None:
    """Raise ValueError unless `value` is an instance of `expected_class`."""
    if not isinstance(value, expected_class):
        raise ValueError(f"{name} must be a {expected_class.__name__}, got {type(value).__name__}")


def validate_array(name: str, array: Any, shape: Shape, dtype: type) -> None:
    """Raise ValueError unless `array` is a NumPy array with this `shape` and `dtype`."""
    if isinstance(array, np.ndarray) and array.dtype == dtype and _matches_shape(array, shape):
        return
    expected = f"shape {shape} and dtype {np.dtype(dtype)}".replace("None", "any")
    raise ValueError(f"{name} must have {expected}, got {_describe_value(array)}")


def validate_floats(name: str, array: Any, shape: Shape, dtype: type = np.float32) -> None:
    """Raise ValueError unless `array` has this `shape` and `dtype`, and only finite values."""
    validate_array(name, array, shape, dtype)
    is_finite = np.isfinite(array)
    if not is_finite.all():
        raise ValueError(f"{name} must contain only finite values, got {array[~is_finite][0]}")


def validate_codes(name: str, array: Any, shape: Shape, stop: int, low: int = 0) -> None:
    """Raise ValueError unless `array` is int32, has this `shape`, and lies in [`low`, `stop`)."""
    validate_array(name, array, shape, np.int32)
    if array.size and not low <= array.min() <= array.max() < stop:
        raise ValueError(
            f"{name} must contain codes from {low} to {stop - 1}, "
            f"got {array.min()} to {array.max()}"
        )


def validate_indptr(name: str, indptr: Any, row_count: int, entry_count: int) -> None:
    """Raise ValueError unless `indptr` has the (row_count + 1,) row offsets of a CSR matrix."""
    if indptr.shape != (row_count + 1,) or indptr.dtype.kind != "i":
        raise ValueError(
            f"the indptr of {name} must have shape ({row_count + 1},) and a signed integer dtype, "
            f"got {_describe_value(indptr)}"
        )
    if indptr[0] != 0 or indptr[-1] != entry_count or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"the indptr of {name} must ascend from 0 to {entry_count}, got {indptr}")


def _matches_shape(array: Any, shape: Shape) -> bool:
    if array.ndim != len(shape):
        return False
    lengths = zip(shape, array.shape, strict=True)
    return all(expected in (None, actual) for expected, actual in lengths)


def _describe_value(value: Any) -> str:
    if getattr(value, "ndim", 0):
        return f"shape {value.shape} and dtype {value.dtype}"
    return f"{value!r:.200}"
