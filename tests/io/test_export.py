"""`write_table`: the tables that it accepts and the formats that it writes."""

import gzip
import io
import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import fastcf
from fastcf import InputError
from fastcf.io.formats.formulas import escape_formulas, unescape_formulas

COLUMNS = {"user": [1, 2], "item": ["a,b", "c\td"], "score": [0.5, 1.5]}
TEXT_READERS = {
    ".csv": pl.read_csv,
    ".txt": pl.read_csv,
    ".tsv": lambda file: pl.read_csv(file, separator="\t"),
    ".json": lambda file: pl.DataFrame(json.load(file)),
    ".jsonl": lambda file: pl.DataFrame(list(map(json.loads, file))),
    ".ndjson": lambda file: pl.DataFrame(list(map(json.loads, file))),
}
SUFFIXES = [".parquet", *TEXT_READERS, *(f"{suffix}.gz" for suffix in TEXT_READERS)]


def read_frame(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path)
    if path.suffix == ".gz":
        return TEXT_READERS[path.suffixes[0]](io.BytesIO(gzip.decompress(path.read_bytes())))
    return TEXT_READERS[path.suffix](io.BytesIO(path.read_bytes()))


@pytest.fixture
def model():
    return fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2, 3], [7, 7, 9, 8])))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_table_writes_the_format_of_the_suffix(tmp_path, suffix):
    empty_batch = {name: [] for name in COLUMNS}
    reordered_batch = dict(reversed(COLUMNS.items()))
    fastcf.write_table([empty_batch, COLUMNS, reordered_batch], tmp_path / f"table{suffix}")
    expected = {name: values * 2 for name, values in COLUMNS.items()}
    assert read_frame(tmp_path / f"table{suffix}").to_dict(as_series=False) == expected


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_table_writes_a_valid_file_for_an_empty_result(tmp_path, model, suffix):
    fastcf.write_table(model.recommend(1, candidates=[7]), tmp_path / f"table{suffix}")
    frame = read_frame(tmp_path / f"table{suffix}")
    assert frame.height == 0
    assert frame.columns == ([] if "json" in suffix else ["user", "item", "score", "position"])


@pytest.mark.parametrize("suffix", [".parquet", ".json", ".jsonl.gz"])
def test_write_table_writes_a_valid_file_for_no_parts(tmp_path, suffix):
    fastcf.write_table([], tmp_path / f"table{suffix}")
    assert read_frame(tmp_path / f"table{suffix}").shape == (0, 0)


@pytest.mark.parametrize(
    "suffix", [".xlsx", ".XLSX", ".csv.zip", ".csv.bz2", ".parquet.gz", ".feather", ".npz", ".html"]
)
def test_write_table_rejects_an_unsupported_format_before_it_computes_a_part(tmp_path, suffix):
    batches = iter([COLUMNS])
    with pytest.raises(InputError, match="the suffix must be"):
        fastcf.write_table(batches, tmp_path / f"table{suffix}")
    assert list(batches) == [COLUMNS]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "build_batches",
    [
        lambda model: model.recommend_in_parts(),
        lambda model: model.recommend(),
        lambda model: model.recommend().to_dict(),
        lambda model: model.recommend().to_pandas(),
        lambda model: model.recommend().to_pandas().set_index("user"),
        lambda model: model.recommend().to_polars(),
        lambda model: model.recommend().to_polars().lazy(),
        lambda model: pa.table(model.recommend().to_dict()),
        lambda model: [model.recommend(1), model.recommend([2, 3]).to_pandas()],
    ],
)
def test_write_table_accepts_results_and_frames(tmp_path, model, build_batches):
    fastcf.write_table(build_batches(model), tmp_path / "table.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "table.parquet"), model.recommend().to_polars())


def test_write_table_writes_the_rows_of_an_evaluation(tmp_path, model):
    evaluation = fastcf.evaluate(model, fastcf.Dataset(interactions=([1, 3], [9, 9])), "mrr")
    fastcf.write_table(evaluation, tmp_path / "table.json")
    assert json.loads((tmp_path / "table.json").read_text()) == evaluation.to_records()


def test_write_table_converts_pandas_dtypes(tmp_path):
    columns = {
        "nullable": pd.array([2**60 + 1, None], "Int64"),
        "category": pd.Categorical(["=a", None]),
        "object": pd.Series([3, 4], dtype=object),
        "tags": [["x", "y"], None],
        "@date": pd.to_datetime(["2024-03-01", None]),
    }
    fastcf.write_table(pd.DataFrame(columns), tmp_path / "table.csv")
    header, first_row, second_row = (tmp_path / "table.csv").read_text().splitlines()
    assert header == "nullable,category,object,tags,'@date"
    assert first_row.startswith(f"{2**60 + 1},'=a,3,x|y,2024-03-01T00:00:00")
    assert second_row == ",,4,,"


def test_write_table_escapes_formulas_in_categorical_columns(tmp_path):
    frame = pl.DataFrame({"tag": pl.Series(["=1+1"], dtype=pl.Categorical)})
    fastcf.write_table(frame, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "tag\n'=1+1\n"


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ("text", "got str"),
        (None, "got NoneType"),
        ([1, 2], "got int"),
        ([{"user": 1}], "the scalar 1"),
        ({"user": [1], "item": [1, 2]}, "equal lengths"),
        ([{"user": [1]}, {"item": [1]}], r"parts\[1\] must have the columns"),
        ({"record": [{"id": 1}]}, "cannot hold the column 'record'"),
    ],
)
def test_write_table_rejects_invalid_parts_and_keeps_the_file(tmp_path, batches, message):
    (tmp_path / "table.csv").write_text("previous")
    with pytest.raises(InputError, match=message):
        fastcf.write_table(batches, tmp_path / "table.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@a", "'@a"),
        ("+4412", "'+4412"),
        ("'@a", "''@a"),
        ("-x", "'-x"),
        (" =1+1", "' =1+1"),
        ("-1\n+2", "'-1\n+2"),
        ("-7.5", "-7.5"),
        ("'Til Tuesday", "'Til Tuesday"),
    ],
)
def test_formula_escape_is_invertible(text, expected):
    escaped = escape_formulas(pl.Series([text]))
    assert escaped.item() == expected
    assert unescape_formulas(escaped).item() == text
    assert unescape_formulas(escaped.cast(pl.Categorical)).item() == text
