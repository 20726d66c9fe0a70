"""Role assignment by name, by position and by `columns=`."""

import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastcf import Dataset, InputError
from fastcf.data.times import SECOND
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    ROLE_FORMATS,
    UNIX_TIME,
    format_events,
    get_roles,
    get_weights,
    load_table,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"x,1,5,{UNIX_TIME}\ny,2,3,{UNIX_TIME}\n", {"user": 2, "item": 1}),
        ("1,x,play,5,0\n2,y,play,3,0\n", {"rating": 4}),
        ("user,buyer,item,rating\n8,1,x,5\n9,2,y,3\n", {"user": "Buyer"}),
        ("a,b,c\nx,1,5\ny,2,3\n", {"ratings.user": 2, "item": 1, "rating": "c"}),
        ("0,1,2\n1,x,5\n2,y,3\n", None),
        (",0,1,2\n0,1,x,5\n1,2,y,3\n", None),
        ("% bip weighted\n% 2 2 2\n1 x 5\n2 y 3\n", None),
        ("user,item,rating\n----,----,------\n1,x,5\n2,y,3\n", None),
        ('user\titem\trating\ttrack\n1\tx\t5\t"Heroes\n2\ty\t3\tMix 12"\n', None),
        ("user,asin,parent_asin,rating\n1,a,x,5\n2,b,y,3\n", None),
        ("shopper,ean13,v2\n1,x,5\n2,y,3\n", None),
        ("user_id:token\titem_id:token\trating:float\n1\tx\t5\n2\ty\t3\n", None),
        ('{"user": 1, "item": "x", "stars": 5}\n\n{"stars": 3.0, "item": "y", "user": 2}\n', None),
    ],
)
def test_roles_are_assigned_by_name_or_number(read_contents, text, columns):
    assert decode_rows(read_contents(ratings=text, columns=columns))[0] == [
        (1, "x", 5),
        (2, "y", 3),
    ]


def test_header_with_unknown_names_is_not_data(read_contents):
    for columns in ({"user": "who"}, {"user": "who", "item": "what"}):
        assert [*get_weights(read_contents(interactions="who,what\nann,x\n", columns=columns))] == [
            ("ann", "x")
        ]
    with pytest.raises(InputError, match=r"\['col1', 'col2'\] holds the user"):
        read_contents(interactions="col1,col2\n1,500\n2,501\n")


def test_column_number_applies_to_first_table_with_role(read_contents):
    data = read_contents(
        interactions="7,1\n",
        tags="user,item,tag\n1,7,a\n",
        item_tags="7,b\n",
        columns={"user": 2, "item": 1},
    )
    assert (decode_rows(data), len(data.items)) == (([(1, 7, None)], [(1, 7, "a")]), 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": "buyr"}, "no column 'buyr' for the user"),
        ({"time": "whn"}, "no column 'whn' for the time"),
        ({"user": 9}, "has 4 columns"),
        ({"user": 0}, "numbers from 1"),
        ({"user": 1, "item": "user"}, "chosen for two roles"),
        ({"usr": "buyer"}, "'usr' is not one of"),
    ],
)
def test_invalid_column_choice_raises(read_contents, columns, message):
    text = "user,buyer,item,rating\n1,7,1,5\n"
    with pytest.raises(InputError, match=message):
        read_contents(ratings=text, columns=columns)
    with pytest.raises(InputError, match=message):
        Dataset(pl.read_csv(text.encode()), columns=columns)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("interactions", "0 1 2 3 4\n1 2 3\n2 1 4 5\n", 'layout="lists"'),
        ("interactions", "0 1 2\n1 2\n2 1 4\n", 'layout="lists"'),
        ("interactions", "0 1\n1 2\n2 1 4 5\n", 'layout="lists"'),
        ("interactions", "user,items\n1,5 6 7\n2,8\n", 'layout="lists"'),
        ("interactions", "1,7,1\n1,8,0\n", "column 3 may hold weights"),
        ("interactions", "1,7,view\n1,8,buy\n", "no weight: 'buy', 'view'"),
        ("interactions", "1,7,a\n1,8,b\n", "column 3 may hold weights, event types"),
        ("interactions", "1,2014-04-07T10:51:09Z,214536502\n", "column 2 holds dates"),
        ("interactions", "user,items\nU1,N5 N6\nU2,N8\n", "is several ids"),
        ("interactions", 'user,item,note\n1,7,"a\n1,8,b"\n', "line 2: the quotes do not match"),
        ("interactions", "user,item\nann,7\n\\N,8\n", "line 3: the user is missing"),
        ("ratings", "1,10,881250949,5\n", "looks like times"),
        ("ratings", "{'user': 1, 'item': 1, 'rating': 5}\n", "as JSON, with its double quotes"),
        ("item_tags", ",title,genres\n0,Heat,Crime\n", "holds the item"),
        ("interactions", "1 3:1\n0 5:2\n", "a key and a value"),
        ("interactions", "1:\n14,3,2005-09-06\n", "in blocks"),
        ("ratings", "1,2,3,4,5,6\n2,0,0,4,1,2\n", r"The first row is \['1', '2'"),
        ("ratings", f"1,2,{UNIX_TIME},4\n", "looks like times"),
        ("ratings", "user,Alien,Brazil,Casino\n1,5,,3\n", "cannot tell which"),
        ("tags", f'u;i;{UNIX_TIME};"a,b";""\n', "looks like times, not tags"),
        ("tags", "1,7,a,b\n2,7,c,d\n", "more than user, item, tag"),
        ("item_tags", "1,Up,fun\n", "more than item, tag"),
        ("ratings", '{"user": {"id": 1}, "item": 1, "rating": 5}\n', "holds objects"),
        ("ratings", '{"user": 1, "item": 1, "rating": 5}\n{"user": 1,\n', "cannot read"),
        ("ratings", '{"user": 1, "item": 1, "rating": 5}\n{"user": 1, "item": 2}\n', "object 2"),
        ("ratings", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 5\n", "cannot read"),
    ],
)
def test_ambiguous_layout_raises(read_contents, table, text, message):
    with pytest.raises(InputError, match=message):
        read_contents(**{table: text})


def test_ambiguous_layout_is_read_with_column_numbers(read_contents):
    data = read_contents(tags=f'u;i;{UNIX_TIME};"a,b";""\n', columns={"tag": 4}, tag_separator=",")
    assert (decode_rows(data)[1], data.events.time) == (
        [("u", "i", "a"), ("u", "i", "b")],
        UNIX_TIME * SECOND,
    )


def test_third_column_of_small_numbers_is_ignored_unless_chosen(read_contents):
    text = "1 1 30\n1 2 20\n"
    with pytest.raises(InputError, match=r"ignored columns are interactions\.column 3"):
        read_contents(interactions=text).split(by="time")
    assert get_weights(read_contents(interactions=text, columns={"weight": 3})) == {
        (1, 1): 30,
        (1, 2): 20,
    }
    assert decode_rows(read_contents(interactions=text, columns={"time": 3}).split(last=1)[1])[
        0
    ] == [(1, 1, None)]
    assert read_contents(interactions=f"1\t2\t5\t{UNIX_TIME}\n").events.time == UNIX_TIME * SECOND


def test_summary_reports_roles_and_ignored_columns(read_contents):
    data = read_contents(ratings="Customer,price,sku,stars\n1,9,7,5\n1,9,8,1\n")
    assert data.summary()["ignored"] == ["ratings.price"]
    assert "positives=1," in str(data)
    assert "ratings: user='Customer', item='sku', rating='stars'; ignored: 'price'" in str(data)


def test_tuple_weight_requires_column_number():
    columns = [1, 1], [7, 7], [30, 40]
    assert get_weights(Dataset(interactions=columns)) == {(1, 7): 2}
    assert get_weights(Dataset(interactions=columns, columns={"weight": 3})) == {(1, 7): 70}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("sku,product_name,category", "sku"),
        ("business_id:token,item_name:token_seq,categories:token_seq", "business_id:token"),
        ("track_id,artist_name,genre", "track_id"),
    ],
)
def test_item_role_prefers_id_to_name(load_text, header, expected):
    data = load_text("item_tags", f"{header}\nA1,Pan,kitchen\n")
    assert (get_roles(data)[0]["item"], data.item_ids.tolist()) == (expected, ["A1"])


@pytest.mark.parametrize("names", ["artistName,trackName", "artist_id,track_id", "artist_id,song"])
def test_artist_and_track_columns_require_choice(load_text, names):
    text = f"user,{names}\nme,Band,One\nme,Band,Two\n"
    track = names.partition(",")[2]
    with pytest.raises(InputError, match=f"the tracks or the artists.*'{track}'"):
        load_text("interactions", text)
    assert load_text("interactions", text, columns={"item": track}).item_ids.tolist() == [
        "One",
        "Two",
    ]


def test_unnamed_column_with_data_is_reported(tmp_path):
    data = load_table("csv", tmp_path, "interactions", "user,item,,\n1,7,,\n1,8,x9,\n")
    assert get_roles(data)[1] == ["column 3"]


def test_one_hot_tags_error_gives_working_code(load_text):
    text = "movie_id,title,Action,Comedy\n1,One,1,0\n2,Two,0,1\n"
    with pytest.raises(InputError, match="a column for each tag") as error:
        load_text("item_tags", text)
    expression = str(error.value).partition("fastcf.Dataset: ")[2]
    data = Dataset(item_tags=eval(expression, {"frame": pl.read_csv(text.encode())}))
    assert data.item_tag_counts.toarray().tolist() == [[1, 0], [0, 1]]
    assert (data.tag_ids.tolist(), data.item_names) == (["action", "comedy"], {1: "One", 2: "Two"})


def test_baskets_error_gives_working_code(tmp_path):
    text = "tea,milk,bread\nmilk,jam\ntea,jam,rice,salt\n"
    with pytest.raises(InputError, match=r'"user": range\(len\(rows\)\), "item": rows'):
        load_table("csv", tmp_path, "interactions", text)
    rows = list(csv.reader(io.StringIO(text)))
    data = Dataset(interactions={"user": range(len(rows)), "item": rows})
    assert np.diff(data.pairs.indptr).tolist() == [3, 2, 4]


COLUMN_NAMES = ("rating", "label", "outcome", "thumbs", "x_dt", "date", "device", "note")
CELLS = (
    0,
    1,
    -1,
    5,
    2.5,
    "",
    "t",
    "f",
    "up",
    "down",
    "view",
    "dislike",
    "2024-03-20",
    UNIX_TIME,
    "a|b",
)


def try_get_roles(*arguments, **options):
    """Return the roles and the ignored columns, or None for an `InputError`."""
    try:
        return get_roles(load_table(*arguments, **options))
    except InputError:
        return None


@pytest.mark.slow
@settings(max_examples=60)
@given(
    table_format=st.sampled_from(ROLE_FORMATS),
    table=st.sampled_from(["interactions", "interactions", "ratings", "tags"]),
    has_header=st.booleans(),
    columns=st.dictionaries(
        st.sampled_from(COLUMN_NAMES),
        st.tuples(st.sampled_from(CELLS), st.sampled_from(CELLS)),
        min_size=1,
        max_size=3,
    ),
    rare_count=st.integers(1, 110),
)
def test_roles_do_not_depend_on_row_order(
    tmp_path_factory, table_format, table, has_header, columns, rare_count
):
    directory = tmp_path_factory.getbasetemp()
    cells = [[common] * 110 + [rare] * rare_count for common, rare in columns.values()]
    lines = format_events("", *cells).splitlines(keepends=True)
    header = f"user,item,{','.join(columns)}\n" if has_header else ""
    orders = lines, lines[::-1], lines[::2] + lines[1::2], lines[-1:] + lines[:-1]
    first, *others = (
        try_get_roles(table_format, directory, table, header + "".join(order), has_header)
        for order in orders
    )
    assert others == [first] * len(others)
