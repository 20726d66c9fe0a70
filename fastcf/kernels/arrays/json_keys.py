"""A scan of JSON Lines for their top-level keys and the types of the values under each."""

import numpy as np

from fastcf.kernels.runtime.jit import jit_helper, jit_serial
from fastcf.kernels.runtime.layout import Ints

# The columns of the key table. A key's bytes include its quotes.
OFFSET, LENGTH, TYPE_FLAGS, VALUE_COUNT = range(4)
# The type flags. TEXT is also set for true, false, and an integer that may not fit in int64.
INTEGER, FLOAT, TEXT, LIST, NESTED_LIST, OBJECT = 1, 2, 4, 8, 16, 32
SPACE, QUOTE, BACKSLASH, COLON, COMMA, MINUS, ZERO, NINE, LETTER_N = b' "\\:,-09n'
OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"
INT64_DIGITS = 19


@jit_helper
def _get_byte(text: Ints, offset: int) -> int:
    """Return `text[offset]` without the wraparound check."""
    return text[np.uint64(offset)]


@jit_helper
def _skip_string(text: Ints, offset: int) -> int:
    """Return the offset after the string that opens at `offset`."""
    offset += 1
    while offset < len(text) and _get_byte(text, offset) != QUOTE:
        if _get_byte(text, offset) == BACKSLASH:
            offset += 1
        offset += 1
    return min(offset + 1, len(text))


@jit_helper
def _scan_container(text: Ints, offset: int) -> tuple[int, int]:
    """Return the offset after the list or object at `offset`, and its type flags."""
    flags = 0
    depth = 0
    while offset < len(text):
        byte = _get_byte(text, offset)
        if byte == QUOTE:
            offset = _skip_string(text, offset)
            continue
        offset += 1
        if byte == OPEN_OBJECT:
            flags |= OBJECT
            depth += 1
        elif byte == OPEN_LIST:
            flags |= NESTED_LIST if depth else LIST
            depth += 1
        elif byte == CLOSE_OBJECT or byte == CLOSE_LIST:  # noqa: SIM109 (faster than a tuple)
            depth -= 1
            if depth == 0:
                break
    return offset, flags


@jit_helper
def _scan_literal(text: Ints, offset: int) -> tuple[int, int]:
    """Return an offset within or after the number or keyword at `offset`, and its type flags."""
    if _get_byte(text, offset) == LETTER_N:
        return offset + 1, 0
    first_digit = offset + int(_get_byte(text, offset) == MINUS)
    offset = first_digit
    while offset < len(text) and ZERO <= _get_byte(text, offset) <= NINE:
        offset += 1
    digit_count = offset - first_digit
    if digit_count == 0:
        return offset + 1, TEXT
    following = _get_byte(text, offset) if offset < len(text) else COMMA
    if following > SPACE and following != COMMA and following != CLOSE_OBJECT:
        return offset, FLOAT
    may_overflow = digit_count + int(_get_byte(text, first_digit) == NINE) > INT64_DIGITS
    return offset, TEXT if may_overflow else INTEGER


@jit_helper
def _is_same_key(text: Ints, offset: int, other_offset: int, length: int) -> bool:
    difference = 0
    for index in range(length):
        difference |= _get_byte(text, offset + index) ^ _get_byte(text, other_offset + index)
    return difference == 0


@jit_serial
def scan_json_keys(text: Ints, keys: Ints) -> int:
    """Record the distinct top-level keys of `text`, in order of first occurrence.

    The text is not validated, and the result is meaningless if it is not JSON Lines of objects.

    Args:
        text: (byte_count,) uint8.
        keys: (max_key_count, 4) int64 zeros, output: one row per key.

    Returns:
        The number of keys, or -1 if there are more than max_key_count.
    """
    key_count = 0
    key_index = -1
    offset = 0
    while offset < len(text):
        if _get_byte(text, offset) != QUOTE:
            offset += 1
            continue
        key_offset = offset
        offset = _skip_string(text, offset)
        length = offset - key_offset
        # Objects tend to repeat their order of keys, so the search starts after the previous key.
        is_known = False
        for _ in range(key_count):
            key_index = key_index + 1 if key_index + 1 < key_count else 0
            if keys[key_index, LENGTH] == length and _is_same_key(
                text, key_offset, keys[key_index, OFFSET], length
            ):
                is_known = True
                break
        if not is_known:
            if key_count == len(keys):
                return -1
            key_index = key_count
            key_count += 1
            keys[key_index, OFFSET] = key_offset
            keys[key_index, LENGTH] = length
        while offset < len(text) and (
            _get_byte(text, offset) == COLON or _get_byte(text, offset) <= SPACE
        ):
            offset += 1
        if offset == len(text):
            break
        byte = _get_byte(text, offset)
        if byte == QUOTE:
            offset = _skip_string(text, offset)
            flags = TEXT
        elif byte == OPEN_LIST or byte == OPEN_OBJECT:  # noqa: SIM109
            offset, flags = _scan_container(text, offset)
        else:
            offset, flags = _scan_literal(text, offset)
        keys[key_index, TYPE_FLAGS] |= flags
        keys[key_index, VALUE_COUNT] += 1
    return key_count
