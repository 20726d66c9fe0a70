"""Parameter declarations of user-defined models."""

import copy
import dataclasses
from typing import Optional

import numpy as np
import pytest

import fastcf
from fastcf import InputError, parameter
from tests.helpers.custom_models import Cooccurrence

DATA = fastcf.synthetic(200, 80, 4000, 20, 1000)


class ConstrainedModel(fastcf.Popular):
    count: "int" = parameter(2, above=1, at_most=5)
    weight: Optional[float] = parameter(1, below=3)  # noqa: UP045
    is_enabled: bool = parameter(True)
    unconstrained: list[int] | None = parameter(None)


def test_parameters_survive_fits_copies_and_files(tmp_path):
    model = Cooccurrence(1.5, "sparse", seed=3).fit(DATA)
    model.save(tmp_path / "model")
    loaded = fastcf.load(tmp_path / "model")
    for instance in (model, model.unfitted(), copy.deepcopy(model), loaded):
        assert repr(instance) == "Cooccurrence(power=1.5, form='sparse', seed=3)"


def test_tune_samples_floats_from_integer_bounds():
    tuning = fastcf.tune(Cooccurrence(1.5, "sparse", seed=3), DATA, 4)
    powers = [trial["power"] for trial in tuning.trials[1:]]
    assert len(set(powers)) == 3
    assert all(1 < power < 2 for power in powers)


def test_docstring_lists_help_and_rule():
    assert "power: of the counts (a number > 0)" in Cooccurrence.__doc__


@pytest.mark.parametrize(
    ("name", "value"),
    [("count", np.int8(5)), ("weight", None), ("weight", -0.5), ("unconstrained", [1])],
)
def test_fit_accepts_values_within_annotation_and_bounds(name, value):
    assert ConstrainedModel(**{name: value}).fit(DATA).get_params()[name] == value


@pytest.mark.parametrize(
    ("name", "value", "description"),
    [
        ("count", 1, "an integer from 2 to 5"),
        ("count", 2.5, "an integer"),
        ("count", None, "an integer"),
        ("weight", 3, "a number < 3, or None"),
        ("weight", np.nan, "a number"),
        ("is_enabled", 1, "one of"),
    ],
)
def test_fit_rejects_values_outside_annotation_or_bounds(name, value, description):
    with pytest.raises(InputError, match=f"{name} must be {description}"):
        ConstrainedModel(**{name: value}).fit(DATA)


def test_subclass_of_built_in_model_inherits_parameters_and_rules(tmp_path):
    @dataclasses.dataclass
    class Biases(fastcf.Biases):
        damping: float = 9.0
        depth: int = parameter(5, at_least=1)

    Biases(depth=77).fit(DATA).save(tmp_path / "subclass")
    fastcf.Biases().fit(DATA).save(tmp_path / "built_in")
    assert fastcf.load(tmp_path / "subclass") == Biases(9, depth=77)
    assert type(fastcf.load(tmp_path / "built_in")) is fastcf.Biases
    for name, value in (("damping", -1), ("depth", 0)):
        with pytest.raises(InputError, match=f"{name} must be"):
            Biases(**{name: value}).fit(DATA)


def test_subclass_must_declare_parameters_as_annotated_fields():
    with pytest.raises(TypeError, match="needs an annotation"):
        type("Unannotated", (fastcf.Biases,), {"damping": 5})
    with pytest.raises(TypeError, match="Declare each as a field"):
        type("WithInit", (fastcf.Biases,), {"__init__": lambda self, depth=5: None})
