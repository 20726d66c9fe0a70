"""Scans delimited text for integers whose spelling would be lost by parsing them as numbers."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.layout import Ints

SPACE, PLUS, MINUS, POINT, ZERO, NINE = b" +-.09"


@jit_helper
def _is_padded_integer(
    second_previous: int,
    previous: int,
    current: int,
    following: int,
    second_following: int,
    separator: int,
) -> bool:
    """Return whether a padded integer starts at the middle one of five consecutive bytes.

    The operators are bitwise, so that LLVM vectorizes the caller's loop.
    """
    # A space after a digit does not start a cell: it separates a date from its time.
    is_after_space = (previous == SPACE) & ((second_previous < ZERO) | (second_previous > NINE))
    is_cell_start = (previous == separator) | (previous < SPACE) | is_after_space
    has_leading_zero = (current == ZERO) & (following >= ZERO) & (following <= NINE)
    is_negative_zero = (current == MINUS) & (following == ZERO) & (second_following != POINT)
    return is_cell_start & (has_leading_zero | (current == PLUS) | is_negative_zero)


@jit_serial
def has_padded_integer(text: Ints, separator: int) -> bool:
    """Return whether a cell starts like 007, +7 or -0, which as an id differs from the number.

    Args:
        text: (byte_count,) uint8.
        separator: The byte between cells.
    """
    has_match = False
    last_offset = len(text) - 1
    for edge in (0, 1, last_offset - 1):  # offsets whose five-byte window crosses an end of `text`
        if 0 <= edge < last_offset:
            second_previous = text[edge - 2] if edge > 1 else 0
            previous = text[edge - 1] if edge else 0
            second_following = text[min(edge + 2, last_offset)]
            has_match |= _is_padded_integer(
                second_previous, previous, text[edge], text[edge + 1], second_following, separator
            )
    one = np.uint64(1)
    two = np.uint64(2)
    for offset in range(two, np.uint64(max(0, last_offset - 1))):
        has_match |= _is_padded_integer(
            text[offset - two],
            text[offset - one],
            text[offset],
            text[offset + one],
            text[offset + two],
            np.uint8(separator),
        )
    return bool(has_match)
