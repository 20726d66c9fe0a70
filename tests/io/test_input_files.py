"""The expansion of directories and globs."""

import pytest

from fastcf import InputError
from fastcf.io.input_files import expand_paths
from tests.helpers.tables import (
    write_texts,
)


def test_expand_paths_takes_existing_brackets_literally(tmp_path):
    write_texts(tmp_path, {"a[1].csv": "", "a1.csv": "", "[old]/b.csv": ""})
    assert expand_paths(tmp_path / "a[1].csv") == [tmp_path / "a[1].csv"]
    assert expand_paths(tmp_path / "a[0-9].csv") == [tmp_path / "a1.csv"]
    assert expand_paths(tmp_path / "[old]" / "*.csv") == [tmp_path / "[old]" / "b.csv"]


def test_expand_paths_sorts_part_numbers_numerically(tmp_path):
    names = ["part.1.csv", "part.2.csv", "part.10.csv"]
    write_texts(tmp_path, dict.fromkeys(names, ""))
    assert [path.name for path in expand_paths(tmp_path)] == names


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("*.parquet", "there is no file at"),
        ("empty", "there is no file at"),
        ("absent.csv", "there is no file or directory"),
        ("delta", "transaction log _delta_log"),
    ],
)
def test_expand_paths_rejects_path_without_usable_files(tmp_path, name, message):
    write_texts(tmp_path, {"empty/_SUCCESS": "", "delta/_delta_log/0.json": "", "delta/a.csv": ""})
    with pytest.raises(InputError, match=message):
        expand_paths(tmp_path / name)
