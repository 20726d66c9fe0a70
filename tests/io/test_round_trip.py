"""What `write_table` writes, `read` reads back unchanged."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fastcf
from fastcf.data.tag_names import normalize_tag

SUFFIXES = [".csv", ".tsv", ".json", ".jsonl", ".parquet", ".csv.gz", ".tsv.gz", ".ndjson.gz"]
TOKENS = [*"'\"@+-=,;|\\#[]{}:. \ta7\u00e9\u6620\x1b", "007", "1+1", "Til", "::"]
# Readers of text formats strip surrounding whitespace from a cell.
TEXTS = st.lists(st.sampled_from(TOKENS), min_size=1, max_size=4).map("".join).map(str.strip)
TEXTS = TEXTS.filter(bool)
ROWS = st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=3, max_size=12)
FORMULA_ROWS = [("@a", "+4412", "=1+1"), ("'@a", "-x", "'=1+1"), ("'Til Tuesday", "-7", "@a")]
# One ordinary row makes each column text, and not a column of formatted numbers or printed lists.
ORDINARY_ROW = ("ann", "film", "noir")


def write_rows(directory, suffix, column_names, rows):
    path = directory / f"table{suffix}"
    fastcf.write_table(
        dict(zip(column_names, map(list, zip(*rows, strict=True)), strict=True)), path
    )
    return path


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=6)
@given(rows=ROWS)
@example(rows=FORMULA_ROWS)
def test_read_returns_the_written_ids_and_tags(tmp_path_factory, suffix, rows):
    rows = [*rows, ORDINARY_ROW]
    path = write_rows(tmp_path_factory.getbasetemp(), suffix, ("user", "item", "tag"), rows)
    data = fastcf.read(tags=path, tag_separator="")
    taggings = data.taggings
    columns = data.user_ids[taggings.user], data.item_ids[taggings.item], data.tag_ids[taggings.tag]
    expected = {(user, item, normalize_tag(tag)) for user, item, tag in rows}
    assert set(zip(*columns, strict=True)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=4)
@given(names=st.dictionaries(TEXTS, TEXTS, min_size=3, max_size=12))
@example(names={"@a": "=1+1", "+4412": "'Til Tuesday", "'@a": "'-x"})
def test_read_returns_the_written_item_names(tmp_path_factory, suffix, names):
    names = names | {"film": "A Film"}
    rows = [(item, name, "noir") for item, name in names.items()]
    path = write_rows(tmp_path_factory.getbasetemp(), suffix, ("item", "title", "tag"), rows)
    events = write_rows(path.parent, ".events.parquet", ("user", "item"), [ORDINARY_ROW[:2]])
    assert fastcf.read(interactions=events, item_tags=path).item_names == names


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_read_unescapes_formulas_in_a_large_file(tmp_path, suffix):
    rows = [(f"@user{index % 997}", f"+44{index % 991}") for index in range(80_000)]
    data = fastcf.read(interactions=write_rows(tmp_path, suffix, ("user", "item"), rows))
    assert set(data.user_ids) == {user for user, _ in rows}
    assert set(data.item_ids) == {item for _, item in rows}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_read_returns_the_written_tag_lists(tmp_path, suffix):
    rows = [("ann", "x", ["@a", "=b"]), ("ann", "y", ["=b", "'@a"]), ("bob", "x", ["+1", "@a"])]
    data = fastcf.read(tags=write_rows(tmp_path, suffix, ("user", "item", "tags"), rows))
    assert set(data.tag_ids) == {"@a", "=b", "'@a", "+1"}
