"""Weights, labels and event types."""

import io
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from tests.helpers.tables import (
    CSV_FORMATS,
    format_events,
    get_roles,
    get_weights,
    load_table,
)


@pytest.mark.parametrize("name", ["count", "Plays", "QUANTITY", "weight", "play_count", "clicked"])
def test_weight_is_found_by_default_name(read_contents, name):
    data = read_contents(interactions=f"user,item,{name}\n1,7,2\n1,7,3\n1,8,0\n2,8,-1\n")
    assert get_weights(data) == {(1, 7): 5, (1, 8): 0, (2, 8): -1}
    assert data.summary()["positives"] == 1
    assert data.summary()["columns"]["interactions.weight"] == name


def test_dislikes_are_seen_and_not_positive(read_contents):
    matrix = sparse.csr_array(np.array([[1, -1, 0], [0, 1, 1]]))
    texts = [
        f"user,item,{name}\n0,0,{positive}\n0,1,{negative}\n1,1,{positive}\n1,2,{positive}\n"
        for name, positive, negative in (
            ("label", 1, 0),
            ("liked", "TRUE", "false"),
            ("rating", 1, -1),
        )
    ]
    for data in (
        Dataset(interactions=matrix),
        *(read_contents(interactions=text) for text in texts),
    ):
        assert data.positives().toarray().tolist() == [[1, 0, 0], [0, 1, 1]]
        assert fastcf.Popular().fit(data).recommend(0).item.tolist() == [2]


def test_label_column_with_unknown_name_requires_choice(read_contents):
    text = "user,item,outcome\n1,7,1\n1,8,0\n"
    with pytest.raises(InputError, match="'outcome' may tell likes from dislikes"):
        read_contents(interactions=text)
    assert read_contents(interactions=text, columns={"weight": None}).positives().nnz == 2
    assert read_contents(interactions=text, columns={"weight": "outcome"}).positives().nnz == 1


@pytest.mark.parametrize(
    "header", ["renewed,page", "news_clicked,page", "sale,page", "wholesale,page", "member"]
)
def test_label_column_with_partial_context_name_requires_choice(read_contents, header):
    page = ",x7" * header.count(",")
    with pytest.raises(InputError, match="may tell likes from dislikes"):
        read_contents(interactions=f"user,item,{header}\n1,7,1{page}\n1,8,0{page}\n")


def test_label_column_among_others_requires_choice_unless_context(read_contents):
    rows = "1,7,uk,1\n1,8,fr,0\n2,7,uk,0\n"
    with pytest.raises(InputError, match="'outcome' may tell likes"):
        read_contents(interactions="user,item,country,outcome\n" + rows)
    assert len(read_contents(interactions="user,item,country,is_mobile\n" + rows).events) == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["event", "Event Type", "action", "label", "what_happened"])
def test_event_types_require_weights(read_contents, name):
    text = f"user,item,{name}\n1,7,view\n1,7,Buy\n1,8,dislike\n2,8,view\n"
    weights = {"view": 1, "buy": 5, "dislike": -1}
    frame = pd.read_csv(io.StringIO(text))
    for load_data in (
        partial(read_contents, interactions=text),
        partial(Dataset, interactions=frame),
    ):
        with pytest.raises(InputError, match=r"no weight: 'buy', 'dislike', 'view'.*event_weights"):
            load_data()
        with pytest.raises(InputError, match=r"no weight: 'dislike'\."):
            load_data(event_weights={"view": 1, "buy": 5})
        assert get_weights(load_data(event_weights=weights)) == {(1, 7): 6, (1, 8): -1, (2, 8): 1}


def test_event_weight_multiplies_quantity(read_contents):
    text = "user,item,behavior_type,quantity\n1,7,1,\n1,7,4,3\n"
    options = {"event_weights": {1: 1, 4: 5}}
    frames = pd.read_csv(io.StringIO(text)), pl.read_csv(text.encode())
    for data in (
        read_contents(interactions=text, **options),
        *(Dataset(interactions=frame, **options) for frame in frames),
    ):
        assert get_weights(data) == {(1, 7): 16}
    with pytest.raises(InputError, match="needs interactions with a column of event types"):
        read_contents(interactions="user,item\n1,7\n", **options)


def test_negative_labels_after_sample_are_dislikes(load_text):
    data = load_text("interactions", format_events("user,item,rating", [1] * 101 + [0] * 4))
    assert data.positives().nnz == 101


def test_ratings_that_start_as_labels_are_ignored_and_reported(load_text):
    data = load_text("interactions", format_events("user,item,rating", [0, 1] * 60 + [5]))
    assert (data.positives().nnz, get_roles(data)[1]) == (121, ["rating"])
    assert "ignored: 'rating'" in str(data)


@pytest.mark.parametrize(("name", "message"), [("rating", "unsure"), ("vote", "may tell likes")])
def test_label_column_with_invalid_cell_raises(load_text, name, message):
    with pytest.raises(InputError, match=message):
        load_text("interactions", format_events(f"user,item,{name}", [0, 1, -1] * 50 + ["unsure"]))


def test_label_column_without_header_requires_choice(load_text):
    with pytest.raises(InputError, match="column 3 may hold weights"):
        load_text("interactions", format_events("", [1] * 150 + [0]), has_header=False)


@pytest.mark.slow
@pytest.mark.parametrize(("positive", "negative"), ["tf", "YN", ("yes", "no")])
def test_boolean_column_error_gives_working_option(load_text, positive, negative):
    cells = [positive] * 150 + [negative]
    text = format_events("user,item,thumbs_up", cells)
    with pytest.raises(InputError, match=r"columns=\{'weight': 'thumbs_up'\}"):
        load_text("interactions", text)
    assert load_text("interactions", text, columns={"weight": "thumbs_up"}).positives().nnz == 150
    assert load_text("interactions", format_events("user,item,liked", cells)).positives().nnz == 150


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "positive", "negative"),
    [
        ("user,item,gefaellt", "ja", "nein"),
        ("user,item,swipe,page", "right", "left"),
        ("user,item,vote,page", 2, 1),
        ("user,item,x,page", "good", "bad"),
        ("user,item,rating,page", "top", "flop"),
    ],
)
def test_binary_feedback_error_gives_working_option(load_text, header, positive, negative):
    name = header.split(",")[2]
    columns = [[positive] * 150 + [negative], range(151)][: header.count(",") - 1]
    text = format_events(header, *columns)
    with pytest.raises(InputError, match=f"'{name}' may tell likes from dislikes"):
        load_text("interactions", text)
    answer = {"columns": {"event": name}, "event_weights": {positive: 1, negative: -1}}
    assert load_text("interactions", text, **answer).positives().nnz == 150
    assert load_text("interactions", text, columns={"weight": None}).positives().nnz == 151


def test_label_column_with_count_column_requires_choice(load_text):
    text = format_events("user,item,plays,thumbs_up", [3, 9], "tf")
    with pytest.raises(InputError, match=r"'weight': 'thumbs_up'.*'weight': 'plays'"):
        load_text("interactions", text)
    assert load_text("interactions", text, columns={"weight": "plays"}).weights.data.tolist() == [
        3,
        9,
    ]


def test_binary_context_column_is_ignored(load_text):
    data = load_text("interactions", format_events("user,item,device", ["phone", "tablet"] * 3))
    assert get_roles(data)[1] == ["device"]


@pytest.mark.parametrize("first_type", ["", "shown"])
def test_event_types_after_sample_require_weights(load_text, first_type):
    text = format_events("user,item,what,page", [first_type] * 150 + ["dislike"], range(151))
    with pytest.raises(InputError, match=r"no weight: .*'dislike'"):
        load_text("interactions", text)


@pytest.mark.parametrize("table_format", CSV_FORMATS)
def test_label_column_is_found_despite_repeated_header_and_multiline_cell(tmp_path, table_format):
    joined = "user,item,rating\n1,7,1\nuser,item,rating\n1,8,0\n"
    multiline = 'user,item,rating,note\n1,7,1,"a\nb,c,d,e,f"\n1,8,0,x\n'
    for text in (joined, multiline):
        assert load_table(table_format, tmp_path, "interactions", text).positives().nnz == 1
