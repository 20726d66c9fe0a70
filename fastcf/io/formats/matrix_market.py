"""A sparse matrix in the Matrix Market format."""

import io
import re

from scipy import sparse

from fastcf.io.formats.table_file import check_row_memory
from fastcf.utils.errors import InputError
from fastcf.utils.limits import MAX_IDS

MATRIX_MARKET_BANNER = re.compile(rb"(?i)\s*%%?MatrixMarket")


def read_matrix_market(content: bytes, source: str) -> sparse.coo_array:
    """Return the matrix with the file's own indices, which start at 1, since those are the ids."""
    from scipy.io import mminfo, mmread

    try:
        row_count, column_count, entry_count, _, field, _ = mminfo(io.BytesIO(content))
        if max(row_count, column_count) > MAX_IDS or field == "complex":
            raise ValueError(
                f"expected a real matrix with at most {MAX_IDS:,} rows and columns, got a {field} "
                f"one of shape ({row_count}, {column_count})"
            )
        check_row_memory(entry_count, source)
        matrix = sparse.coo_array(mmread(io.BytesIO(content)))
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot read {source}: {error}") from None
    matrix.resize(row_count + 1, column_count + 1)
    for indices in matrix.coords:
        indices += 1
    return matrix
