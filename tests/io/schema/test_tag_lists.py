"""Cells that hold several tags."""

import json

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcf
from fastcf import Dataset, InputError
from fastcf.data.tag_names import normalize_tag
from tests.helpers.tables import TABLE_FORMATS, load_tables

TAGS = ['12" vinyl', "c:\\new", "rock|pop, live"]


@pytest.mark.parametrize("table_format", TABLE_FORMATS)
@pytest.mark.parametrize("format_list", [json.dumps, repr])
def test_list_literal_keeps_quotes_and_backslashes(tmp_path, table_format, format_list):
    text = pl.DataFrame({"item": [1], "tags": [format_list(TAGS)]}).write_csv()
    assert load_tables(table_format, tmp_path, {"item_tags": text}).tag_ids.tolist() == TAGS


def test_list_literal_without_escapes_is_read_verbatim():
    cells = ['["c:\\new", "a\\d"]', '["12" vinyl", "x"]']
    tags = Dataset(item_tags=([1, 2], cells)).tag_ids.tolist()
    assert tags == ['12" vinyl', "a\\d", "c:\\new", "x"]


@given(st.lists(st.text("ab:\\\"' ,é/😀\n", min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_list_literal_round_trips(tags):
    tags = [f"x{tag}".replace(":\n", ":") for tag in tags]
    for cell in (json.dumps(tags), repr(tags)):
        assert set(Dataset(item_tags=([1], [cell])).tag_ids) == set(map(normalize_tag, tags))


@pytest.mark.parametrize("frame_class", [dict, pd.DataFrame, pl.DataFrame])
def test_list_elements_are_not_split(frame_class):
    frame = frame_class({"item": [1], "tags": [TAGS]})
    assert Dataset(item_tags=frame).tag_ids.tolist() == TAGS


@pytest.mark.parametrize("template", ["{}\n", "[{}]"], ids=["lines", "array"])
def test_json_list_elements_are_not_split(tmp_path, template):
    (tmp_path / "a.json").write_text(template.format(json.dumps({"item": 1, "tags": TAGS})))
    assert fastcf.read(item_tags=tmp_path / "a.json").tag_ids.tolist() == TAGS


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["'Beauty', 'Skin Care'", "'Beauty', \"Men's\""], ["beauty", "men's", "skin care"]),
        (["'Skin Care'", "'Beauty'"], ["beauty", "skin care"]),
        (["Action Comedy", "Children's"], ["action", "children's", "comedy"]),
    ],
)
def test_recbole_token_sequence_is_split(tmp_path, cells, expected):
    lines = [
        "item_id:token\tcategories:token_seq",
        *(f"{item}\t{cell}" for item, cell in enumerate(cells)),
    ]
    (tmp_path / "a.item").write_text("\n".join(lines))
    assert fastcf.read(item_tags=tmp_path / "a.item").tag_ids.tolist() == expected


def test_recbole_token_sequence_with_commas_requires_tag_separator():
    frame = {"item_id:token": [1, 2], "categories:token_seq": ["Bars, Fast Food", "Bars, Pubs"]}
    with pytest.raises(InputError, match="tag_separator=','"):
        Dataset(item_tags=frame)
    tags = Dataset(item_tags=frame, tag_separator=",").tag_ids.tolist()
    assert tags == ["bars", "fast food", "pubs"]


@pytest.mark.parametrize("step", [1, -1])
def test_separator_is_inferred_from_the_whole_column(step):
    cells = (["a"] * 500 + ["a|b"] * 50)[::step]
    data = Dataset(tags=(range(550), [1] * 550, cells))
    assert data.tag_ids.tolist() == ["a", "b"]
