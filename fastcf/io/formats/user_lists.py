"""Text in which each line is a user, and then their items: layout="lists"."""

import bisect
import itertools
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fastcf.data.times import RowLocator
from fastcf.io.formats.sources import Content
from fastcf.io.schema.patterns import KEY_AND_VALUE, NUMERAL, is_date_with_year
from fastcf.io.schema.role_names import get_role_ranks
from fastcf.io.schema.roles import RoleAssignment
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.arrays.padded_integers import has_padded_integer
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.runtime.layout import Ints
from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory

LIST_ROLES = RoleAssignment(
    {"user": 0, "item": 1, "time": 2}, ("the start of a line", "the rest of it", "the place in it")
)
SAMPLE_BYTES = 1 << 17
PEAK_BYTES_PER_BYTE = 12  # relative to the text
DELIMITERS = b'\t\r,;|[]"'  # a space is one too, unless the ids are names
UNIT_SEPARATOR = b"\x1f"  # replaces every delimiter; no id contains it
# The tokens that mark the end of a line, among unsigned integers and among other ids.
INTEGER_LINE_END = -1
TEXT_LINE_END = "-0"
# A word without digits after the first separator of a line, as in "ann,Toy Story".
ITEM_NAME = re.compile(
    rb'(?m)^[^\t,;|\n]*+(?=[\t,;|]).*?[\t ,;|"\[{][A-Za-z\x80-\xff][^\d\s,;|]*+(?!\d)'
)
POSTGRES_ARRAY = re.compile(rb"\{(\d+\}|[^{}\n,]*+,)")
HEADER_TOKEN = re.compile(r'[^\s,;|\[\]{}"]+')


def read_user_lists(
    files: Sequence[tuple[Content, str]], source: str
) -> tuple[dict[str, pl.Series], RowLocator]:
    """Read the lines of `files`, each a text and its name, as one table that is named `source`.

    Returns:
        The columns of `LIST_ROLES`, with a row for each item, and the locator of those rows. The
        time is the item's position in its user's list, from 1.
    """
    byte_count = sum(len(text) for text, _ in files)
    check_memory(PEAK_BYTES_PER_BYTE * byte_count, f"reading {source}", "save it as Parquet")
    contents = [_normalize_delimiters(text) for text, _ in files]
    line_offsets = [0, *itertools.accumulate(content.count(b"\n") for content in contents[:-1])]
    tokens, token_indptr = _tokenize_lines(b"".join(contents))
    del contents
    users = tokens.gather(token_indptr[:-1])
    is_item = np.ones(len(tokens), bool)
    is_item[token_indptr[:-1]] = False
    is_item[token_indptr[1:] - 1] = False
    items = tokens.filter(is_item)
    item_counts = np.maximum(np.diff(token_indptr) - 2, 0)  # without the user and the line end
    _validate_layout(users, items, item_counts, source)

    item_indptr = np.append(0, item_counts.cumsum()).astype(np.int32)
    line_indices = expand_indptr(item_indptr)
    positions = np.arange(1, len(line_indices) + 1, dtype=np.int32)
    positions -= take_values(item_indptr, line_indices)
    if users.filter(item_counts > 0).is_duplicated().any():  # a list continues in a later line
        positions += _count_previous_items(users, item_counts).repeat(item_counts).astype(np.int32)

    def locate_row(row: int) -> str:
        line_index = line_indices[row]
        file_index = bisect.bisect_right(line_offsets, line_index) - 1
        _, file_name = files[file_index]
        return f"{file_name}, line {line_index - line_offsets[file_index] + 1}"

    row_users = users.gather(line_indices.view(np.uint32))
    return {"user": row_users, "item": items, "time": pl.Series(positions)}, locate_row


def _count_previous_items(users: pl.Series, item_counts: Ints) -> Ints:
    """Return, for each line, the number of its user's items in earlier lines."""
    lines = pl.DataFrame({"user": users, "item_count": item_counts})
    totals = lines.select(pl.col("item_count").cum_sum().over("user")).to_series()
    return totals.to_numpy() - item_counts


def _normalize_delimiters(text: Content) -> bytes:
    """Return `text` with `UNIT_SEPARATOR` for every delimiter, and headers and comments emptied."""
    head = text[: text.find(b"\n", SAMPLE_BYTES) + 1 or None]
    lines = [b"" if line.startswith((b"# ", b"% ")) else line for line in head.split(b"\n")]
    data_indices = [index for index, line in enumerate(lines) if line.strip()]
    if len(data_indices) > 1 and _is_header(lines[data_indices[0]], lines[data_indices[1]]):
        lines[data_indices.pop(0)] = b""
    content = b"".join([b"\n".join(lines), text[len(head) :], b"\n"])
    if data_indices and re.match(rb"\s*[^\t,;|:]+:(\s|$)", lines[data_indices[0]]):  # "7: 1 2 3"
        content = re.sub(rb"(?m)^([^:\n]*):", rb"\1\t", content)
    delimiters = DELIMITERS
    is_numeric = not content.translate(None, b"0123456789\n {}" + DELIMITERS)
    if is_numeric or not ITEM_NAME.search(content):
        delimiters += b" "
    if b"{" in content and POSTGRES_ARRAY.search(content):
        delimiters += b"{}"
    return content.translate(bytes.maketrans(delimiters, UNIT_SEPARATOR * len(delimiters)))


def _tokenize_lines(content: bytes) -> tuple[pl.Series, Ints]:
    """Return the ids and line ends in order, and the lines' offsets, of shape (line_count + 1,)."""
    has_only_digits = not content.translate(None, b"0123456789\n" + UNIT_SEPARATOR)
    codes = np.frombuffer(content, np.uint8)
    is_integer = has_only_digits and not has_padded_integer(codes, UNIT_SEPARATOR[0])
    line_end = INTEGER_LINE_END if is_integer else TEXT_LINE_END
    delimited_line_end = UNIT_SEPARATOR + str(line_end).encode() + UNIT_SEPARATOR
    # Each token is read as a row of one column.
    tokens = pl.read_csv(
        content.replace(b"\n", delimited_line_end).lstrip(UNIT_SEPARATOR),
        has_header=False,
        schema={"id": pl.Int64 if is_integer else pl.String},
        separator="\n",
        eol_char=UNIT_SEPARATOR.decode(),
        quote_char=None,
    ).to_series()
    if is_integer:
        tokens = tokens.drop_nulls().shrink_dtype()
    else:
        tokens = tokens.str.strip_chars().replace("", None).drop_nulls()
    end_indices = (tokens == line_end).arg_true().to_numpy()
    return tokens, np.append(0, end_indices + 1).astype(np.int32)


def _is_header(first_line: bytes, second_line: bytes) -> bool:
    first_tokens = HEADER_TOKEN.findall(first_line.decode())
    second_tokens = HEADER_TOKEN.findall(second_line.decode())
    if all(map(NUMERAL.fullmatch, second_tokens)) and not any(map(NUMERAL.fullmatch, first_tokens)):
        return True
    first_cell, *other_cells = re.split(r"[\t,;|]", first_line.decode())
    return "user" in get_role_ranks(first_cell if other_cells else "".join(first_tokens[:1]))


def _validate_layout(users: pl.Series, items: pl.Series, item_counts: Ints, source: str) -> None:
    """Raise `InputError` if the whole file shows that its lines are not a user and their items.

    Args:
        users: shape (line_count,), the first cell of each line.
        items: the other cells of all lines.
        item_counts: shape (line_count,), the number of items on each line.
        source: names the file in errors.
    """
    users = users.filter(item_counts > 0)
    item_counts = item_counts[item_counts > 0]
    is_rectangular = len(item_counts) > 0 and item_counts.min() == item_counts.max()
    if len(item_counts) and not is_rectangular:
        leading_numbers = users.cast(pl.Int64, strict=False).to_numpy()
        if np.array_equal(leading_numbers, item_counts):
            raise InputError(
                f"{source}: each line starts with a count of its items; put the user's id there"
            )
    if items.dtype != pl.String:
        return
    distinct_items = items.unique()
    if distinct_items.str.contains(f"^{KEY_AND_VALUE.pattern}$").any():
        raise InputError(f"{source} holds pairs of a key and a value; expected lists of items")
    candidates = distinct_items.filter(distinct_items.str.contains(r"^\d+[-/.]\w+[-/.]\d\d"))
    if dates := list(filter(is_date_with_year, candidates)):
        raise InputError(
            f"{source} has a date, {min(dates)!r}, where layout='lists' expects only item ids; "
            "give a row for each event, and omit layout"
        )
    if is_rectangular and len(item_counts) > 2:
        is_integer = items.str.contains(r"^\d+$").to_numpy().reshape(len(item_counts), -1)
        if is_integer.all(axis=0).any() and not is_integer.any(axis=0).all():
            raise InputError(f"{source} has columns of different types, not lists; omit layout")
