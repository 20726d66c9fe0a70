"""Output to pipes, devices and spreadsheets."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import fastcf

pytestmark = pytest.mark.usefixtures("data_directory")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices")


def run_in_shell(arguments, **environment):
    command_line = f"{sys.executable} -m fastcf {arguments}"
    process = subprocess.run(
        command_line, shell=True, env=os.environ | environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr


def test_printed_csv_escapes_spreadsheet_formulas(run_command_line):
    Path("formulas.csv").write_text("user,item,rating\na,=1+1,5\na,-2+3,4\na,-7,3\nb,@x,1\n")
    run_command_line("fit --ratings formulas.csv --model itemmean")
    output = run_command_line("recommend model.npz --user a --include-seen")
    assert pl.read_csv(output.encode())["item"].to_list() == ["'=1+1", "'-2+3", "-7", "'@x"]


@pytest.mark.slow
def test_report_tolerates_a_name_outside_the_pipe_encoding():
    run_in_shell("fit . --model biases --out модель.npz", PYTHONIOENCODING="cp1252")
    assert isinstance(fastcf.load("модель.npz"), fastcf.Biases)


@pytest.mark.slow
@requires_linux
def test_out_option_appends_to_redirected_stdout(run_command_line):
    run_command_line("fit . --model biases")
    Path("log").write_text("earlier\n")
    run_in_shell("recommend model.npz --user 1 --out /dev/stdout >> log")
    assert Path("log").read_text() == "earlier\n" + run_command_line("recommend model.npz --user 1")


@requires_linux
@pytest.mark.parametrize("file_name", ["out.csv", "out.json", "out.parquet"])
def test_out_option_reports_a_full_disk(run_command_line, file_name):
    run_command_line("fit . --model biases")
    Path(file_name).symlink_to("/dev/full")
    for n in (1, 40):
        error = run_command_line(f"recommend model.npz -n {n} --out {file_name}", exit_code=1)
        assert "No space" in error
