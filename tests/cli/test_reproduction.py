import re

import polars as pl
import pytest

import fastcf
from fastcf.cli.reproduction import REPORT_FILE_NAMES
from tests.helpers.cli import run_command


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paper", "dataset_name", "file_names"),
    [
        ("tagrec", "ml-latest-small", ["figure2.csv", "figure2.png", "tables.png"]),
        ("cfui", "hetrec-lastfm", ["anova.csv", "figure3.png", "table1.csv"]),
    ],
)
def test_reproduce_writes_a_self_contained_report_and_resumes(
    real_data, tmp_path, monkeypatch, paper, dataset_name, file_names
):
    arguments = "reproduce", paper, real_data / dataset_name, "--out", tmp_path, "--quick"
    run_command(*arguments)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "data:image/png;base64," in page
    assert "http" not in re.sub(r"base64,[^\"]*", "", page)
    assert all((tmp_path / name).stat().st_size for name in file_names)
    written_names = {path.name for path in tmp_path.iterdir()} - {"report.html", "checkpoints"}
    assert written_names <= set(REPORT_FILE_NAMES)
    expected_columns = ["model", "train", "tags", "repeat", "metric", "value"]
    assert pl.read_csv(tmp_path / "results.csv").columns == expected_columns

    monkeypatch.delattr(fastcf.Model, "fit")
    run_command(*arguments)
    assert (tmp_path / "report.html").read_text("utf-8") == page
