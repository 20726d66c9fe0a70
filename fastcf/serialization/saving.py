"""Encodes a model in format 3: a JSON header and named arrays. Files and pickles both hold these."""

import pkgutil
from typing import Any

from fastcf.serialization import archive
from fastcf.serialization.encoder import Encoder
from fastcf.serving.recommender import Recommender


def save_model(
    path: archive.PathOrFile,
    model_class: type,
    parameters: dict[str, Any],
    recommender: Recommender,
) -> None:
    """Write a fitted model to a path, atomically, or to a binary file object."""
    encoder = Encoder()
    header = _encode_model(encoder, model_class, parameters, recommender)
    archive.write_archive(path, header, encoder.arrays)


def reduce_model(
    model_class: type, parameters: dict[str, Any], recommender: Recommender | None
) -> tuple[Any, ...]:
    """Return the result of `Model.__reduce__`. `recommender` is None for an unfitted model."""
    encoder = Encoder(allows_objects=True)
    header = _encode_model(encoder, model_class, parameters, recommender)
    return _FunctionReference("fastcf:_unpickle"), (header, encoder.arrays)


class _FunctionReference:
    """Pickles as a name in the top-level package, so that the function's module can be moved."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any) -> Any:
        return pkgutil.resolve_name(self._name)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)


def _encode_model(
    encoder: Encoder, model_class: type, parameters: dict[str, Any], recommender: Recommender | None
) -> dict[str, Any]:
    """Return the header. Its arrays are added to `encoder.arrays`."""
    parameter_trees = {
        name: encoder.encode_value(value, f"parameter.{name}") for name, value in parameters.items()
    }
    header = {
        "version": archive.FORMAT_VERSION,
        "model": encoder.encode_class(model_class),
        "parameters": parameter_trees,
    }
    if recommender is None:
        return header
    fitted = recommender.state.fitted
    delta = recommender.state.delta
    sections = {
        "data": fitted.data.contents,
        "scorer": fitted.scorer,
        "cluster": fitted.remote,
        "removed": fitted.removed,
        "delta": delta and delta.contents,
    }
    return header | {name: encoder.encode_value(value, name) for name, value in sections.items()}
