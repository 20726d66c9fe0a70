"""Encodes nested records, containers and arrays as a JSON tree and a flat set of named arrays."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.times import SECOND
from fastcf.kernels.runtime.layout import Array
from fastcf.serialization.class_names import is_built_in
from fastcf.serialization.schema import get_fields_by_stored_name, get_stored_name
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record

JSON_SCALAR_TYPES = frozenset({str, int, bool, type(None)})
SPARSE_CLASS_NAMES = frozenset(
    f"{sparse_format}_{suffix}"
    for sparse_format in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
    for suffix in ("array", "matrix")
)


class Encoder:
    """Builds JSON trees, and collects the arrays that they refer to in `arrays`.

    Args:
        allows_objects: whether a tree may hold any Python object, as it can in a pickle.
    """

    def __init__(self, allows_objects: bool = False) -> None:
        self.arrays: dict[str, Array] = {}
        self._allows_objects = allows_objects

    def encode_value(self, value: Any, path: str) -> Any:
        """Return the tree of `value`. Its arrays are named by `path`, such as "scorer.items"."""
        if _is_json_scalar(value):
            return value
        if _is_exact_array(value) and value.ndim and value.dtype.kind in "biuf":
            return self._encode_numeric_array(value, path)
        if isinstance(value, Record):
            return self._encode_record(value, path)
        if type(value) is dict:
            values = self._encode_elements(value.values(), path)
            return {"keys": self._encode_elements(value, f"{path}.keys"), "values": values}
        if type(value) is list and _is_table(value):  # such as a training curve
            columns = {key: [row[key] for row in value] for key in value[0]}
            return {"rows": self.encode_value(columns, path)}
        if type(value) is list:
            return self._encode_elements(value, path)
        if type(value) is tuple:
            return {"tuple": self._encode_elements(value, path)}
        if type(value) is float:  # JSON has no NaN or infinity
            return {"float": str(value)}
        if _is_numpy_scalar(value):
            return self.encode_value(value.item(), path)
        if _is_sparse_matrix(value):
            return self._encode_sparse_matrix(value, path)
        if _is_exact_array(value) and value.ndim == 1:
            elements = value.tolist()
            if set(map(type, elements)) <= {str}:
                return {"texts": elements}
        if self._allows_objects:
            return {"object": value}
        raise InputError(
            f"{path} holds a {_describe_type(value)}, which a model file cannot store. It accepts "
            "NumPy arrays of real numbers, 1-D arrays of strings, sparse matrices, numbers, "
            "strings and None; and lists, tuples and dicts of these"
        )

    def encode_class(self, stored_class: type) -> str | type:
        """Return the stored name; or, for pickle to resolve, a user's class itself."""
        if self._allows_objects and not is_built_in(stored_class):
            return stored_class
        return get_stored_name(stored_class)

    def _encode_record(self, record: Record, path: str) -> dict[str, Any]:
        fields = {
            name: self.encode_value(getattr(record, field.name), f"{path}.{name}")
            for name, field in get_fields_by_stored_name(type(record)).items()
        }
        return {"record": self.encode_class(type(record)), "fields": fields}

    def _encode_elements(self, elements: Iterable[Any], path: str) -> list[Any]:
        return [
            element if _is_json_scalar(element) else self.encode_value(element, f"{path}.{index}")
            for index, element in enumerate(elements)
        ]

    def _encode_sparse_matrix(self, matrix: Any, path: str) -> dict[str, Any]:
        rows = matrix.tocsr()
        tree = {"sparse": type(matrix).__name__, "shape": list(map(int, rows.shape))}
        for name in ("indptr", "indices", "data"):
            tree[name] = self.encode_value(getattr(rows, name), f"{path}.{name}")
        return tree

    def _encode_numeric_array(self, array: Array, path: str) -> dict[str, Any]:
        """Store `array` in the smallest of the lossless encodings."""
        if not array.size:  # opening an archive member takes as long as reading 100 kB
            return {"empty": array.dtype.name, "shape": list(array.shape)}
        if array.dtype == bool:
            self.arrays[path] = np.packbits(array)
            return {"bits": path, "shape": list(array.shape)}
        seconds = _convert_to_seconds(array) if array.dtype == np.int64 else None
        if seconds is not None:
            self.arrays[path] = seconds
            return {"seconds": path}
        if array.dtype == np.int32 and array.view(np.uint32).max() < 1 << 16:
            self.arrays[path] = array.astype(np.uint16)
            return {"int32": path}
        self.arrays[path] = np.asarray(array)
        return {"array": path}


def _convert_to_seconds(nanoseconds: Array) -> Array | None:
    """Return int64 `nanoseconds` as uint32 seconds, or None if that would lose information."""
    first, last = nanoseconds.flat[0], nanoseconds.flat[-1]
    if first % SECOND or last % SECOND or not last:  # rejects most arrays without a full pass
        return None
    seconds = (nanoseconds // SECOND).astype(np.uint32)
    is_lossless = (seconds * np.int64(SECOND) == nanoseconds).all()
    return seconds if is_lossless else None


def _is_json_scalar(value: Any) -> bool:
    return type(value) in JSON_SCALAR_TYPES or (type(value) is float and math.isfinite(value))


def _is_exact_array(value: Any) -> bool:
    """Exclude subclasses such as masked arrays, which would be decoded as another type."""
    return type(value) in (np.ndarray, np.memmap)


def _is_numpy_scalar(value: Any) -> bool:
    is_numpy_value = isinstance(value, np.generic | np.ndarray)
    return is_numpy_value and not value.ndim and value.dtype.kind in "biufU"


def _is_sparse_matrix(value: Any) -> bool:
    return sparse.issparse(value) and value.ndim == 2 and type(value).__name__ in SPARSE_CLASS_NAMES


def _is_table(rows: list[Any]) -> bool:
    """Return whether `rows` are non-empty dicts with the same keys in the same order."""
    return bool(rows) and all(
        type(row) is dict and row and list(row) == list(rows[0]) for row in rows
    )


def _describe_type(value: Any) -> str:
    if _is_exact_array(value):
        return f"{value.ndim}-D array of {value.dtype}"
    return type(value).__name__
