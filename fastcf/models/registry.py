"""Finds the built-in models by name. Defining a subclass of `Model` registers it."""

import inspect
from typing import Any

from fastcf.models.base import Model, validate_parameter_names
from fastcf.serialization.class_names import is_built_in, list_subclasses


def get_built_in_models() -> dict[str, type[Model]]:
    """Return the concrete built-in classes, sorted by the lowercase names that commands accept."""
    model_classes = {
        model_class.__name__.lower(): model_class
        for model_class in list_subclasses(Model)  # type: ignore[type-abstract]
        if is_built_in(model_class) and not inspect.isabstract(model_class)
    }
    return dict(sorted(model_classes.items()))


def create_model(model_class: type[Model], parameters: dict[str, Any]) -> Model:
    """Instantiate `model_class`, with an InputError for an unknown key of `parameters`."""
    validate_parameter_names(model_class, parameters)
    return model_class(**parameters)
