"""Control characters in user data are displayed as text, and are kept in files and pipes."""

import io
import json

import pytest
from click.testing import CliRunner

import fastcf
from fastcf import InputError
from fastcf.cli import main
from fastcf.io.export import TableFormat, write_stream
from fastcf.serving.results import Explanation, Reason
from fastcf.utils.terminal import escape_controls

RAW_TEXT = "a\x1b[2J\x07\x9b\u202e\nb"
ESCAPED_TEXT = r"a\x1b[2J\x07\x9b\u202e\nb"


class TerminalFile(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture
def model():
    data = fastcf.Dataset(
        interactions=([1, 2, 2], ["x", "x", RAW_TEXT]), item_names={RAW_TEXT: RAW_TEXT}
    )
    return fastcf.Popular().fit(data)


def is_printable(text):
    return text.replace("\n", "").isprintable()


def test_escape_controls_keeps_ordinary_text():
    text = "Am\u00e9lie\u00a0\u6620\u753b \U0001f469\u200d\U0001f680 c:\\new"
    assert escape_controls(text) == text


def test_recommendations_repr_escapes_ids_and_names(model):
    _, header, row = repr(model.recommend(1)).split("\n")
    assert row.count(ESCAPED_TEXT) == 2
    assert header.index("item_name") == row.rindex(ESCAPED_TEXT)


def test_explanation_repr_escapes_ids_names_and_tags():
    reasons = [Reason(1, RAW_TEXT, 0.5)]
    assert repr(Explanation(RAW_TEXT, RAW_TEXT, 1.0, reasons, reasons)).count(ESCAPED_TEXT) == 4


def test_dataset_repr_escapes_column_names():
    data = fastcf.Dataset(interactions={"user": [1], "item": [2], RAW_TEXT: ["some note"]})
    assert ESCAPED_TEXT in repr(data)
    assert is_printable(repr(data))


def test_input_error_escapes_its_message():
    with pytest.raises(InputError) as error:
        fastcf.load(RAW_TEXT)
    assert str(error.value) == f"there is no model file at {ESCAPED_TEXT}"


def test_csv_on_a_terminal_escapes_cells_and_column_names():
    terminal = TerminalFile()
    write_stream({RAW_TEXT: [RAW_TEXT]}, terminal, TableFormat("csv"))
    assert terminal.getvalue().decode() == f"{ESCAPED_TEXT}\n" * 2


def test_json_on_a_terminal_is_printable_and_exact(model):
    terminal = TerminalFile()
    write_stream(model.recommend(1), terminal, TableFormat("json"))
    for text in (terminal.getvalue().decode(), model.recommend(1).to_json()):
        assert is_printable(text)
        assert json.loads(text)[0]["item"] == RAW_TEXT


def test_commands_keep_exact_ids_in_a_pipe(tmp_path, model):
    model.save(tmp_path / "model.npz")
    result = CliRunner().invoke(main, ["recommend", str(tmp_path / "model.npz"), "--user", "1"])
    assert result.stdout.count(RAW_TEXT) == 2


def test_summary_command_escapes_column_names(tmp_path):
    path = tmp_path / "events.parquet"
    fastcf.write_table({"user": [1], "item": [2], RAW_TEXT: ["some note"]}, path)
    result = CliRunner().invoke(main, ["summary", "--interactions", str(path)], color=True)
    assert ESCAPED_TEXT in result.stdout
    assert is_printable(result.stdout)
