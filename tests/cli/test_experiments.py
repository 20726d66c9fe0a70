"""The commands demo, evaluate, compare, tune and summary."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastcf
from fastcf.evaluation.comparison_report import REPORT_FILE_NAMES
from tests.helpers.cli import run_command

pytestmark = pytest.mark.usefixtures("data_directory")

LOG_COLUMN_OPTIONS = "--interactions log.csv --column user=2 --column event=3"
LOG_OPTIONS = f"{LOG_COLUMN_OPTIONS} --event-weight play=2 --event-weight skip=-1"


@pytest.fixture
def event_log(data_directory):
    """The data set of log.csv, which has no header, and the columns item, user, event and time."""
    (users, items, ratings), _ = next(fastcf.synthetic_parts(80, 60, 1500, 5, 20))
    event_types = ["skip" if rating < 3 else "play" for rating in ratings]
    times = 10**9 + np.random.default_rng(0).permutation(len(users)) * 3600
    frame = pl.DataFrame([items, users, event_types, times], orient="col")
    frame.write_csv("log.csv", include_header=False)
    return fastcf.read(
        interactions="log.csv",
        columns={"user": 2, "event": 3},
        event_weights={"play": 2, "skip": -1},
    )


@pytest.mark.slow
def test_demo_outperforms_its_baseline():
    results = json.loads(run_command("demo", "--json"))["results"]
    assert results["TagRec"]["rmse"] < results["Biases"]["rmse"]


@pytest.mark.slow
def test_evaluate_prints_the_split_and_a_rating_baseline(real_data):
    output = run_command("evaluate", real_data / "ml-latest-small", "--model", "tagrec")
    for expected in ("100,836", "seed 0", "strict", "RMSE", "MAE", "TagRec", "Biases"):
        assert expected in output


@pytest.mark.slow
def test_evaluate_prints_the_pruning_and_top_n_metrics(real_data):
    dataset_path = real_data / "hetrec-lastfm"
    output = run_command("evaluate", dataset_path, "--model", "cfui", "--min-item-count", 5)
    for expected in ("min_item_count 5", "per_user True", "precision@10", "rankscore@10"):
        assert expected in output
    assert re.search("CFUI +Popular", output)


@pytest.mark.slow
def test_evaluate_defaults_to_tag_blend(run_command_line):
    output = run_command_line("evaluate .")
    for expected in ("TagBlend", "RMSE", "ndcg@10"):
        assert expected in output
    assert "TagBlend" in run_command_line("evaluate --tags tags.csv")


def test_evaluate_adds_baselines_and_external_lists(run_command_line):
    train, test = fastcf.read(".").split()
    external_model = fastcf.ItemKNN().fit(train)
    fastcf.write_table(external_model.recommend(), "external.csv")
    command_line = "evaluate . --model itemmean --lists external.csv"
    results = json.loads(run_command_line(f"{command_line} --json"))["results"]
    assert list(results) == ["ItemMean", "Biases", "Popular", "lists"]
    assert {"rmse", "ndcg@10"} < set(results["ItemMean"])
    assert results["lists"] == fastcf.evaluate(external_model, test)
    assert re.search(r"\d ± \d", run_command_line(command_line))


@pytest.mark.slow
def test_tune_saves_the_best_model_and_the_trials(run_command_line):
    command_line = "tune . --model biases --trials 5 -o model.npz --trials-out trials.csv --json"
    report = json.loads(run_command_line(command_line))
    assert fastcf.load("model.npz").damping == report["best_params"].get("damping", 4)
    assert len(pl.read_csv("trials.csv")) == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("split_options", "split_arguments"),
    [
        ("--by time", {"by": "time"}),
        ("--by time --per-user", {"by": "time", "per_user": True}),
        ("--last 2", {"last": 2}),
        ("--at 2001-10-20", {"at": "2001-10-20"}),
        ("--at 1004000000", {"at": 1004000000}),
    ],
)
def test_split_options_match_dataset_split(
    run_command_line, event_log, split_options, split_arguments
):
    def run_for_json(command):
        options = f"{LOG_OPTIONS} {split_options} --at 5 --model popular --json"
        return json.loads(run_command_line(f"{command} {options}"))

    train, test = event_log.split(**split_arguments)
    expected = fastcf.evaluate(fastcf.Popular().fit(train), test, at=5)["mrr@5"]
    assert run_for_json("evaluate")["results"]["Popular"]["mrr@5"] == expected
    assert run_for_json("tune")["results"]["tuned"]["mrr@5"] == expected
    summary = run_for_json("compare")["summary"]
    assert [row["mean"] for row in summary if row["metric"] == "mrr@5"] == [expected]


def test_summary_prints_column_roles_and_counts(run_command_line, event_log):
    output = run_command_line(f"summary {LOG_OPTIONS}")
    assert "interactions.user column 2" in output
    assert re.search(rf"positives: +{event_log.positives().nnz:,}", output)
    assert "'play', 'skip'" in run_command_line(f"summary {LOG_COLUMN_OPTIONS}", exit_code=1)


def test_compare_writes_an_escaped_html_report(run_command_line):
    pl.read_csv("ratings.csv").with_columns(pl.lit(1).alias("<b>")).write_csv("ratings.csv")
    command_line = "compare . --model biases --model popular --repeats 2"
    run_command_line(command_line)
    page = Path("comparison/report.html").read_text("utf-8")
    for expected in ("Biases", "cold users", "holm_p", "&lt;b&gt;"):
        assert expected in page
    assert "<b>" not in page
    written_names = {path.name for path in Path("comparison").iterdir()}
    assert written_names == {*REPORT_FILE_NAMES, "report.html"}
    assert pl.read_csv("comparison/details.csv")["low"].count() > 0

    run_command_line(f"{command_line} --out single/page.html")
    assert [path.name for path in Path("single").iterdir()] == ["page.html"]
