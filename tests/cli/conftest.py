import shlex

import polars as pl
import pytest

from tests.helpers import samples
from tests.helpers.cli import run_command


@pytest.fixture
def run_command_line(tmp_path, monkeypatch):
    """Return a function that runs a command line in `tmp_path`, and returns stdout or the error."""
    monkeypatch.chdir(tmp_path)

    def run_arguments(command_line, exit_code=0):
        return run_command(*shlex.split(command_line), exit_code=exit_code)

    return run_arguments


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """The working directory, which holds the sample data as ratings.csv and tags.csv."""
    monkeypatch.chdir(tmp_path)
    for table_name, columns in samples.generate_tables().items():
        column_names = ["user", "item", table_name.removesuffix("s")]
        pl.DataFrame(columns, column_names, orient="col").write_csv(f"{table_name}.csv")
    return tmp_path
