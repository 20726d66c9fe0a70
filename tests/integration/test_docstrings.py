"""Every public name has a docstring with its arguments, its result and an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pytest

import fastcf


def collect_public_members(class_name, public_class):
    """Return the public methods and properties, by qualified name, except those of `dict`."""
    return {
        f"{class_name}.{name}": member
        for name, member in inspect.getmembers(public_class)
        if not name.startswith("_") and hasattr(member, "__get__")
        if not (issubclass(public_class, dict) and hasattr(dict, name))
    }


def collect_public_objects():
    """Return each exported object, and one member for each distinct docstring, by name."""
    objects = {name: getattr(fastcf, name) for name in fastcf.__all__ if name != "distributed"}
    for name in ("fit", "recommend"):
        objects[f"distributed.{name}"] = getattr(fastcf.distributed, name)
    members_by_docstring = {}
    for class_name, value in objects.items():
        if inspect.isclass(value) and value is not fastcf.InputError:
            for name, member in collect_public_members(class_name, value).items():
                members_by_docstring[inspect.getdoc(member) or name] = name, member
    return objects | dict(members_by_docstring.values())


PUBLIC_OBJECTS = collect_public_objects()
CALLABLE_NAMES = [name for name, value in PUBLIC_OBJECTS.items() if callable(value)]


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_has_required_sections(name):
    value = PUBLIC_OBJECTS[name]
    docstring = inspect.getdoc(value)
    assert docstring
    if not callable(value) or value is fastcf.InputError:
        return
    signature = inspect.signature(value)
    labels = " ".join(re.findall(r"^\s+([\w, ]+):", docstring, re.MULTILINE))
    assert set(signature.parameters) - {"self"} <= set(re.findall(r"\w+", labels))
    if not inspect.isclass(value) and signature.return_annotation is not None:
        assert "Returns:" in docstring or "Yields:" in docstring


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLABLE_NAMES)
def test_docstring_example_passes(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"fastcf": fastcf, "np": np, "__name__": "example"}
    docstring = inspect.getdoc(PUBLIC_OBJECTS[name])
    examples = doctest.DocTestParser().get_doctest(docstring, namespace, name, None, None)
    assert examples.examples
    results = doctest.DocTestRunner().run(examples)
    assert not results.failed
    if not results.attempted:
        pytest.skip("the example needs the network or a cluster")
