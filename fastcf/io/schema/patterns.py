"""Patterns and predicates that classify the text of a cell."""

import re
from collections.abc import Iterable

NUMERAL = re.compile(r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?")
BOOLEAN_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0, "t": 1, "f": 0, "y": 1, "n": 0}
UNIX_TIME = re.compile(r"(1\d|[89])\d{8}(\d{3}){0,3}(\.\d+)?")  # from 1995 to 2033, in any unit
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# A day, a month and a year in any common order, optionally between a weekday and a time of day.
FULL_DATE = re.compile(
    r"(?is)([a-z]{3,9},? )?("
    r"\d{4}([-/.])\d\d?\3\d\d?"
    r"|\d\d?([-/.])\d\d?\4\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?(st|nd|rd|th)?[-/ ]{_MONTH}[-/, ]+\d\d(\d\d)?"
    rf"|{_MONTH} +\d\d?(st|nd|rd|th)?,? (\d{{4}}|[\d:]{{8}})"
    r")([ T,_].*)?"
)
YEAR_AND_MONTH = re.compile(r"[A-Za-z]{3,9}[-, ]+\d{4}|\d{4}-\d\d")
KEY_AND_VALUE = re.compile(r"\d+:[\d.]+")  # as in LIBSVM files
HORIZONTAL_RULE = re.compile("^---+$")  # a line under a header
NULL_MARKERS = ["", r"\N"]  # of delimited text


def are_numerals(cells: Iterable[str]) -> bool:
    """Return whether every cell is a number or empty."""
    return all(NUMERAL.fullmatch(cell) for cell in cells if cell)


def is_word(cell: str) -> bool:
    """Return whether `cell` is text that is neither a number, a boolean nor a list literal."""
    return not (NUMERAL.fullmatch(cell) or cell.lower() in BOOLEAN_VALUES or cell.startswith("["))


def is_time(cell: str) -> bool:
    """Return whether `cell` is a date, or a number that is too large for a count."""
    is_date = FULL_DATE.fullmatch(cell) or YEAR_AND_MONTH.fullmatch(cell)
    return bool(is_date or re.match(r"\d{8}", cell))


def is_date_with_year(cell: str) -> bool:
    """Return whether `cell` is a date with a four-digit year, unlike an id such as 10-20-30."""
    return bool(FULL_DATE.fullmatch(cell) and re.search(r"(19|20)\d\d", cell))


def parse_label(cell: str) -> int | None:
    """Return 1, 0 or -1 if `cell` is one of those numbers or a boolean, and otherwise None."""
    if match := re.fullmatch(r"([-+]?[01])([.,]0*)?", cell):
        return int(match[1])
    return BOOLEAN_VALUES.get(cell.lower())


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
