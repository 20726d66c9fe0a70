"""Model files and pickles of format 2 give the answers that the release which wrote them gave.

5e0b00b wrote each file in fixtures/format_2, loaded it again, and stored `compute_answers` in the
.json.gz beside it. Never regenerate them. The data has 40 users and 18 named items, with ratings at
distinct times, tags and item tags. A suffix marks a variant:

- updated, pickled: after `fold_in` of a new user, item and tag, and `without` two users and an item.
  The pickles were written with NumPy 1.26.0, which cannot read those of NumPy 2.
- tied: unrated interactions with repeats, whose times are dates only.
- folded-ratings: fitted on unrated interactions; ratings were then folded in.
- invalid-time: one time was 2024-02-30, so that release dropped the column.
- untimed-tags: timed ratings, and a tag table that has no time column and adds pairs.
"""

import gzip
import json
import pickle

import pytest

import fastcf
from fastcf.serialization.migrations.format_2.blend import COLUMN_NAMES
from tests.fixtures.format_2.queries import compute_answers
from tests.helpers.released_files import FORMAT_2_DIRECTORY

UNFITTED_PICKLE = FORMAT_2_DIRECTORY / "unfitted.pickle"
MODEL_PATHS = sorted(
    {*FORMAT_2_DIRECTORY.glob("*.npz"), *FORMAT_2_DIRECTORY.glob("*.pickle")} - {UNFITTED_PICKLE}
)


def load_model(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else fastcf.load(path)


def approximate(expected):
    """Allow for float32 sums in another order, as with another SIMD width."""
    return pytest.approx(expected, rel=2e-4, abs=5e-5)


def assert_same_ranking(actual, expected, path):
    """Assert the same scores in the same order, apart from swaps of near ties."""
    assert actual == approximate(expected), path
    assert [expected[key] for key in actual] == approximate(list(expected.values())), path


def assert_same_weights(actual, expected, path):
    """A weight that rounds to 0 on one CPU is not listed there."""
    zeros = dict.fromkeys([*actual, *expected], 0.0)
    assert zeros | actual == approximate(zeros | expected), path


def rename_columns(weights):
    """Key an explanation's weights by format 3's feature ids. Each key is an id, written twice."""
    new_keys = {f"{old} {old}": f"{new} {new}" for old, new in COLUMN_NAMES.items()}
    return {new_keys[key]: weight for key, weight in weights.items()}


def assert_same_answer(actual, expected, path):
    if path[-2:] == ("signals", "weights"):
        assert_same_weights(actual, rename_columns(expected), path)
    elif path[-1] == "ranking":
        assert_same_ranking(actual, expected, path)
    elif path[-1] == "weights":
        assert_same_weights(actual, expected, path)
    elif path[-1] == "get_params":  # a later version may add parameters
        assert {name: actual[name] for name in expected} == expected, path
    elif isinstance(expected, dict):
        assert isinstance(actual, dict) and actual.keys() == expected.keys(), path
        for key, value in expected.items():
            assert_same_answer(actual[key], value, (*path, key))
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_same_answer(actual[index], value, (*path, index))
    else:
        assert actual == (approximate(expected) if isinstance(expected, float) else expected), path


def assert_stored_answers(model, model_path):
    expected = json.loads(gzip.decompress(model_path.with_suffix(".json.gz").read_bytes()))
    assert_same_answer(compute_answers(model), expected, (model_path.stem,))


@pytest.mark.slow
@pytest.mark.parametrize("model_path", MODEL_PATHS, ids=lambda path: path.stem)
def test_released_model_keeps_its_answers_after_load_and_resave(model_path, tmp_path):
    model = load_model(model_path)
    assert type(model).__name__.lower() == model_path.stem.partition("-")[0]
    assert_stored_answers(model, model_path)
    model.save(tmp_path / "resaved.npz")
    assert_stored_answers(fastcf.load(tmp_path / "resaved.npz"), model_path)


def test_released_pickle_of_unfitted_models_keeps_their_parameters():
    models = pickle.loads(UNFITTED_PICKLE.read_bytes())
    assert len(models) == 20
    for model in models:
        fitted_model = fastcf.load(FORMAT_2_DIRECTORY / f"{type(model).__name__.lower()}.npz")
        assert model.get_params() == fitted_model.get_params()
        assert model.seed == 3
        assert not hasattr(model, "data_")
