"""Evaluating, saving and loading user-defined models."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import sparse

import fastcf
from fastcf import Dataset, InputError
from tests.helpers import samples
from tests.helpers.custom_models import DampedItemMean, StubModel
from tests.helpers.processes import run_script

DATA = fastcf.synthetic(200, 80, 4000, 20, 1000)
MODULE_SOURCE = """
import pathlib, fastcf
pathlib.Path("imported").touch()
class SeenScorer(fastcf.Scorer):
    def score(self, query):
        return query.seen
class SeenModel(fastcf.Model):
    def learn(self, data):
        return SeenScorer()
"""


class WeightedTimeScorer(fastcf.Scorer):
    def score(self, query):
        events = query.events
        scores = np.zeros(events.shape)
        np.add.at(scores, (events.user, events.item), events.weight * events.time / 1e9)
        return scores


@dataclasses.dataclass(frozen=True)  # redundant, but it must be accepted
class ValueScorer(fastcf.Scorer):
    value: object

    def score(self, query):
        return query.seen


def describe_value(value):
    """Return a form of `value` that `==` compares by type, dtype, shape and contents."""
    if isinstance(value, list):
        return list(map(describe_value, value))
    if sparse.issparse(value):
        return type(value), describe_value(value.toarray())
    if not np.ndim(value):
        return value
    dtype = "text" if value.dtype.kind in "UO" else str(value.dtype)
    return dtype, value.shape, value.tolist()


def test_built_in_scorer_rejects_a_query_of_other_data():
    scorer = fastcf.ItemKNN().learn(samples.generate_dataset())
    with pytest.raises(ValueError, match=r"weights must .*80 columns"):
        scorer.score(fastcf.Query.of(DATA))


def test_rating_model_is_evaluated_and_tuned_by_its_errors():
    train, test = DATA.split()
    model = DampedItemMean().fit(train)
    expected = fastcf.evaluate(fastcf.ItemMean().fit(train), test)
    assert "rmse" in expected
    assert fastcf.evaluate(model, test) == pytest.approx(expected, abs=0.01)
    assert fastcf.tune(DampedItemMean(), train, 2).metric == "rmse"
    updated = model.fold_in(Dataset(([1], [999], [5])))
    assert updated.predict(1, 999) == updated.predict(1, 12345)


def test_model_file_keeps_event_weights_and_times(tmp_path):
    log = {"user": [1, 1, 1], "item": [1, 1, 2], "time": [10, 20, 40], "n": [1, 2, 1]}
    data = Dataset(interactions=log, columns={"weight": "n"})
    StubModel(WeightedTimeScorer()).fit(data).fold_in(data).save(tmp_path / "custom")
    result = fastcf.load(tmp_path / "custom").recommend(exclude_seen=False)
    assert result.score.tolist() == [100, 80]
    fastcf.Popular().fit(data).save(tmp_path / "built_in")
    events = fastcf.load(tmp_path / "built_in").data_.events
    assert events.weight.tolist() == [1, 2, 1]
    assert events.time.tolist() == data.events.time.tolist()


@pytest.mark.parametrize(
    "value",
    [
        {"a/b": (1, -np.inf, None), 2: [np.float32(0.5), "é"], (1, 2): [{}, {}]},
        [[{"a": 1, "b": 2}, {"a": 3, "b": [4]}], [{"a": 1}, {"b": 2}]],
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        [
            np.array([0, 65_535], "i4"),
            np.array([-1, 65_536], "i4"),
            np.empty((0, 3)),
            np.eye(3) > 0,
        ],
        np.array(["a", "b"]),
        [sparse.csc_matrix([[0, 2], [3, 0]]), sparse.coo_array([[0.0, 1]])],
    ],
    ids=["containers", "rows", "column-major", "integers", "text", "sparse"],
)
def test_scorer_fields_round_trip(value, tmp_path):
    StubModel(ValueScorer(value)).fit(DATA).save(tmp_path / "model")
    assert describe_value(fastcf.load(tmp_path / "model").scorer_.value) == describe_value(value)


@pytest.mark.parametrize(
    ("value", "description"),
    [
        (range(3), "range"),
        (np.ma.masked_array([1], [True]), "MaskedArray"),
        (np.datetime64(5, "ns"), "datetime64"),
        (np.array([5], "datetime64[ns]"), "1-D array of datetime64"),
    ],
)
def test_unsupported_field_fails_to_save_but_pickles(tmp_path, value, description):
    model = StubModel(ValueScorer([value])).fit(DATA)
    with pytest.raises(InputError, match=rf"scorer\.value\.0 .*{description}"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert repr(pickle.loads(pickle.dumps(model)).scorer_.value) == repr([value])


@pytest.mark.slow
def test_load_imports_nothing_and_finds_a_moved_class(tmp_path):
    def load_model(imports, exit_code=0):
        script = f"import {imports}; print(type(fastcf.load('model.npz')))"
        return run_script(script, tmp_path, exit_code)

    for module_name in ("first", "second", "third"):
        (tmp_path / f"{module_name}.py").write_text(MODULE_SOURCE)
    save_script = (
        "import fastcf, first; first.SeenModel().fit(fastcf.synthetic()).save('model.npz')"
    )
    run_script(save_script, tmp_path)
    (tmp_path / "imported").unlink()
    assert "needs the class SeenModel, which was in first" in load_model("fastcf", exit_code=1)
    assert not (tmp_path / "imported").exists()
    assert "'second.SeenModel'" in load_model("fastcf, second")
    assert "'first.SeenModel'" in load_model("fastcf, first, second")
    assert "could be any of" in load_model("fastcf, second, third", exit_code=1)
