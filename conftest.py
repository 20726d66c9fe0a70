"""The setup that the tests and the benchmarks share."""

import os

# Every documented result is for two threads. Numba and Polars read these variables on import.
os.environ.setdefault("NUMBA_NUM_THREADS", "2")
os.environ.setdefault("POLARS_MAX_THREADS", "2")

import pytest

from benchmarks.datasets import DATA_DIRECTORY

pytest_plugins = ["pytester"]


@pytest.fixture(scope="session")
def real_data():
    """The directory of real data sets. They may not be redistributed, so it can be absent."""
    if not DATA_DIRECTORY.is_dir():
        pytest.skip(f"{DATA_DIRECTORY} does not exist; set FASTCF_DATA to the real data sets")
    return DATA_DIRECTORY
