"""Splits text cells that hold several tags."""

import ast
import collections
import contextlib
import itertools
import json
import re

import numpy as np

from fastcf.data.ids import IdColumn, is_text, parse_id_column
from fastcf.data.tag_names import normalize_tag
from fastcf.io.schema.id_columns import parse_optional_ids
from fastcf.io.schema.raw_columns import RawColumn, flatten_lists
from fastcf.kernels.arrays.columns import count_values
from fastcf.kernels.runtime.layout import Array, Ints
from fastcf.utils.errors import InputError

QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
QUOTED_SEQUENCE = re.compile(rf"\s*({QUOTED.pattern})(\s*,\s*({QUOTED.pattern}))*\s*")
# Quoted text whose backslashes were never escaped: a Windows path, or an invalid escape sequence.
UNESCAPED = re.compile(
    r"^.[A-Za-z]:\\[bfnrt]\w"
    r"""|(?<!\\)(\\\\)*\\(?![\\'"/bfnrt]|x[\da-f]{2}|u[\da-fA-F]{4}|U[\da-f]{8})"""
)
JSON_STRINGS = re.compile(r'\s*\[\s*"(.*)"\s*\]\s*')
UNQUOTED_TEXT = re.compile(r'[^,]*[^\s,\[\]][^,]*|.*".*')  # between quotes, and not list syntax
BRACKETED = re.compile(r"\s*(\[.*\]|\{.*\}|<.*>)?\s*", re.DOTALL)
R_VECTOR = re.compile(r'c\((".*")\)|character\(0\)')  # R prints a single element without c()
LIST_LITERAL_SEPARATOR = "[]"  # the value of `separator` for cells that are list literals
# A separator that occurs in a smaller fraction of the rows is part of their tags, as in free text.
MIN_LIST_FRACTION = 0.05
MAX_CHARACTERS_SHOWN = 60


def split_tags(
    column: IdColumn, separator: str | None, label: str, table_name: str, source: str
) -> tuple[IdColumn, Ints | None]:
    """Give each tag of a cell its own row.

    Args:
        column: the cells.
        separator: None to infer it from the cells; "" to leave them unsplit.
        label: the column's name.
        table_name: "tags" or "item_tags".
        source: names the table in errors.

    Returns:
        The tags, and the row of `column` that each came from, both of shape (tag_row_count,); or
        `column` and None if there is no separator.
    """
    if separator is None:
        cells, row_counts = _count_cells(column)
        separator = infer_separator(cells, row_counts, label, table_name, source)
    elif separator and is_text(column.values) and _are_list_literals(column.values):
        separator = LIST_LITERAL_SEPARATOR
    if not is_text(column.values) or not separator:
        return column, None
    tag_lists = [_split_cell(cell, separator, source) for cell in column.values]
    tags = parse_id_column(list(itertools.chain.from_iterable(tag_lists)), source)
    assert tags.dictionary_indices is not None

    # Each row takes the slice of `tags` that belongs to its distinct cell.
    cell_indices = column.decode_values(np.arange(len(column.values), dtype=np.int32))
    cell_lengths = np.fromiter(map(len, tag_lists), np.int64)
    row_lengths = cell_lengths[cell_indices]
    source_rows = np.repeat(np.arange(len(cell_indices)), row_lengths)
    row_offsets = cell_lengths.cumsum()[cell_indices] - row_lengths.cumsum()
    tag_indices = np.arange(len(source_rows)) + row_offsets[source_rows]
    dictionary_indices = tags.dictionary_indices[tag_indices]
    return IdColumn(tags.values, dictionary_indices, has_inferred_type=True), source_rows


def count_tag_cells(column: RawColumn, source: str) -> collections.Counter[str] | None:
    """Return how often each text cell occurs in `column`, or None if its cells are lists."""
    _, source_rows = flatten_lists(column)
    if source_rows is not None:
        return None
    cells, row_counts = _count_cells(parse_optional_ids(column, source))
    return collections.Counter(dict(zip(cells.tolist(), row_counts.tolist(), strict=True)))


def infer_separator(
    cells: Array, row_counts: Ints, label: str, table_name: str, source: str
) -> str:
    """Return the separator of the tags in a column's cells, or "" if each cell is one tag.

    Args:
        cells: shape (cell_count,), all the distinct text cells of the column.
        row_counts: shape (cell_count,), the number of rows that have each.
        label, table_name, source: as for `split_tags`.

    Raises:
        InputError: the separator may be "," or ";", which also occur within tags.
    """
    is_token_sequence = label.endswith(":token_seq")  # RecBole's type, by default split at spaces
    if _are_list_literals(cells) or (is_token_sequence and _are_mostly_quoted(cells)):
        return LIST_LITERAL_SEPARATOR
    if _is_separator("|", cells, row_counts, table_name):
        return "|"
    for separator in ";,":
        if _is_separator(separator, cells, row_counts, table_name):
            example = min(cell for cell in cells if separator in cell)
            raise InputError(
                f"{source}: does {example[:MAX_CHARACTERS_SHOWN]!r} hold several tags? If so, pass "
                f"tag_separator={separator!r}; if it is one tag, tag_separator='' (--tag-separator)"
            )
    return " " if is_token_sequence else ""


def _count_cells(column: IdColumn) -> tuple[Array, Ints]:
    """Return the distinct text cells of `column`, and the number of rows that have each."""
    cells = column.values if is_text(column.values) else np.empty(0, object)
    if column.dictionary_indices is None or not len(cells):
        return cells, np.ones(len(cells), np.int64)
    return cells, count_values(column.dictionary_indices, len(cells))


def _are_list_literals(cells: Array) -> bool:
    """Return whether `cells` are list literals. A single tag such as [rec] or <b> is not one."""
    if any(map(R_VECTOR.fullmatch, cells)):
        return True
    if not all(map(BRACKETED.fullmatch, cells)):
        return _are_mostly_quoted(cells) and any(len(QUOTED.findall(cell)) > 1 for cell in cells)
    # Either <a><b>, or brackets around a quote, a comma or a space.
    return any(re.search(r"><|^\s*[\[{].*[\"', ]", cell) for cell in cells)


def _are_mostly_quoted(cells: Array) -> bool:
    """Return whether most cells are list literals without brackets: 'Beauty', 'Skin Care'."""
    quoted_count = len(list(filter(QUOTED_SEQUENCE.fullmatch, cells)))
    return quoted_count > 0 and 2 * quoted_count >= len(list(filter(None, cells)))


def _is_separator(character: str, cells: Array, row_counts: Ints, table_name: str) -> bool:
    """Return whether the cells with `character` are lists: they are common, and their tokens recur."""
    has_character = np.array([character in cell for cell in cells], bool)
    row_fraction = row_counts[has_character].sum() / max(1, row_counts.sum())
    if table_name == "item_tags" and row_fraction > (0 if character == "|" else 0.5):
        return True
    if row_fraction < MIN_LIST_FRACTION:
        return False
    token_sets = [set(map(normalize_tag, cell.split(character))) - {""} for cell in cells]
    token_counts = collections.Counter(itertools.chain.from_iterable(token_sets))
    repeated_tokens = {token for token, count in token_counts.items() if count > 1}
    is_list = [len(tokens) > 1 and not tokens.isdisjoint(repeated_tokens) for tokens in token_sets]
    return bool(np.array(is_list)[has_character].mean() > 0.5)


def _split_cell(cell: str, separator: str, source: str) -> list[str]:
    """Return the stripped tags of `cell`, or one blank tag if it has none."""
    is_literal = separator == LIST_LITERAL_SEPARATOR
    tokens = _split_list_literal(cell, source) if is_literal else cell.split(separator)
    return [tag for tag in map(str.strip, tokens) if tag] or [""]


def _split_list_literal(cell: str, source: str) -> list[str]:
    """Return the elements of a list of Python, NumPy, R, JSON, PostgreSQL or Stack Exchange."""
    if vector := R_VECTOR.fullmatch(cell):
        cell = vector[1] or ""
    elif not (BRACKETED.fullmatch(cell) or QUOTED_SEQUENCE.fullmatch(cell)):
        return [cell]
    if cell.lstrip().startswith("<"):
        return re.split("[<>]", cell)
    unquoted_spans = QUOTED.split(cell)
    has_quoted_keys = any(re.match(r"\s*:", span) for span in unquoted_spans[1:])
    if has_quoted_keys:
        raise InputError(
            f"{source}: {cell[:MAX_CHARACTERS_SHOWN]!r} holds records; expected a list of tags"
        )
    strings = JSON_STRINGS.fullmatch(cell)
    if strings and any(map(UNQUOTED_TEXT.fullmatch, unquoted_spans)):  # such as ["12" vinyl"]
        return re.split(r'"\s*,\s*"', strings[1])
    try:
        quoted_elements = [_unquote_text(text) for text in QUOTED.findall(cell)]
    except (SyntaxError, ValueError):
        raise InputError(
            f"{source}: cannot read the list {cell[:MAX_CHARACTERS_SHOWN]!r}"
        ) from None
    unquoted_elements = re.split(r"[\[\]{},]", ",".join(unquoted_spans))
    if all(re.fullmatch(r"[\d\s]*", text) for text in unquoted_elements):  # NumPy prints [1 2]
        unquoted_elements = " ".join(unquoted_elements).split()
    return quoted_elements + unquoted_elements


def _unquote_text(text: str) -> str:
    """Return the value of a JSON or Python string literal."""
    if UNESCAPED.search(text):
        return text[1:-1]
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return ast.literal_eval(text)
