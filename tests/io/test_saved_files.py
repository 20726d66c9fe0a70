"""Tables as spreadsheets and other programs save them."""

import contextlib
import csv
import datetime
import gzip
import io
import operator
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fastcf
from fastcf import InputError
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    encode_parquet,
)

HEADER = ["user", "item", "rating", "date"]
ROWS = [["zoë", 10, 4.5, "2024-01-13"], ["zoë", 20, 3, "2024-02-01"], ["al", 10, 1, "2023-12-31"]]
EXPECTED_RATINGS = [("al", 10, 1), ("zoë", 10, 4.5), ("zoë", 20, 3)]
EXPECTED_TIMES = (
    np.array(["2023-12-31", "2024-01-13", "2024-02-01"], "M8[ns]").view(np.int64).tolist()
)


def format_rows(rows, separator=",", line_end="\n", **options):
    if separator == "::":
        return "".join("::".join(map(str, row)) + line_end for row in rows)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=line_end, **options).writerows(rows)
    return buffer.getvalue()


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.sampled_from([",", ";", "\t", "::"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.none() | st.permutations(range(4)),
    st.sampled_from([[], [["Ratings, März 2024"], []], [["Export", "", "", ""]]]),
    st.sampled_from([[], [[]], [["", "", "", ""]]]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.sampled_from(".,"),
)
def test_read_accepts_any_combination_of_dialect_options(
    read_contents,
    separator,
    line_end,
    encoding,
    column_order,
    title_rows,
    blank_rows,
    format_name,
    decimal_mark,
):
    rows = [
        [user, item, str(rating).replace(".", decimal_mark), date]
        for user, item, rating, date in ROWS
    ]
    if column_order:
        header = list(map(format_name, HEADER))
        rows = list(map(operator.itemgetter(*column_order), [header, *rows]))
    rows = title_rows + rows[:2] + blank_rows + rows[2:] + blank_rows
    data = read_contents(ratings=format_rows(rows, separator, line_end).encode(encoding))
    assert decode_rows(data)[0] == EXPECTED_RATINGS
    assert data.events.time.tolist() == EXPECTED_TIMES


@pytest.mark.slow
@given(
    st.lists(
        st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from(",;\t"),
)
@example(['12" single', 'a "b" c', "x,y;z"], ",")
def test_read_returns_any_tag_that_csv_writer_wrote(read_contents, tags, separator):
    table = [1] * (len(tags) + 1), range(len(tags) + 1), ["word", *tags]
    rows = [["user", "item", "tag"], *zip(*table, strict=True)]
    data = read_contents(tags=format_rows(rows, separator))
    assert decode_rows(data) == decode_rows(fastcf.Dataset(tags=table))


@pytest.mark.slow
@pytest.mark.parametrize(
    "date_format",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M:%S.%f+00:00",
    ],
)
def test_read_accepts_date_format(read_contents, date_format):
    rows = [
        [*row[:3], datetime.datetime.fromisoformat(row[3]).strftime(date_format)] for row in ROWS
    ]
    assert (
        read_contents(ratings=format_rows([HEADER, *rows])).events.time.tolist() == EXPECTED_TIMES
    )


def encode_zip():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("export/table.csv", format_rows([HEADER, *ROWS]))
        archive.writestr("__MACOSX/._table.csv", "x")
    return buffer.getvalue()


def encode_titled_workbook():
    buffer = io.BytesIO()
    dated_rows = [[*row[:3], datetime.date.fromisoformat(row[3])] for row in ROWS]
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        sheet = workbook.add_worksheet()
        workbook.add_worksheet("empty")
        for index, row in enumerate(
            [["My ratings"], [], HEADER, dated_rows[0], [], *dated_rows[1:]]
        ):
            sheet.write_row(index, 1, row)
    return buffer.getvalue()


def test_read_accepts_container_and_rejects_truncated_one(read_contents):
    text = format_rows([HEADER, *ROWS]).encode()
    contents = {
        ".zip": encode_zip(),
        ".parquet": encode_parquet(pl.read_csv(text, try_parse_dates=True)),
        ".xlsx": encode_titled_workbook(),
        ".csv.gz": gzip.compress(text),
    }
    for suffix, content in contents.items():
        data = read_contents(suffix, ratings=content)
        assert decode_rows(data)[0] == EXPECTED_RATINGS, suffix
        assert data.events.time.tolist() == EXPECTED_TIMES, suffix
        with pytest.raises(InputError, match=f"ratings{suffix}"):
            read_contents(suffix, ratings=content[:-30])


def test_read_rejects_zip_member_name_that_is_invalid_utf8(read_contents):
    content = bytearray(encode_zip())
    content[7] = 0x08  # the flag that declares the name UTF-8
    content[30] = 0xCC  # the first byte of the name
    with pytest.raises(InputError, match="cannot read"):
        read_contents(".zip", ratings=content)


def test_read_rejects_corrupt_workbook(read_contents):
    content = encode_titled_workbook().replace(b"theme1.xml", b"theme1.xmk", 1)
    with pytest.raises(InputError, match="is corrupt"):
        read_contents(".xlsx", ratings=content)


@pytest.mark.parametrize(
    "ids", [("7.0", "1234.0"), ("7", "1,234"), ("7", "1\u00a0234"), ("\uff17", "1234")]
)
def test_read_converts_formatted_integers_to_ids(read_contents, ids):
    assert read_contents(
        ratings=format_rows([[1, item, 4] for item in ids], ";")
    ).item_ids.tolist() == [7, 1234]


def test_read_applies_encoding(read_contents):
    data = read_contents(tags="1,1,ё\n".encode("cp1251"), encoding="cp1251")
    assert data.tag_ids.tolist() == ["ё"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1;1;4\n1;2.000;4\n", "line 2: .* thousands separator"),
        ("1,1,4\n1,NaN,4\n", "line 2: .* missing value"),
        ("1,a,4\n1,#N/A,4\n", "line 2: .* error value"),
        ("1;1;1,500\n", "line 1: the comma in '1,500' may mark"),
        ("1,1,4\n1,1.23E+11,4\n", "line 2: .* lost digits"),
        ("user,item,rating\n1,1,4\nTotal,,4\n", "line 3: the item is missing"),
    ],
)
def test_read_error_names_cell_that_spreadsheet_altered(read_contents, text, message):
    with pytest.raises(InputError, match=message):
        read_contents(ratings=text)


@pytest.mark.slow
@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'12a,;\t"\n\n\r. -é', "::", "user", "item", "rating", "\0"]), max_size=30
    )
)
def test_read_returns_data_or_raises_input_error_for_any_text(read_contents, tokens):
    with contextlib.suppress(InputError):
        assert read_contents(ratings="".join(tokens)).n_ratings > 0


@pytest.mark.slow
def test_read_rejects_excessive_expansion_ratio(read_contents):
    zeros = bytes(80 << 20)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", zeros)
    contents = {
        ".zip": buffer.getvalue(),
        ".xlsx": buffer.getvalue(),
        ".gz": gzip.compress(zeros) * 500,
    }
    for suffix, content in contents.items():
        with pytest.raises(InputError, match=r"expands from .* MiB to .* MiB"):
            read_contents(suffix, ratings=content)
