"""Decodes the trees and arrays of `Encoder`. It constructs only records that are already defined."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.times import SECOND
from fastcf.kernels.runtime.layout import Array
from fastcf.linalg.csr import build_csr_array
from fastcf.serialization import schema
from fastcf.serialization.archive import NewerFormatError
from fastcf.serialization.encoder import SPARSE_CLASS_NAMES
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_array, validate_field, validate_indptr


class Decoder:
    """Decodes format 3. A migration overrides `sparse_keys` and `build_record`.

    Args:
        arrays: the file's arrays, by the names that its trees refer to.
    """

    sparse_keys = ("indptr", "indices", "data")

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays

    def decode_value(self, tree: Any) -> Any:
        """Return the value that `Encoder.encode_value` encoded as `tree`."""
        match tree:
            case list():
                return self._decode_elements(tree)
            case {"array": name}:
                return self._arrays[name]
            case {"empty": dtype, "shape": shape} if np.dtype(dtype).kind in "biuf":
                return np.empty(0, dtype).reshape(shape)
            case {"bits": name, "shape": shape}:
                return self._decode_mask(name, shape)
            case {"int32": name}:
                return self._arrays[name].astype(np.int32, casting="safe")
            case {"seconds": name}:
                return self._arrays[name].astype(np.int64, casting="safe") * SECOND
            case {"record": stored_name, "fields": fields}:
                values = self._decode_elements(fields.values())
                return self.build_record(stored_name, dict(zip(fields, values, strict=True)))
            case {"sparse": class_name, "shape": (_, _)} if class_name in SPARSE_CLASS_NAMES:
                return self._decode_sparse_matrix(tree)
            case {"rows": table}:
                columns = self.decode_value(table)
                rows = zip(*columns.values(), strict=True)
                return [dict(zip(columns, row, strict=True)) for row in rows]
            case {"tuple": elements}:
                return tuple(self._decode_elements(elements))
            case {"keys": keys, "values": values}:
                return dict(zip(*map(self._decode_elements, (keys, values)), strict=True))
            case {"texts": strings}:
                return np.array(strings, object, ndmin=1)
            case {"float": text}:
                return float(text)
            case {"object": value}:
                return value
            case dict():
                raise NewerFormatError.from_feature(f"a value encoded with the keys {list(tree)}")
        return tree

    def build_record(self, stored_name: str | type, stored_values: dict[str, Any]) -> Any:
        """Construct a record from the decoded values of its fields."""
        return schema.build_record(schema.find_class(Record, stored_name), stored_values)

    def _decode_elements(self, trees: Iterable[Any]) -> list[Any]:
        return [self.decode_value(tree) if type(tree) in (dict, list) else tree for tree in trees]

    def _decode_mask(self, name: str, shape: list[int]) -> Array:
        bit_count = math.prod(shape)
        packed_bits = self._arrays[name]
        validate_array(name, packed_bits, ((bit_count + 7) // 8,), np.uint8)
        return np.unpackbits(packed_bits, count=bit_count).view(bool).reshape(shape)

    def _decode_sparse_matrix(self, tree: dict[str, Any]) -> Any:
        indptr, indices, data = self._decode_elements(tree[key] for key in self.sparse_keys)
        shape = tuple(tree["shape"])
        matrix = build_validated_matrix("a sparse matrix", indptr, indices, data, shape)
        if tree["sparse"] == "csr_array":
            return matrix
        return getattr(sparse, tree["sparse"])(matrix)


def build_validated_matrix(
    name: str, indptr: Array, indices: Array, data: Array, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return a CSR matrix of arrays from a file, or raise ValueError if they are inconsistent.

    Args:
        name: identifies the matrix in error messages.
        indptr: (row_count + 1,) row offsets.
        indices, data: (entry_count,) columns and values.
        shape: (row_count, column_count).
    """
    row_count, column_count = shape
    is_integer_vector = indices.dtype.kind in "iu" and indices.ndim == 1
    validate_field(is_integer_vector, f"the indices of {name}", "a 1-D integer array", indices)
    validate_array(f"the data of {name}", data, indices.shape, data.dtype.type)
    if len(indices):
        bounds = int(indices.min()), int(indices.max())
        is_in_range = bounds[0] >= 0 and bounds[1] < column_count
        validate_field(is_in_range, f"the indices of {name}", f"in [0, {column_count})", bounds)
    validate_indptr(name, indptr, row_count, len(indices))
    return build_csr_array((indptr, indices, data), shape)
