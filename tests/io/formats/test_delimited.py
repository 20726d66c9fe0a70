"""Delimited text: separators, quoting, malformed lines and the number of passes."""

import pytest

from fastcf import InputError
from fastcf.io.formats import delimited
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    UNIX_TIME,
    format_events,
    get_roles,
    load_table,
)


def test_read_keeps_double_colon_tags_verbatim(read_in_small_blocks):
    tags = ['"odd" tag', '"open', ":-)", "ends:", "a::b", "NA", "null", "None"]
    data = read_in_small_blocks(
        tags="".join(f"1::{item}::{tag}::9\n" for item, tag in enumerate(tags))
    )
    assert [row[2] for row in decode_rows(data)[1]] == [tag.lower() for tag in tags]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("user,item,rating\n", "no rows"),
        ("user,item,rating\n1,1,4\n\n1,2,\n", "line 4: the rating is empty"),
        ("1::1::4::9\n1::2::::9\n", "line 2: the rating is empty"),
        ("1,1,4\n1,2,nan\n", "line 2: the rating .* is not a finite number"),
        ("1,1,4\n1,2,good\n", "line 2: the rating 'good'"),
        ("1,1,4\n,2,3\n", "line 2: the user is missing"),
        ("1,1,4\n1,2,4,5\n", "line 2 has 4 cells, not 3"),
        ('1,1,4\n1,"2,3\n1,3,3\n', "line 2: the quotes do not match"),
        ('user,item,rating,review\n1,1,4,"a\nb"\n1,2,,c\n', "line 4: the rating is empty"),
        ("who,what,how\n1,1,4\n", "line 1: cannot tell which"),
        ("1,1\n1,2\n", "expected the columns"),
    ],
)
def test_read_error_names_cause_and_line(read_in_small_blocks, text, message):
    with pytest.raises(InputError, match=message):
        read_in_small_blocks(ratings=text)


@pytest.mark.parametrize("text", ["1 1 2\t90\n1 2 3\t91\n", "  1   1 2 90\r\n  1   2 3 91 \r\n"])
def test_read_accepts_irregular_whitespace(read_contents, text):
    assert decode_rows(read_contents(ratings=text))[0] == [(1, 1, 2), (1, 2, 3)]


@pytest.mark.parametrize(
    ("cell", "title"),
    [
        (r'"The \"Best\", 2"', 'The "Best", 2'),
        (r'"Say \"no\""', 'Say "no"'),
        (r'"C:\"', "C:\\"),
        (r'"a \""b"""', r'a \"b"'),
    ],
)
def test_read_accepts_backslash_and_doubled_quote_escapes(read_contents, cell, title):
    data = read_contents(item_tags=f"id,title,genres\n1,{cell},a|b\n2,Up,b\n")
    assert data.item_names == {1: title, 2: "Up"}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("user,item,time,country", (UNIX_TIME, "uk")),
        ("", (4, UNIX_TIME)),
        ("user,item,day", ("2024-03-01",)),
    ],
)
def test_read_parses_regular_file_once(tmp_path, monkeypatch, header, cells):
    results = []
    parse_typed_columns = delimited.parse_typed_columns

    def record_parse(*arguments):
        results.append(parse_typed_columns(*arguments))
        return results[-1]

    monkeypatch.setattr(delimited, "parse_typed_columns", record_parse)
    monkeypatch.delattr(delimited, "parse_text_cells")
    text = format_events(header, *([cell] * 300 for cell in cells))
    assert "time" in get_roles(load_table("typed csv", tmp_path, "interactions", text))[0]
    assert len(results) == 1
