"""The commands `score`, `similar` and `without`, on a saved model with names."""

import json

import pytest

import fastcf
from fastcf.serving.pairs import MISSING_SCORE
from tests.helpers.cli import run_command
from tests.helpers.serving import NAMED_DATA


@pytest.fixture(autouse=True)
def model_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastcf.ItemKNN().fit(NAMED_DATA).save("model.npz")


def test_score_command_prints_names_and_scores(tmp_path):
    (tmp_path / "pairs.csv").write_text("user,item\n1,9\n1,404\n99,7\n")
    rows = json.loads(run_command("score", "model.npz", "pairs.csv", "--json"))
    assert [row["item_name"] for row in rows] == ["9", "404", "Amélie"]
    assert [row["score"] for row in rows] == pytest.approx([0.5**0.5, MISSING_SCORE, 2 / 3])


def test_tag_options_ignore_case_and_suggest_close_matches():
    assert "Amélie" in run_command("similar", "model.npz", "--item", 9, "--tag", "JAZZ")
    for command in ("recommend --tag", "recommend --liked-tag", "similar --tag"):
        message = run_command(*command.split(), "jaz", "model.npz", exit_code=1)
        assert "no tag 'jaz'; the nearest are 'jazz'" in message


def test_without_command_removes_users_and_items(tmp_path):
    (tmp_path / "users.csv").write_text("user\n2\n")
    command = "without", "model.npz", "-o", "model.npz"
    run_command(*command, "--users", "users.csv", "--user", 3, "--item", 9)
    assert fastcf.load("model.npz").recommend().item.tolist() == [8]
    assert "--user" in run_command(*command, exit_code=1)
