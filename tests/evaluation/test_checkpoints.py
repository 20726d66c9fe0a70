"""`compare` resumes from a checkpoint only if nothing that the result depends on has changed."""

import importlib
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import fastcf
from fastcf import Biases, compare
from fastcf.evaluation import comparison
from fastcf.evaluation.fingerprints import compute_fingerprint
from tests.helpers import samples
from tests.helpers.evaluation import get_metric_rows
from tests.helpers.processes import run_script

SUBSAMPLING_MODEL_SOURCE = """
import fastcf, edited_helper
class Custom(fastcf.Biases):
    def fit(self, data):
        return super().fit(data.split(edited_helper.FRACTION * {factor})[0])
"""
SIGNED_MODEL_SOURCE = """
import fastcf
{sign_definition}
class SignedScorer(fastcf.Scorer):
    inner: fastcf.Scorer
    def score(self, query):
        return get_sign() * self.inner.score(query)
class Custom(fastcf.Model):
    def learn(self, data):
        return SignedScorer(fastcf.ItemKNN().learn(data))
"""


def run_cell(source, file_name="<cell>"):
    """Run `source` as a notebook does, without a module file. Return its globals."""
    namespace = {"__name__": "cell"}
    exec(compile(source, file_name, "exec"), namespace)
    return namespace


def count_files(directory):
    return len(list(directory.iterdir()))


def test_compare_resumes_unless_the_parameters_or_data_change(rating_data, tmp_path, monkeypatch):
    expected = get_metric_rows(compare([Biases()], rating_data))
    original_run_trial = comparison._run_trial
    call_count = 0

    def interrupt_third_trial(*arguments):
        nonlocal call_count
        call_count += 1
        if call_count == 3:
            raise KeyboardInterrupt
        return original_run_trial(*arguments)

    monkeypatch.setattr(comparison, "_run_trial", interrupt_third_trial)
    with pytest.raises(KeyboardInterrupt):
        compare([Biases()], rating_data, checkpoints=tmp_path)
    assert get_metric_rows(compare([Biases()], rating_data, checkpoints=tmp_path)) == expected
    assert call_count == 3 + 3
    compare([Biases(9)], rating_data, checkpoints=tmp_path)
    compare([Biases()], samples.generate_dataset(), checkpoints=tmp_path)
    assert call_count == 6 + 10


@pytest.mark.slow
def test_checkpoint_depends_on_the_model_source_and_its_imports(rating_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    checkpoint_directory = tmp_path / "checkpoints"

    def compute_rmse(fraction, factor, is_module=True):
        source = SUBSAMPLING_MODEL_SOURCE.format(factor=factor)
        (tmp_path / "edited_helper.py").write_text(f"FRACTION = {fraction}")
        (tmp_path / "edited_model.py").write_text(source)
        for module_name in ("edited_helper", "edited_model"):
            monkeypatch.delitem(sys.modules, module_name, raising=False)
        importlib.invalidate_caches()
        namespace = vars(importlib.import_module("edited_model")) if is_module else run_cell(source)
        model = namespace["Custom"]()
        results = compare([model], rating_data, repeats=1, checkpoints=checkpoint_directory)
        return results.values("Custom", "rmse")[0]

    assert compute_rmse(0.9, 1) < compute_rmse(0.5, 1) < compute_rmse(0.5, 0.2)
    assert compute_rmse(0.9, 1, is_module=False) < compute_rmse(0.9, 0.2, is_module=False)
    compute_rmse(0.9, 1)
    compute_rmse(0.9, 1, is_module=False)
    assert count_files(checkpoint_directory) == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    "sign_definition",
    [
        "def get_sign(): return {}",
        "def get_sign(value={}): return value",
        "class Signs: VALUE = {}\ndef get_sign(): return Signs.VALUE",
    ],
)
def test_checkpoint_depends_on_notebook_code(rating_data, tmp_path, sign_definition):
    def compute_recall(sign):
        source = SIGNED_MODEL_SOURCE.format(sign_definition=sign_definition.format(sign))
        model = run_cell(source)["Custom"]()
        results = compare([model], rating_data, repeats=1, checkpoints=tmp_path)
        return results.values("Custom", "recall@10")[0]

    assert compute_recall(-1) < compute_recall(1) == compute_recall(1)
    assert count_files(tmp_path) == 2


def test_checkpoint_depends_on_large_parameters_and_closures(rating_data, tmp_path):
    def create_model_class(neighbor_count):
        class Custom(fastcf.Model):
            table: np.ndarray = None

            def learn(self, data):
                return fastcf.ItemKNN(neighbor_count + int(self.table.sum())).learn(data)

        return Custom

    tables = np.zeros((2, 80, 170))
    tables[1, 40, 80] = 30  # an entry that repr omits
    models = {
        "a": create_model_class(1)(tables[0]),
        "b": create_model_class(1)(tables[1]),
        "c": create_model_class(9)(tables[0]),
    }
    expected = get_metric_rows(compare(models, rating_data, repeats=1))
    for _ in range(2):
        results = compare(models, rating_data, repeats=1, checkpoints=tmp_path)
        assert get_metric_rows(results) == expected
        assert count_files(tmp_path) == 3


def test_fingerprint_ignores_cell_names_and_line_numbers():
    source = """
import functools
class Custom:
    @functools.cached_property
    def scale(self):
        return [value for value in (1, 2)]
"""
    first = run_cell(source, "<cell 1>")["Custom"]
    second = run_cell("\n\n" + source.replace("return", "# moved\n        return"), "<cell 2>")
    assert compute_fingerprint(first) == compute_fingerprint(second["Custom"])


def test_fingerprint_depends_on_the_loaded_globals_of_an_importable_function(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scaling_helper.py").write_text("SCALE = 1\ndef get_scale(): return SCALE")
    module = importlib.import_module("scaling_helper")
    original = compute_fingerprint(module.get_scale)
    assert compute_fingerprint(module.get_scale) == original
    module.SCALE = 2
    assert compute_fingerprint(module.get_scale) != original


def test_fingerprint_of_an_unpicklable_value_never_repeats():
    lock = threading.Lock()
    assert compute_fingerprint(lock) != compute_fingerprint(lock)


@pytest.mark.slow
def test_compare_resumes_in_a_new_process_unless_fastcf_changes(tmp_path):
    shutil.copytree(Path(fastcf.__file__).parent, tmp_path / "fastcf")
    script = """
import fastcf
class Custom(fastcf.Biases):
    def learn(self, data):
        assert "a" in {"a", "b", "c", "d"}  # the order of a set depends on the hash seed
        print("fitted")
        return super().learn(data)
fastcf.compare([Custom()], fastcf.synthetic(200, 100, 5000), repeats=1, checkpoints="checkpoints")
"""
    assert "fitted" in run_script(script, tmp_path, PYTHONHASHSEED="1")
    assert "fitted" not in run_script(script, tmp_path, PYTHONHASHSEED="2")
    with (tmp_path / "fastcf/models/baselines/popular.py").open("a") as file:
        file.write("EDITED = True\n")
    assert "fitted" in run_script(script, tmp_path, PYTHONHASHSEED="1")
