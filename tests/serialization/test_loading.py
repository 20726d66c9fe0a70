"""Corrupt model files are rejected, or at least make no kernel read out of bounds."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcf
from fastcf import InputError
from fastcf.serialization import archive
from tests.helpers import samples
from tests.helpers.released_files import (
    FORMAT_1_DIRECTORY,
    FORMAT_1_NAMES,
    RESAVED_DIRECTORY,
    assert_format_1_answers,
)

pytestmark = pytest.mark.kernels

ARRAY_EDITS = {
    "drop a row": lambda array: array[:-1],
    "drop a column": lambda array: array[..., :-1],
    "drop all rows": lambda array: array[:0],
    "change the dtype": lambda array: array.astype(np.complex64),
    "exceed the range": lambda array: (
        array + np.array(1000 if array.dtype.kind in "iu" else np.inf).astype(array.dtype)
    ),
    "negate": lambda array: -array - 2 if array.dtype.kind == "i" else array,
    "reverse": lambda array: array[::-1],
}


def run_requests(model, is_cluster_fit):
    user = model.data_.user_ids[0]
    item = model.data_.item_ids[-1]
    model.recommend_for([item], [1])
    model.similar_items()
    if not is_cluster_fit:  # these need the users' rows
        model.explain(user, item)
        model.recommend(n=3)


def generate_edited_trees(tree):
    """Yield copies of a JSON tree, each with one value changed."""
    keys = ()
    if isinstance(tree, dict):
        keys = list(tree)
    elif isinstance(tree, list):
        keys = range(min(2, len(tree)))
    for key in keys:
        for value in (None, -1, 10**9, "x", *generate_edited_trees(tree[key])):
            edited_tree = tree.copy()
            edited_tree[key] = value
            yield edited_tree


def count_rejected_headers(path, section_names, run_request, monkeypatch):
    header, arrays = archive.read_archive(path)
    rejected_count = 0
    for sections in generate_edited_trees({name: header[name] for name in section_names}):
        edited_file = header | sections, arrays
        monkeypatch.setattr(archive, "read_archive", lambda _, file=edited_file: file)
        try:
            run_request(fastcf.load(path))
        except InputError:
            rejected_count += 1
    return rejected_count


@pytest.mark.slow
@settings(max_examples=150)
@given(
    directory=st.sampled_from([FORMAT_1_DIRECTORY, RESAVED_DIRECTORY]),
    position=st.floats(0, 1, exclude_max=True),
    flipped_bits=st.integers(0, 255),
)
def test_load_rejects_or_ignores_a_changed_byte(
    tmp_path_factory, directory, position, flipped_bits
):
    """With no flipped bit, the file is truncated at that position."""
    content = bytearray((directory / "tagrec.npz").read_bytes())
    offset = int(position * len(content))
    content[offset] ^= flipped_bits
    path = tmp_path_factory.getbasetemp() / "model.npz"
    path.write_bytes(content if flipped_bits else content[:offset])
    with contextlib.suppress(InputError):
        assert_format_1_answers(fastcf.load(path), "tagrec")
        assert flipped_bits


@pytest.mark.slow
@pytest.mark.parametrize("directory", [FORMAT_1_DIRECTORY, RESAVED_DIRECTORY], ids=["1", "2"])
@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_load_validates_arrays(name, directory, tmp_path):
    is_cluster_fit = name.endswith("-cluster")
    run_requests(fastcf.load(directory / f"{name}.npz"), is_cluster_fit)
    with np.load(directory / f"{name}.npz") as file:
        arrays = dict(file)
    array_names = arrays.keys() - {"header"}
    rejected_count = 0
    for array_name in array_names:
        for edit_array in ARRAY_EDITS.values():
            np.savez(
                tmp_path / "model.npz", **arrays | {array_name: edit_array(arrays[array_name])}
            )
            try:
                run_requests(fastcf.load(tmp_path / "model.npz"), is_cluster_fit)
            except InputError:
                rejected_count += 1
    assert rejected_count >= 3 * len(array_names)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["bayesiantagrec", "tagrec-cluster", "tagicofi", "cfui", "fusion", "tagease-text", "plsa"],
)
def test_load_validates_format_2_header(name, monkeypatch):
    def run_request(model):
        model.recommend_for(model.data_.item_ids[:2], [1])
        model.recommend(exclude_seen=False)

    path = RESAVED_DIRECTORY / f"{name}.npz"
    assert (
        count_rejected_headers(path, ["data", "scorer", "remote"], run_request, monkeypatch) > 200
    )


@pytest.mark.slow
def test_load_validates_tag_blend_header(tmp_path, monkeypatch):
    def run_request(model):
        model.recommend_for([1, 2], n=3)
        model.suggest_tags(3, 4)

    data = samples.generate_implicit_dataset(users=12, items=16)[0]
    path = tmp_path / "model.npz"
    fastcf.TagBlend(rank=2).fit(data).save(path)
    assert count_rejected_headers(path, ["scorer"], run_request, monkeypatch) > 200


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "upgrade fastcf"),
        ({"model": "os.system"}, "the model 'os.system'"),
        ({"parameters": {"rank": 9}}, "damaged.*9"),
        ({"scale": [1]}, "scale"),
    ],
)
def test_load_names_the_invalid_header_value(tmp_path, changes, message):
    header, arrays = archive.read_archive(FORMAT_1_DIRECTORY / "tagrec.npz")
    header_bytes = np.frombuffer(json.dumps(header | changes).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", header=header_bytes, **arrays)
    with pytest.raises(InputError, match=message):
        fastcf.load(tmp_path / "model.npz")


def test_load_never_unpickles(tmp_path):
    class TouchOnUnpickle:
        def __reduce__(self):
            return Path.touch, (tmp_path / "marker",)

    np.savez(tmp_path / "model.npz", header=np.array([TouchOnUnpickle()]))
    with pytest.raises(InputError, match="not a fastcf model"):
        fastcf.load(tmp_path / "model.npz")
    assert not (tmp_path / "marker").exists()
