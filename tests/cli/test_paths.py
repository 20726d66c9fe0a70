"""The validation of output paths, before a command does any work."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import fastcf
from fastcf.cli import paths
from tests.helpers.cli import list_commands

EVENTS = "user,item,rating,tag\n1,7,5,a\n2,7,4,a\n2,9,5,b\n3,8,2,b\n"


@pytest.fixture(autouse=True)
def input_files(run_command_line):
    for name in ("in.csv", "other.csv", "set/ratings.csv", "parts/a.csv", "report/results.csv"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(EVENTS)
    for name in ("in.dat", "page.html", "set/movies.csv"):
        Path(name).write_text(EVENTS)
    fastcf.Popular().fit(fastcf.read(ratings="in.csv")).save("m.npz")
    shutil.copy("m.npz", "m.bin")


def read_all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command_line",
    [
        "recommend m.npz --out m.npz",
        "recommend m.bin --out ./set/../m.bin",
        "recommend m.npz --users in.csv --out in.csv",
        "recommend m.npz --exclude other.csv --exclude in.csv --out in.csv",
        "recommend m.npz --user-candidates in.csv --out in.csv",
        "predict m.npz in.csv --out in.csv",
        "score m.npz in.csv --out in.csv",
        "suggest-tags m.npz in.csv --out in.csv",
        "similar m.npz --candidates in.csv --out in.csv",
        "explain m.bin --user 1 --item 7 --out m.bin",
        "top-tags m.bin --item 7 --out m.bin",
        "fit --tags in.csv --out in.csv",
        "fit --tags in.dat --out in.dat",
        "fit set --out set/ratings.csv",
        "fold-in m.npz --ratings in.dat --out in.dat",
        "without m.npz --users in.dat --out in.dat",
        "evaluate set --out set/movies.csv",
        "evaluate set --lists in.csv --out in.csv",
        "evaluate --ratings parts --out parts/a.csv",
        "evaluate --ratings 'par*/*.csv' --out parts/a.csv",
        "tune --ratings in.csv --trials-out in.csv",
        "tune --ratings in.dat --out in.dat",
        "compare --ratings report/results.csv --out report",
        "compare --ratings report/results.csv --out report/new/..",
        "compare --ratings page.html --out page.html",
        "reproduce tagrec --ratings report/results.csv --out report",
        "reproduce cfui --tags report/results.csv --out report",
    ],
)
def test_command_rejects_an_output_that_is_an_input(run_command_line, command_line):
    expected = read_all_files()
    assert "would overwrite" in run_command_line(command_line, exit_code=1)
    assert read_all_files() == expected


@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("arguments", ["link.csv --out in.csv", "in.csv --out link.csv"])
def test_command_rejects_a_link_to_an_input(run_command_line, create_link, arguments):
    create_link(Path("link.csv"), "in.csv")
    assert "would overwrite" in run_command_line(f"score m.npz {arguments}", exit_code=1)


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("recommend m.npz --out m.bin", "would replace a model file"),
        ("recommend absent.npz --out x.xlsx", "the suffix must be"),
        ("evaluate absent --out x.csv.zip", "the suffix must be"),
        ("tune absent --trials-out x.xlsx", "the suffix must be"),
        ("tune absent --out x --trials-out ./x", "must be different files"),
        ("fit absent --out other.csv", "the output is a model file"),
        ("compare absent --out x.csv", "the output is a directory"),
        ("compare absent --out in.dat", "expected a directory"),
    ],
)
def test_command_rejects_an_invalid_output_before_it_reads(run_command_line, command_line, message):
    expected = read_all_files()
    assert message in run_command_line(command_line, exit_code=1)
    assert read_all_files() == expected


def test_fold_in_and_without_replace_their_model(run_command_line):
    Path("new.csv").write_text("user,item,rating\n4,6,5\n")
    run_command_line("fold-in m.npz --ratings new.csv --out m.npz")
    run_command_line("without m.npz --item 7 --out m.npz")
    assert set(fastcf.load("m.npz").recommend(99).item.tolist()) == {6, 8, 9}


def test_fit_replaces_its_previous_model_in_the_data_directory(run_command_line):
    for seed in (1, 2):
        run_command_line(f"fit set --model popular --seed {seed} --out set/model.npz")
    assert fastcf.load("set/model.npz").seed == 2


def test_recommend_writes_the_format_of_the_suffix(run_command_line):
    run_command_line("recommend m.npz --out lists.jsonl.gz")
    with gzip.open("lists.jsonl.gz") as file:
        assert list(map(json.loads, file)) == json.loads(run_command_line("recommend m.npz --json"))


def test_every_file_option_is_validated():
    output_count = 0
    for command in list_commands():
        for option in command.params:
            if option.metavar == "FILE" or "--out" in option.opts:
                assert isinstance(option.type, paths.InputPath | paths.OutputPath), option.name
            if isinstance(option.type, paths.OutputPath):
                assert isinstance(command, paths.FileCommand), command.name
                output_count += 1
    assert output_count > 0
