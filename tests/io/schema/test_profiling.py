"""Summaries of columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastcf import Dataset
from fastcf.io.schema.profiling import TRUNCATION_MARKER, ColumnProfiler, summarize_column
from tests.helpers.tables import (
    get_roles,
)


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pl.Series])
def test_summarize_column_covers_whole_column(convert):
    assert summarize_column(convert([1] * 500 + [0])) == ["0", "1"]
    assert summarize_column(convert([*range(3000), -7])) == [TRUNCATION_MARKER, "-7", "2999"]
    numerals = [*map(str, range(3000)), "12x"]
    assert summarize_column(convert(numerals)) == [TRUNCATION_MARKER, "0", "12x", "2999"]


@pytest.mark.parametrize(
    "cell", [None, ["a"], b"\xff", {"a": 1}, datetime.time(1), datetime.timedelta(1)]
)
@pytest.mark.parametrize("convert", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_profiler_accepts_unused_column_of_any_type(convert, cell):
    data = Dataset(interactions=convert({"user": [1, 2], "item": [7, 8], "other": [cell, None]}))
    assert get_roles(data)[1] == ["other"]


def test_profiler_reads_only_sample_that_has_counterexample():
    row_limits = []

    def read_column(index, row_limit):
        row_limits.append(row_limit)
        return [1, 0, 5]

    assert not ColumnProfiler(read_column).has_only_matches(0, {"0", "1"}.__contains__)
    assert row_limits == [100]
