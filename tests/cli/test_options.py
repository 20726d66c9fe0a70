"""The commands' option declarations, and the options for reading and splitting tables."""

import contextlib
import inspect
import itertools
import json
import typing
from pathlib import Path
from unittest import mock

import pytest

import fastcf
from fastcf import InputError, distributed
from fastcf.cli import inputs
from tests.helpers.cli import list_commands


def write_file(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([*lines, ""]))


def get_column(output, name):
    return [row[name] for row in json.loads(output)]


@pytest.fixture
def model_file(run_command_line):
    """model.npz, whose items are 1, 2, 3 and 4 in descending popularity."""
    users = [1, 1, 1, 1, 2, 2, 2, 3, 3, 70]
    items = [1, 2, 3, 4, 1, 2, 3, 1, 2, 1]
    fastcf.Popular().fit(fastcf.Dataset(interactions=(users, items))).save("model.npz")


@pytest.mark.parametrize("command", list_commands(), ids=lambda command: command.name)
def test_command_signature_declares_exactly_its_options(command):
    declared_names = []
    for name, parameter in inspect.signature(command.callback).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            [option_group] = typing.get_args(parameter.annotation)
            declared_names += typing.get_type_hints(option_group)
        else:
            declared_names.append(name)
    assert sorted(declared_names) == sorted(option.name for option in command.params)


@pytest.mark.parametrize(
    "arguments", ["parts", "'parts/*.parquet'", "parts/a.parquet --interactions parts/b.parquet"]
)
def test_table_option_accepts_a_directory_a_glob_and_repetition(run_command_line, arguments):
    Path("parts").mkdir()
    fastcf.write_table({"user": [1, 2], "item": [7, 7]}, "parts/a.parquet")
    fastcf.write_table({"user": [3], "item": [9]}, "parts/b.parquet")
    assert json.loads(run_command_line(f"summary --interactions {arguments} --json"))["pairs"] == 3


def test_missing_value_option_is_repeatable_and_matches_numbers(run_command_line):
    rows = "1,a,5", "1,b,-1", "2,a,99", "2,(not set),4", "2,c,2"
    write_file("ratings.csv", "user,item,rating", *rows)
    values = "rating=-1", "rating=99", "'item=(not set)'"
    arguments = " ".join(f"--missing-value {value}" for value in values)
    summary = json.loads(run_command_line(f"summary --ratings ratings.csv {arguments} --json"))
    assert (summary["ratings"], summary["items"], summary["scale"]) == (2, 3, [2, 5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--missing-value 99", "expected ROLE=VALUE, got '99'"),
        ("--event-weight play=often", "expected TYPE=NUMBER, got 'play=often'"),
    ],
)
def test_assignment_option_rejects_invalid_syntax(run_command_line, arguments, message):
    assert message in run_command_line(f"summary {arguments}", exit_code=2)


@pytest.mark.parametrize(("flag", "latest_item"), [("--day-first", "a"), ("--month-first", "b")])
def test_day_first_option_orders_ambiguous_dates(run_command_line, flag, latest_item):
    write_file("events.csv", "user,item,date", "1,a,01/02/2024", "1,b,02/01/2024")
    run_command_line(f"fit --interactions events.csv --model popular {flag}")
    data = fastcf.load("model.npz").data_
    assert data.item_ids[data.events.item[data.events.time.argmax()]] == latest_item


@pytest.mark.parametrize(("unit", "test_pair_count"), [("event", 8), ("basket", 16)])
def test_unit_option_reaches_the_split(run_command_line, unit, test_pair_count):
    rows = [
        f"{user},{(user + event_index) % 9},2024-01-1{event_index // 2}"
        for user, event_index in itertools.product(range(8), range(6))
    ]
    write_file("events.csv", "user,item,date", *rows)
    arguments = f"--interactions events.csv --model popular --last 1 --unit {unit} --json"
    for command in ("evaluate", "compare", "tune --trials 1"):
        details = json.loads(run_command_line(f"{command} {arguments}"))["details"]
        assert details[0]["pairs"] == test_pair_count, command


@pytest.mark.usefixtures("model_file")
@pytest.mark.parametrize(("option", "expected"), [("--exclude", [4]), ("--candidates", [2, 3])])
def test_item_filter_ignores_other_columns(run_command_line, option, expected):
    write_file("stock.csv", "item_id,price", "2,70", "3,90")
    output = run_command_line(f"recommend model.npz --user 70 {option} stock.csv --json")
    assert get_column(output, "item") == expected


@pytest.mark.usefixtures("model_file")
@pytest.mark.parametrize(
    "arguments",
    [
        "recommend model.npz --user-exclude",
        "recommend model.npz --user-candidates",
        "recommend model.npz --users",
        "score model.npz",
    ],
)
def test_request_file_never_takes_a_price_for_the_user(run_command_line, arguments):
    write_file("stock.csv", "item_id,price", "2,70", "3,90")
    assert "--column user=" in run_command_line(f"{arguments} stock.csv", exit_code=1)


@pytest.mark.usefixtures("model_file")
def test_request_option_combines_repeated_files(run_command_line):
    write_file("a.csv", "item", "2")
    write_file("b.csv", "item", "4")
    output = run_command_line(
        "recommend model.npz --user 70 --exclude a.csv --exclude b.csv --json"
    )
    assert get_column(output, "item") == [3]


@pytest.mark.usefixtures("model_file")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--liked-item 1 --user 1 --include-seen", "--liked-tag: --user, --include-seen"),
        ("--scheduler unused --out lists --diversity 0.5", "unfiltered: --diversity"),
        ("--scheduler unused", "requires --out"),
        ("--exclude a.csv --user-exclude a.csv", "--exclude or --user-exclude, not both"),
        ("--ratings a.csv", "require a model fitted on a cluster"),
    ],
)
def test_recommend_names_conflicting_options(run_command_line, monkeypatch, arguments, message):
    monkeypatch.delattr(inputs, "open_client")
    assert message in run_command_line(f"recommend model.npz {arguments}", exit_code=1)


def test_exported_ids_are_accepted_as_a_request(run_command_line):
    data = fastcf.Dataset(interactions=(["@a", "@a", "'@a"], ["+4412", "=1+1", "+4412"]))
    fastcf.Popular().fit(data).save("model.npz")
    run_command_line("recommend model.npz --out lists.csv")
    rows = json.loads(run_command_line("score model.npz lists.csv --json"))
    assert [(row["user"], row["item"]) for row in rows] == [("'@a", "=1+1")]


@pytest.mark.usefixtures("model_file")
@pytest.mark.parametrize("command_line", ["fit --model popular", "recommend model.npz --out lists"])
def test_scheduler_commands_forward_the_table_options(run_command_line, monkeypatch, command_line):
    function_name = command_line.split()[0]
    function = mock.create_autospec(getattr(distributed, function_name), side_effect=InputError)
    monkeypatch.setattr(distributed, function_name, function)
    monkeypatch.setattr(inputs, "open_client", lambda _: contextlib.nullcontext("client"))
    arguments = "--ratings a.parquet --ratings b.parquet --missing-value rating=-1 --day-first"
    run_command_line(f"{command_line} {arguments} --scheduler mock", exit_code=1)
    expected = {
        "ratings": [str(Path.cwd() / "a.parquet"), str(Path.cwd() / "b.parquet")],
        "missing_values": {"rating": ["-1"]},
        "day_first": True,
    }
    assert {name: function.call_args.kwargs[name] for name in expected} == expected
