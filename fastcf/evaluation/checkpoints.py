"""The paths of `compare`'s checkpoints, which are digests of everything that a result depends on."""

import hashlib
from collections.abc import Iterator, Sequence
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.io.paths import PathLike, resolve_local_path
from fastcf.kernels.runtime.layout import get_csr_arrays
from fastcf.models.base import Model
from fastcf.utils.records import get_field_values

FILE_NAME_LENGTH = 24  # hexadecimal digits


def get_checkpoint_paths(
    directory: PathLike, data: Dataset, trials: Sequence[tuple[Model, object]]
) -> list[Path]:
    """Create `directory`, and return a path in it for each trial.

    A change to the data, the model's class or parameters, the settings or fastcf changes the path.

    Args:
        trials: pairs of a model and its evaluation settings, which are identified by their repr.
    """
    from fastcf.evaluation.fingerprints import compute_fingerprint  # imports cloudpickle

    directory = resolve_local_path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    shared_digest = hashlib.sha256(_compute_data_digest(data))
    for source in _read_sources(resources.files("fastcf")):
        shared_digest.update(source)
    model_classes = {type(model) for model, _ in trials}
    class_fingerprints = {cls: compute_fingerprint(cls) for cls in model_classes}

    paths = []
    for model, settings in trials:
        parameters = model.get_params() | {"threads": None}  # results do not depend on threads
        identity = class_fingerprints[type(model)], compute_fingerprint(parameters), settings
        digest = shared_digest.copy()
        digest.update(repr(identity).encode())
        paths.append(directory / f"{digest.hexdigest()[:FILE_NAME_LENGTH]}.json")
    return paths


def _compute_data_digest(data: Dataset) -> bytes:
    digest = hashlib.sha256(repr((data.scale, data.rating_statistics, data.pairs.shape)).encode())
    fields = (
        *get_field_values(data.events).values(),
        *get_field_values(data.taggings).values(),
        *get_csr_arrays(data.anonymous_tag_counts),
    )
    for field in fields:
        if isinstance(field, np.ndarray):
            digest.update(np.ascontiguousarray(field).data)
        else:
            digest.update(repr(field).encode())
    return digest.digest()


def _read_sources(directory: Traversable) -> Iterator[bytes]:
    """Yield the contents of the .py files under `directory`, sorted by path."""
    for entry in sorted(directory.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _read_sources(entry)
        elif entry.name.endswith(".py"):
            yield entry.read_bytes()
