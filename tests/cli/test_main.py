"""The top-level command: its version and its error reporting."""

from importlib import metadata

import pytest

import fastcf
from tests.helpers.cli import run_command


def test_version_option_prints_the_package_version():
    assert run_command("--version").split()[-1] == fastcf.__version__ == metadata.version("fastcf")


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("evaluate absent", "no file or"),
        ("evaluate . --train 2", "train must be"),
        ("fit . --rank 513", "from 1 to 512"),
        ("fit . --set color=red", "'color'"),
        ("fit . --out absent/model.npz", "cannot write"),
        ("recommend ratings.csv", "not a fastcf model"),
    ],
)
def test_invalid_input_is_reported_without_a_traceback(run_command_line, command_line, message):
    assert message in run_command_line(command_line, exit_code=1)
