"""Parses any delimited text to String columns, and reports the line that is malformed."""

import csv
import io
import re
from collections.abc import Iterator

import polars as pl

from fastcf.io.schema.header import Header, Row
from fastcf.utils.errors import InputError

# In a quoted cell, a quote after a backslash that neither ends the cell nor is doubled.
ESCAPED_QUOTE = r'(?m)(^|{separator})"[^"\n]*\\"[^"{separator}\r\n]'


class LongRowError(InputError):
    """`row` has more cells than the table has columns."""

    def __init__(self, message: str, row: Row = ()) -> None:
        super().__init__(message)
        self.row = row


def parse_text_cells(
    text: bytes, separator: str, header: Header, tag_index: int | None, source: str
) -> pl.DataFrame:
    """Return every column of `text`, the rows below `header`, as strings.

    If `separator` is "::", only the column at `tag_index` may contain it.
    """
    if separator == "::":
        return _parse_double_colons(text, header, tag_index, source)
    escaped_quote = ESCAPED_QUOTE.format(separator=re.escape(separator)).encode()
    if b'\\"' in text and re.search(escaped_quote, text):
        text = re.sub(rb'\\([\\"])', lambda match: match[1].replace(b'"', b'""'), text)
    quote_char: str | None = '"'
    line_index = _find_unclosed_quote(text, separator, header.column_count)
    if line_index is not None:
        if separator != "\t":
            raise InputError(f"{locate_line(source, header, line_index)}: the quotes do not match")
        quote_char = None  # tab-separated files rarely use quoting
    schema = {f"_{index}": pl.String for index in range(header.column_count)}
    try:
        return pl.read_csv(
            text, has_header=False, separator=separator, schema=schema, quote_char=quote_char
        )
    except pl.exceptions.PolarsError:  # ragged rows or invalid quotes; Polars gives no line number
        rows = list(_iterate_rows(text.decode(), separator, header, source))
        return pl.DataFrame(rows, schema, orient="row")


def locate_line(source: str, header: Header, line_index: int) -> str:
    """Return `source` and the number of a line, where `line_index` 0 is the first below `header`."""
    return f"{source}, line {header.skipped_row_count + line_index + 1}"


def _split_lines(text: bytes) -> pl.Series:
    return pl.Series([text.decode()]).str.split("\n").explode()


def _find_unclosed_quote(text: bytes, separator: str, column_count: int) -> int | None:
    """Return the index of the first line with an unclosed quote, if every line is a complete row."""
    if b'"' not in text or column_count < 2:
        return None
    lines = _split_lines(text).str.strip_chars("\r ")
    separator_counts = lines.str.count_matches(separator, literal=True)
    is_complete = (lines == "") | (separator_counts == column_count - 1)
    has_opening_quote = lines.str.contains(f'(^|[{separator}])"')
    is_unclosed = has_opening_quote & (lines.str.count_matches('"') % 2 == 1)
    return int(is_unclosed.arg_true()[0]) if is_complete.all() and is_unclosed.any() else None


def _iterate_rows(text: str, separator: str, header: Header, source: str) -> Iterator[list[str]]:
    """Yield each row, padded to `header.column_count` cells, or raise `InputError` for its line."""
    column_count = header.column_count
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != "\t")
    while reader.line_num < len(lines):
        line_index = reader.line_num
        try:
            row = next(reader)
        except csv.Error as error:
            if separator != "\t" or reader.line_num > line_index + 1:
                location = locate_line(source, header, line_index)
                raise InputError(f"{location}: the quotes do not match ({error})") from None
            row = lines[line_index].rstrip("\r\n").split("\t")  # without quoting
        if any(cell.strip() for cell in row[column_count:]):
            raise LongRowError(
                f"{locate_line(source, header, line_index)} has {len(row)} cells, not "
                f"{column_count}; a value that holds {separator!r} needs quotes",
                row,
            )
        yield (row + [""] * column_count)[:column_count]


def _parse_double_colons(
    text: bytes, header: Header, tag_index: int | None, source: str
) -> pl.DataFrame:
    """Parse MovieLens's format. It has no quoting, so the tag is the text between the other cells."""
    lines = _split_lines(text).str.strip_chars()
    pattern = "::".join(
        "(.*)" if index == tag_index else "([^:]*(?::[^:]+)*)"
        for index in range(header.column_count)
    )
    frame = lines.str.extract_groups(f"^{pattern}$").struct.unnest()
    is_malformed = frame.to_series().is_null() & (lines != "")
    if is_malformed.any():
        location = locate_line(source, header, is_malformed.arg_true()[0])
        raise InputError(f"{location} does not have {header.column_count} cells")
    return frame
