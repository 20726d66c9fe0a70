"""JSON Lines and JSON arrays."""

import json
import re
import time
import tracemalloc
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcf
from fastcf import InputError
from fastcf.io.formats import json_blocks, json_file, sources
from fastcf.io.formats.json_values import convert_objects
from tests.helpers.samples import decode_rows
from tests.helpers.tables import (
    UNIX_TIME,
    get_item_tags,
    get_ratings,
    get_weights,
)

pytestmark = pytest.mark.kernels


def format_lines(objects):
    return "".join(json.dumps(json_object) + "\n" for json_object in objects)


def format_array(objects):
    return json.dumps(objects, indent=1)


@pytest.fixture(params=[0, 1 << 62], ids=["polars", "json"])
def json_parser(request, monkeypatch):
    monkeypatch.setattr(json_blocks, "MIN_SCAN_BYTES", request.param)
    monkeypatch.setattr(json_blocks, "SAMPLE_BYTES", 1000)


@pytest.fixture(params=[format_lines, format_array])
def write_json(request, tmp_path, json_parser):
    def write_objects(objects):
        path = tmp_path / "table.json"
        path.write_text(request.param(objects))
        return path

    return write_objects


@pytest.mark.slow
def test_read_json_finds_event_key_after_first_megabyte(write_json, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1 << 20)
    likes = [{"user_id": index, "item_id": index % 50} for index in range(36_000)]
    path = write_json([*likes, {"user_id": 0, "item_id": 99, "event": "dislike", "note": "x"}])
    assert path.stat().st_size > 1 << 20
    with pytest.raises(InputError, match="dislike"):
        fastcf.read(interactions=path)
    data = fastcf.read(interactions=path, event_weights={"": 1, "dislike": -1})
    assert data.summary()["positives"] == len(likes)
    assert data.summary()["ignored"] == ["interactions.note"]


@pytest.mark.slow
@pytest.mark.parametrize("late_value", [None, "x", 1.5, [1], {"a": 1}, [{"a": [1]}]])
@pytest.mark.parametrize("extra", [{}, {"context": {"page": ["a"]}}, {"note": None}])
def test_read_json_lists_late_key_as_ignored(write_json, extra, late_value):
    objects = [{"user": index, "item": 1, "rating": 4, **extra} for index in range(300)]
    objects[250]["läte"] = late_value
    ignored = fastcf.read(ratings=write_json(objects)).summary()["ignored"]
    assert ignored == [f"ratings.{key}" for key in (*extra, "läte")]


def test_read_json_aligns_sparse_key_with_rows(write_json, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 500)
    objects = [{"user": index, "item": 1} for index in range(200)]
    for index in (150, 199):
        objects[index]["timestamp"] = UNIX_TIME + index
    events = fastcf.read(interactions=write_json(objects)).events
    assert np.flatnonzero(events.time > 0).tolist() == [150, 199]
    assert events.time[199] == (UNIX_TIME + 199) * 10**9


@pytest.mark.parametrize("is_nested", [True, False])
@pytest.mark.slow
def test_read_json_with_varying_keys_is_linear(write_json, is_nested):
    def measure_read(object_count):
        extras = ({f"key{index}": "x"} for index in range(object_count))
        path = write_json(
            [
                {"user": index, "item": index % 7, **({"context": extra} if is_nested else extra)}
                for index, extra in enumerate(extras)
            ]
        )
        tracemalloc.start()
        start = time.process_time()
        data = fastcf.read(interactions=path)
        seconds = time.process_time() - start
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(data.user_ids) == object_count
        assert len(data.summary()["ignored"]) == (1 if is_nested else object_count)
        return seconds, peak_bytes

    measure_read(10)
    small_seconds, small_bytes = measure_read(60)
    large_seconds, large_bytes = measure_read(600)
    assert large_seconds < 30 * small_seconds + 0.5
    assert large_bytes < 30 * small_bytes


@pytest.mark.parametrize("object_count", [400, 999])
def test_parse_block_stores_only_present_values(json_parser, object_count):
    objects = [
        {"user": index, f"a{index}": 1, "nested": {f"b{index}": 1}} for index in range(object_count)
    ]
    chunk = json_blocks.parse_block(format_lines(objects).encode())
    assert sum(len(column.values) for column in chunk.columns.values()) == 2 * len(objects)
    assert chunk.object_depths == {"nested": 0}


@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\n\n"])
def test_read_json_accepts_line_ends(tmp_path, json_parser, line_end):
    objects = [{"user": 1, "item": 7, "rating": 5}, {"user": 2, "item": 7, "rating": 3}]
    path = tmp_path / "ratings.jsonl"
    path.write_bytes(format_lines(objects).replace("\n", line_end).encode())
    assert get_ratings(fastcf.read(ratings=path)) == {(1, 7): 5, (2, 7): 3}


def test_read_json_treats_nan_as_missing(write_json):
    first = {"user": "a", "item": 7, "rating": 5, "note": float("nan"), "price": float("inf")}
    second = {"user": "b", "item": 7, "rating": 3, "note": "x", "price": 1}
    assert get_ratings(fastcf.read(ratings=write_json([first, second]))) == {
        ("a", 7): 5,
        ("b", 7): 3,
    }
    with pytest.raises(InputError, match="object 2: the user is missing"):
        fastcf.read(ratings=write_json([first, second | {"user": float("nan")}]))
    with pytest.raises(InputError, match="object 2: the rating"):
        fastcf.read(ratings=write_json([first, second | {"rating": float("nan")}]))


@pytest.mark.parametrize("scalar_count", [0, 200])
def test_read_json_keeps_listed_tags_verbatim(write_json, scalar_count):
    tags = [r"c:\new", '12" vinyl', "it's", "shoes, bags", "a},{b"]
    scalars = [{"item": 1, "tags": "plain"}] * scalar_count
    data = fastcf.read(item_tags=write_json([*scalars, {"item": 2, "tags": tags}]))
    assert set(get_item_tags(data)) == {(2, tag) for tag in tags} | {(1, "plain") for _ in scalars}


def test_read_json_finds_list_in_text_column_after_sample(write_json):
    objects = [{"item": 1, "tags": "plain"}] * 200 + [{"item": 2, "tags": [r"c:\new"]}]
    data = fastcf.read(item_tags=write_json(objects))
    assert set(get_item_tags(data)) == {(1, "plain"), (2, r"c:\new")}


def test_read_json_flattens_nested_tag_lists(write_json):
    path = write_json([{"item": 1, "categories": [["a", "b"], ["c"]]}])
    assert set(get_item_tags(fastcf.read(item_tags=path))) == {(1, "a"), (1, "b"), (1, "c")}


def test_read_json_keeps_integer_ids_beyond_int64(write_json):
    users = [5, 2**64 - 1, 10**30]
    data = fastcf.read(interactions=write_json([{"user": user, "item": 1} for user in users]))
    assert set(data.user_ids) == set(map(str, users))


def test_read_json_error_for_nested_items_gives_working_code(tmp_path):
    path = tmp_path / "nested-items.jsonl"
    pairs = [("u0", "A0"), ("u1", "A1"), ("u0", "A2")]
    objects = [
        {"user_id": user, "items": [{"item_id": item, "item_name": "Thing"}]}
        for user, item in pairs
    ]
    path.write_text(format_lines(objects))
    with pytest.raises(InputError, match="'items' holds objects") as error:
        fastcf.read(interactions=path)
    code = re.search(r"pass (\S+) to fastcf.Dataset", str(error.value))[1]
    data = fastcf.Dataset(interactions=eval(code, {"polars": pl}))
    assert set(get_weights(data)) == set(pairs)


@pytest.mark.parametrize("invalid_line", ['{"user": 1, "item"', "[1, 2]", "7"])
def test_read_json_error_names_invalid_line(tmp_path, json_parser, monkeypatch, invalid_line):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 100)
    path = tmp_path / "events.jsonl"
    path.write_text(format_lines([{"user": 1, "item": 1}] * 40) + "\n" + invalid_line)
    with pytest.raises(InputError, match=r"events\.jsonl, line 42 as JSON"):
        fastcf.read(interactions=path)


SCALARS = st.sampled_from([None, True, 0, -7, 2**62, 1.5, "", "7", 'a":', "[", "\\", "é", "},{"])
VALUES = st.recursive(
    SCALARS,
    lambda values: st.lists(values, max_size=2) | st.dictionaries(st.just("a"), values),
    max_leaves=3,
)
OBJECTS = st.dictionaries(st.sampled_from(["a", "b", "é", "^.*$", '"']), SCALARS | VALUES)


@pytest.mark.slow
@given(
    objects=st.lists(OBJECTS, max_size=4), is_array=st.booleans(), sample_bytes=st.integers(0, 60)
)
def test_read_json_agrees_with_standard_library(objects, is_array, sample_bytes):
    text = (format_array if is_array else format_lines)(objects)
    with mock.patch.multiple(json_blocks, MIN_SCAN_BYTES=0, SAMPLE_BYTES=sample_bytes):
        json_table = json_file.read_json(text.encode(), "text")
    expected = convert_objects(objects)
    assert (json_table.names, json_table.row_count) == (expected.keys, len(objects))
    for index, key in enumerate(json_table.names):
        assert (json_table.get_object_depth(index) is None) == (key in expected.columns)
        if key in expected.columns:
            values, rows = expected.columns[key]
            column = json_table.read_columns({"role": index})["role"]
            assert column.gather(list(rows)).to_list() == values.to_list()
            assert column.count() == values.count()


def test_read_json_accepts_key_whose_type_changes(read_contents):
    lines = (
        '{"user": 1, "item": 1, "rating": 4}\n' * 40_000 + '{"user": "x", "item": 1, "rating": 4.5}'
    )
    assert decode_rows(read_contents(ratings=lines))[0] == [("1", 1, 4), ("x", 1, 4.5)]
    with pytest.raises(InputError, match=r"not an exact integer|thousands"):
        read_contents(ratings=lines.replace('"x"', "1.125"))
    baskets = read_contents(interactions='{"user": 1, "items": [7, 8]}\n{"user": 2, "items": []}\n')
    assert [*get_weights(baskets)] == [(1, 7), (1, 8)]
