"""Detects the separator of delimited text, and splits its lines."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from fastcf.io.schema.header import find_role_name_row
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.patterns import are_numerals
from fastcf.io.schema.role_names import REQUIRED_ROLES

SEPARATORS = ("::", "\t", ";", ",", "|", " ")
# In "tag:::123", the first colon belongs to the tag, and the other two separate it from its time.
DOUBLE_COLON_PATTERN = re.compile(r"::(?!:\d+$)")
SPACE_BETWEEN_NUMBERS_PATTERN = re.compile(r"\d +[-\d]")
IRREGULAR_WHITESPACE_PATTERN = re.compile(r"\t|  |^ ")


class _SeparatorScore(NamedTuple):
    """The evidence for one separator, in descending order of importance."""

    has_header: bool
    has_complete_majority: bool
    complete_row_count: int  # rows with a cell for each required role


def split_line(line: str, separator: str, has_quoting: bool = True) -> list[str]:
    """Return the stripped cells of `line`. Text that is separated by "::" never has quoting."""
    if separator == "::":
        cells = DOUBLE_COLON_PATTERN.split(line)
    elif has_quoting:
        cells = next(csv.reader([line], delimiter=separator), [])
    else:
        cells = line.split(separator)
    return list(map(str.strip, cells))


def has_irregular_whitespace(lines: Sequence[str]) -> bool:
    """Return whether `lines` are numbers, separated by both spaces and tabs or by runs of spaces."""
    lines = [line for line in lines if line.strip()]
    if len({len(line.split()) for line in lines}) != 1:
        return False
    data_lines = lines[1:] or lines  # the first may be a header
    if not all(are_numerals(line.split()) for line in data_lines):
        return False
    return any(
        SPACE_BETWEEN_NUMBERS_PATTERN.search(line) and IRREGULAR_WHITESPACE_PATTERN.search(line)
        for line in data_lines
    )


def choose_separator(lines: Sequence[str], table_name: str, options: TableOptions) -> str:
    """Return the separator that reveals a header, or else that gives the most complete rows."""
    role_count = len(REQUIRED_ROLES[table_name])

    def score_separator(separator: str) -> _SeparatorScore:
        rows = [split_line(line, separator) for line in lines]
        complete_row_count = sum(len(row) >= max(2, role_count) for row in rows)
        if separator == " ":  # free text has spaces too, so any other evidence takes precedence
            return _SeparatorScore(False, False, complete_row_count)
        has_header = find_role_name_row(rows, options) is not None
        has_complete_majority = 2 * complete_row_count > sum(map(any, rows))
        return _SeparatorScore(has_header, has_complete_majority, complete_row_count)

    scores = {separator: score_separator(separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=scores.__getitem__)
    is_conclusive = scores[separator].has_header or scores[separator].has_complete_majority
    return "\t" if role_count == 1 and not is_conclusive else separator
