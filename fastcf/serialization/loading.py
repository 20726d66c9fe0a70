"""Restores a model from a file or a pickle of any released format."""

import dataclasses
from typing import Any

from fastcf.data.dataset import Dataset
from fastcf.distributed.state import build_fitted_state
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Array
from fastcf.models.base import Model, set_recommender, validate_parameters
from fastcf.models.registry import create_model
from fastcf.serialization import archive, schema
from fastcf.serialization.class_names import is_built_in
from fastcf.serialization.decoder import Decoder
from fastcf.serialization.migrations import format_1, format_2
from fastcf.serving.recommender import Recommender
from fastcf.serving.state.fitted import FittedState

SECTION_NAMES = ("data", "scorer", "cluster", "removed", "delta")


def load(path: archive.PathOrFile) -> Any:
    """Read a model file. Nothing that it names is imported or run.

    Args:
        path: a file that `save` wrote, in this release or an earlier one; or a binary file object
            that holds one such file, which is left open. If it holds a model of your own, that
            model's class and its scorer's must be defined already.

    Returns:
        The fitted model.

    Example:
        >>> fastcf.ItemKNN(20).fit(fastcf.synthetic()).save("model.npz")
        >>> fastcf.load("model.npz")
        ItemKNN(neighbours=20)
    """
    header, arrays = archive.read_archive(path)
    with archive.report_corruption(path):
        if header["version"] > 1 and "scorer" not in header:
            raise ValueError(f"the header must have the key 'scorer', got {list(header)}")
        return restore_model(header, arrays)


def restore_model(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    """Return the model that the `header` and `arrays` of a file or a pickle describe."""
    version = header["version"]
    archive.validate_version(version)
    model = _create_unfitted_model(header, arrays)
    if version > 1 and "scorer" not in header:  # the pickle of an unfitted model
        return model
    validate_parameters(model)
    if version == 1:
        fitted = format_1.convert_model(model, header, arrays)
        delta = None
    else:
        fitted, delta = _build_state(model, _decode_sections(header, arrays))
    fitted.validate_shapes()
    with use_threads(model.threads):
        return set_recommender(model, Recommender.from_fitted_state(fitted, delta))


def _create_unfitted_model(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    decoder = Decoder(arrays) if header["version"] > 2 else format_2.Format2Decoder(arrays)
    parameters = {name: decoder.decode_value(tree) for name, tree in header["parameters"].items()}
    model_class = schema.find_class(Model, header["model"])
    unknown_names = parameters.keys() - {field.name for field in dataclasses.fields(model_class)}
    if unknown_names and is_built_in(model_class):
        feature = f"the parameter {min(unknown_names)!r} of {model_class.__name__}"
        raise archive.NewerFormatError.from_feature(feature)
    return create_model(model_class, parameters)


def _decode_sections(header: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """Return the value of each of SECTION_NAMES, from a header of format 2 or 3."""
    if header["version"] == 2:
        return format_2.decode_sections(header, arrays)
    decoder = Decoder(arrays)
    return {name: decoder.decode_value(header.get(name)) for name in SECTION_NAMES}


def _build_state(model: Model, sections: dict[str, Any]) -> tuple[FittedState, Dataset | None]:
    """Return the state after the fit, and the rows that were folded in since then."""
    for tables in filter(None, (sections["data"], sections["delta"])):
        tables.validate_fields()
    data = Dataset(contents=sections["data"])
    fitted = build_fitted_state(
        data, sections["scorer"], model.threshold, sections["cluster"], sections["removed"]
    )
    delta = sections["delta"] and Dataset(contents=sections["delta"])
    return fitted, delta
