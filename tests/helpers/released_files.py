"""The model files that released versions wrote, and comparisons with their stored answers."""

import json
from pathlib import Path

import pytest

from tests.fixtures.format_1.queries import compute_answers

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
FORMAT_1_DIRECTORY = FIXTURE_DIRECTORY / "format_1"
FORMAT_2_DIRECTORY = FIXTURE_DIRECTORY / "format_2"
# It has each file of format 1, loaded and saved again as format 2.
RESAVED_DIRECTORY = FIXTURE_DIRECTORY / "format_2_resaved"
FORMAT_1_NAMES = sorted(path.stem for path in FORMAT_1_DIRECTORY.glob("*.npz"))


def approximate(expected):
    return pytest.approx(expected, rel=1e-4, abs=2e-6)


def assert_format_1_answers(model, name):
    """Assert that `model` gives the answers that the format 1 file `name` gave."""
    stored = json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text("utf-8"))
    answers = compute_answers(model, **stored["asked"])
    assert answers.keys() == stored["answers"].keys()
    for query, expected_by_id in stored["answers"].items():
        assert answers[query].keys() == expected_by_id.keys(), query
        for query_id, expected in expected_by_id.items():
            actual = answers[query][query_id]
            assert actual == approximate(expected), (query, query_id)
            # Another CPU may reorder near ties, but not exact ones.
            assert [expected[key] for key in actual] == approximate(list(expected.values()))
            if query.startswith("recommend") and len(set(actual.values())) == 1:
                assert list(actual) == list(expected), (query, query_id)
