"""Files are closed when `read` returns or raises, since Windows locks a file that is open."""

import shutil
import sys
from pathlib import Path

import polars as pl
import psutil
import pytest

import fastcf
from fastcf import InputError
from fastcf.io.formats import delimited

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="psutil lists no maps on macOS")
WRITERS = {
    "ratings.csv": pl.DataFrame.write_csv,
    "ratings.jsonl": pl.DataFrame.write_ndjson,
    "ratings.json": pl.DataFrame.write_json,
    "ratings.xlsx": pl.DataFrame.write_excel,
    "ratings.parquet": lambda frame, path: frame.write_parquet(path, compression="uncompressed"),
}


def list_open_files(directory):
    process = psutil.Process()
    paths = [Path(entry.path) for entry in (*process.open_files(), *process.memory_maps())]
    return [path for path in paths if path.is_relative_to(directory)]


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("container", ["file", "zip", "list"])
def test_read_closes_files(tmp_path, monkeypatch, name, container):
    monkeypatch.setattr(delimited, "MIN_TYPED_BYTES", 0)

    def write_ratings(directory, items):
        directory.mkdir()
        path = directory / name
        WRITERS[name](pl.DataFrame({"user": [1, 2], "item": items, "rating": [5.0, 3.0]}), path)
        arguments = {"file": path, "list": [path, path]}
        return arguments.get(container) or shutil.make_archive(directory, "zip", directory)

    data = fastcf.read(ratings=write_ratings(tmp_path / "valid", [7, 8]))
    with pytest.raises(InputError, match="the item is missing") as error:
        fastcf.read(ratings=write_ratings(tmp_path / "invalid", [7, None]))
    assert list_open_files(tmp_path) == []
    assert error.value.__traceback__ is not None
    assert data.item_ids.tolist() == [7, 8]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_read_closes_known_data_set_on_error(tmp_path, is_zipped):
    directory = tmp_path / "movielens"
    directory.mkdir()
    (directory / "ratings.csv").write_text("userId,movieId,rating\n1,7,good\n")
    with pytest.raises(InputError, match="line 2") as error:
        fastcf.read(shutil.make_archive(directory, "zip", directory) if is_zipped else directory)
    assert list_open_files(tmp_path) == []
    assert error.value.__traceback__ is not None
