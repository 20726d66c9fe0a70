"""Delimited text. A large, regular file is parsed directly to its types, and any other to strings."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

import polars as pl

from fastcf.io.formats.separators import choose_separator, has_irregular_whitespace, split_line
from fastcf.io.formats.sources import Content
from fastcf.io.formats.table_file import Cells, TextFile
from fastcf.io.formats.text_cells import LongRowError, locate_line, parse_text_cells
from fastcf.io.formats.typed_cells import DelimitedText, parse_typed_columns
from fastcf.io.schema.column_source import ColumnSource, assign_header_roles
from fastcf.io.schema.header import find_header
from fastcf.io.schema.hints import LISTS_HINT
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.patterns import is_time
from fastcf.io.schema.raw_columns import SAMPLE_ROW_COUNT
from fastcf.io.schema.role_names import OPTIONAL_ROLES, REQUIRED_ROLES
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory

SAMPLE_BYTES = 1 << 17
MIN_TYPED_BYTES = 1 << 20
LEADING_BLANK_LINES = re.compile(rb"\A(?:[ \t\r,;]*\n)*+")
BLANK_LINE = re.compile(rb"\n[ \t\r,;|:]*(\n|[ \t\r,;|:]\Z)")


def inspect_text(
    content: Content, table_name: str, options: TableOptions, source: str
) -> DelimitedText | None:
    """Find the separator and the header from the first lines. Return None if there are no rows."""
    head = content[:SAMPLE_BYTES]
    if b"\0" in head:
        raise InputError(f"{source} is not delimited text; if it is UTF-16, give its encoding")
    if b"\n" not in head and re.search(b"\r[^\n]", head):  # "CSV (Macintosh)"
        content = bytes(content).replace(b"\r", b"\n")
    check_memory(
        2 * len(content), f"reading {source}", "save it as Parquet, and use fastcf.distributed"
    )
    blank_lines = LEADING_BLANK_LINES.findall(content[:SAMPLE_BYTES])[0]
    blank_line_count = blank_lines.count(b"\n")
    offset = len(blank_lines)
    raw_lines = content[offset : offset + SAMPLE_BYTES].split(b"\n")
    is_truncated = len(content) > offset + SAMPLE_BYTES
    complete_line_count = len(raw_lines) - 1 if is_truncated else len(raw_lines)
    raw_lines = raw_lines[:SAMPLE_ROW_COUNT]
    lines = [line.decode(errors="ignore").replace("\r", "") for line in raw_lines]
    if has_irregular_whitespace(lines) and options.tag_separator != " ":
        return inspect_text(_normalize_whitespace(content), table_name, options, source)
    separator = choose_separator(lines, table_name, options)
    rows = [split_line(line, separator) for line in lines]
    header = find_header([[]] * blank_line_count + rows, table_name, options, source)
    if header is None:
        return None
    header_line_count = header.skipped_row_count - blank_line_count
    offset += sum(len(line) + 1 for line in raw_lines[:header_line_count])
    sample = [row for row in rows[header_line_count:complete_line_count] if any(row)]
    return DelimitedText(content, offset, separator, header, sample)


def _normalize_whitespace(content: Content) -> bytes:
    """Return `content` with one space between its cells, and none at either end of a line."""
    text = pl.Series([str(content, "utf-8")]).str.replace_all(r"[ \t]+", " ")
    return text.str.replace_all(r"(?mR)^ | $", "").item().encode()


def add_time_column(text: DelimitedText, table_name: str, error: LongRowError) -> DelimitedText:
    """Return `text` with a last column for the times that its first rows omit, or raise `error`."""
    column_count = text.header.column_count
    is_time_allowed = "time" in OPTIONAL_ROLES.get(table_name, ()) and text.header.names is None
    if is_time_allowed and len(error.row) == column_count + 1 and is_time(error.row[-1].strip()):
        return text._replace(header=text.header._replace(column_count=column_count + 1))
    if table_name == "interactions" and column_count <= 3 and not any(map(is_time, error.row)):
        raise InputError(f"{error}. {LISTS_HINT}") from None
    raise InputError(str(error)) from None


class DelimitedReader(ColumnSource):
    """The columns of delimited text, which is parsed once although roles depend on whole columns.

    The sample predicts the roles, and the columns that must be read to confirm them. Those are parsed
    together. Only a wrong prediction costs a further pass.

    Args:
        text: the result of `inspect_text`.
        table_name: a key of `REQUIRED_ROLES`.
        source: names the file in errors.
    """

    def __init__(self, text: DelimitedText, table_name: str, source: str) -> None:
        self.source = source
        self.header = text.header
        self.names = list(text.header.names or [""] * text.header.column_count)
        self.separator = text.separator
        self._text = text
        self._table_name = table_name
        has_rows = text.offset < len(text.content)
        self._is_fast_path = has_rows and len(text.content) >= MIN_TYPED_BYTES
        self._role_indices: Mapping[str, int] = {}
        self._typed_columns: dict[int, pl.Series] = {}

    def prefetch_columns(self, options: TableOptions) -> None:
        """Predict the roles from the sample, and parse the columns that assigning them will read."""
        requested_indices: set[int] = set()

        def read_sample_cells(index: int, row_limit: int | None) -> list[str]:
            if row_limit is None:
                requested_indices.add(index)
            return self._read_sample(index)

        try:
            self._role_indices = assign_header_roles(
                self._table_name, self._text.header, read_sample_cells, options, self.source
            ).indices
        except InputError:  # the whole columns may resolve what the sample cannot
            self._role_indices = {}
        self._parse_typed_columns(self._role_indices, requested_indices)

    def load_text_file(self) -> TextFile:
        """Return all the columns as strings, which can be concatenated with those of other files."""
        self._is_fast_path = False
        return TextFile(
            self.source, self._text.header, self._frame, self.locate_row, self.separator
        )

    def read_cells(self, index: int, row_limit: int | None) -> Cells:
        if self._is_fast_path and row_limit is not None:  # without quotes, each line is a row
            return self._read_sample(index)
        if index not in self._typed_columns:
            self._parse_typed_columns({}, {index})
        if not self._is_fast_path:
            return _drop_blank_rows(self._frame.slice(0, row_limit), index)
        column = self._typed_columns[index]
        if column.has_nulls() and self._text.header.names is None and self._has_blank_lines:
            return _drop_blank_rows(self._frame, index)
        return column

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        if indices != self._role_indices:
            self._role_indices = indices
            self._parse_typed_columns(indices, ())
        if self._is_fast_path:
            return {role: self._typed_columns.pop(index) for role, index in indices.items()}
        return {role: self._frame.to_series(index) for role, index in indices.items()}

    def locate_row(self, row: int) -> str:
        line_index = row
        if not self._is_fast_path:  # a quoted cell may span lines
            newline_counts = self._frame.head(row).select(pl.all().str.count_matches("\n").sum())
            line_index += sum(newline_counts.row(0))
        return locate_line(self.source, self._text.header, line_index)

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """Every column, as strings."""
        roles = REQUIRED_ROLES[self._table_name]
        tag_index = self._role_indices.get("tag", roles.index("tag") if "tag" in roles else None)
        body = self._text.content[self._text.offset :]
        return parse_text_cells(body, self.separator, self._text.header, tag_index, self.source)

    @cached_property
    def _has_blank_lines(self) -> bool:
        return BLANK_LINE.search(self._text.content) is not None

    def _parse_typed_columns(
        self, role_indices: Mapping[str, int], summarized_indices: Collection[int]
    ) -> None:
        """Add columns to `_typed_columns`, or leave the fast path if it cannot parse them."""
        if not self._is_fast_path:
            return
        columns = parse_typed_columns(self._text, role_indices, summarized_indices)
        if columns is None:
            self._is_fast_path = False
            self._typed_columns = {}
        else:
            self._typed_columns |= columns

    def _read_sample(self, index: int) -> list[str]:
        rows = [row for row in self._text.sample if not any(row[self._text.header.column_count :])]
        return [row[index] if index < len(row) else "" for row in rows]


def _drop_blank_rows(frame: pl.DataFrame, index: int) -> pl.Series:
    """Return the column at `index` without its blank cells, if their rows are blank in every column."""
    column = frame.to_series(index)
    is_blank = column.fill_null("").str.strip_chars() == ""
    if not is_blank.any():
        return column
    has_value = pl.any_horizontal(pl.all().fill_null("").str.strip_chars() != "")
    has_incomplete_rows = frame.filter(is_blank).select(has_value).to_series().any()
    return column if has_incomplete_rows else column.filter(~is_blank)
