"""layout="lists": each line is a user and their items."""

import polars as pl
import pytest

import fastcf
from fastcf import InputError
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    get_weights,
    load_table,
)


@pytest.mark.parametrize(
    "text",
    [
        "0 4 2 3\n1 2\n5\n",
        "0\t4,2,3\r\n\r\n1\t2\r\n",
        'user,items\n0,"[4, 2, 3]"\n1,[2]\n',
        "0: 4 2\n1: 2\n0: 3\n",
    ],
)
def test_lists_layout_gives_items_in_order(read_contents, text):
    data = read_contents(interactions=text, layout="lists")
    assert [*get_weights(data)] == [(0, 2), (0, 3), (0, 4), (1, 2)]
    assert decode_rows(data.split(last=1)[1])[0] == [(0, 3, None)]


def test_lists_layout_accepts_names_and_rejects_other_columns(read_contents):
    data = read_contents(interactions="ann,Toy Story,Up\nbo,Up, Red Rock\n", layout="lists")
    assert data.item_ids.tolist() == ["Red Rock", "Toy Story", "Up"]
    with pytest.raises(InputError, match="columns of different types"):
        read_contents(interactions="1,5,buy\n1,6,pv\n2,5,pv\n", layout="lists")
    with pytest.raises(InputError, match="starts with a count"):
        read_contents(interactions="2 5 6\n3 5 7 8\n", layout="lists")


def test_lists_layout_rejects_impression_log(tmp_path):
    text = "1\tU1\t11/13/2019 9:05:58 AM\tN1 N2\tN3-1 N4-0\n2\tU2\t11/14/2019 1:00:00 PM\t\t\n"
    with pytest.raises(InputError, match="have no names") as error:
        load_table("csv", tmp_path, "interactions", text)
    assert "layout=" not in str(error.value)
    with pytest.raises(InputError, match="has a date"):
        load_table("csv", tmp_path, "interactions", text, layout="lists")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("user,items\nU1,N5 N6\nU2,N8\n", ["N5", "N6", "N8"]),
        ('user,items\n1,"{10,11}"\n2,{12}\n', [10, 11, 12]),
        ("1,1984\n" * 150 + "2,Toy Story\n", ["1984", "Toy Story"]),
    ],
    ids=["spaced ids", "arrays", "late names"],
)
def test_lists_layout_infers_delimiters_from_whole_file(tmp_path, text, expected):
    data = load_table("csv", tmp_path, "interactions", text, layout="lists")
    assert data.item_ids.tolist() == expected


def test_lists_layout_rejects_binary_format(tmp_path):
    pl.DataFrame({"user": [1], "item": [7], "more": [8]}).write_excel(tmp_path / "lists.xlsx")
    with pytest.raises(InputError, match="is for text files"):
        fastcf.read(interactions=tmp_path / "lists.xlsx", layout="lists")
