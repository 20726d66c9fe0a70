"""Polars in a forked child process."""

import sys

import pytest

from tests.helpers.processes import run_script

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses fork")]

FORK_SCRIPT = """
import multiprocessing, os
import polars
import fastcf

os.chdir(os.environ["DATA_DIRECTORY"])

def evaluate_expression(expression):
    try:
        return eval(expression) and "ok"
    except fastcf.InputError as error:
        return str(error)

def evaluate_in_child(*expressions):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.map_async(evaluate_expression, expressions).get(100)

polars_expressions = [
    "fastcf.read(ratings='ratings.csv')",
    "fastcf.Dataset(interactions=([1], [2], ['2020-01-02']))",
    "not fastcf.write_table([dict(a=[1])], 'out.csv')",
    "not fastcf.write_table([dict(a=[1])], 'out.json')",
    "not fastcf.write_table([dict(a=[1])], 'out.parquet')",
]
assert evaluate_in_child(*polars_expressions) == ["ok"] * 5

# From here on, the parent has Polars threads.
frame = polars.read_csv("ratings.csv")
model = fastcf.Popular().fit(fastcf.read(ratings="ratings.csv"))
events = polars.DataFrame(dict(user=["a"], item=[1], time=[5], event=["buy"], price=[2]))
assert ["spawn" in message for message in evaluate_in_child(*polars_expressions)] == [True] * 5
assert evaluate_in_child("fastcf.Dataset(frame)", "model.recommend('z').to_polars().height") == ["ok"] * 2
assert evaluate_in_child("fastcf.Dataset(interactions=events, event_weights=dict(buy=2))") == ["ok"]
assert "spawn" in evaluate_in_child("fastcf.Dataset(interactions=events, skip_anonymous=True)")[0]
"""


def test_polars_in_forked_child_succeeds_or_raises_without_deadlock(tmp_path):
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + "a,b,3\n" * 300_000)
    run_script(FORK_SCRIPT, DATA_DIRECTORY=str(tmp_path))
