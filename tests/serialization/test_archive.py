"""Model files in file objects, and model files of newer releases."""

import gzip
import io
import json
import pickle
import tempfile

import numpy as np
import pytest

import fastcf
from fastcf import InputError
from fastcf.serialization import archive


class ShortStream(io.RawIOBase):
    """An unbuffered, unseekable file that transfers at most 100 bytes in a call."""

    def __init__(self):
        self.content = bytearray()

    def readable(self):
        return True

    def writable(self):
        return True

    def write(self, data):
        self.content += data[:100]
        return len(data[:100])

    def readinto(self, buffer):
        count = min(100, len(buffer), len(self.content))
        buffer[:count] = self.content[:count]
        del self.content[:count]
        return count


@pytest.fixture
def model():
    return fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], ["a", "a", "b"])))


def assert_same_recommendations(actual, expected):
    assert actual.recommend().to_records() == expected.recommend().to_records() != []


@pytest.mark.parametrize(
    "open_file", [io.BytesIO, tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile]
)
def test_save_and_load_accept_a_seekable_file_and_leave_it_open(model, open_file):
    with open_file() as file:
        model.save(file)
        file.seek(0)
        assert_same_recommendations(fastcf.load(file), model)
        assert not file.closed


def test_save_and_load_accept_an_unseekable_file(model):
    stream = ShortStream()
    model.save(stream)
    assert_same_recommendations(fastcf.load(stream), model)


def test_save_and_load_accept_a_gzip_file(tmp_path, model):
    with gzip.open(tmp_path / "model.npz.gz", "wb") as file:
        model.save(file)
    with gzip.open(tmp_path / "model.npz.gz") as file:
        assert_same_recommendations(fastcf.load(file), model)


@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_save_to_an_open_file_loads_from_its_path(tmp_path, model, mode):
    with (tmp_path / "model.npz").open(mode) as file:
        model.save(file)
        assert_same_recommendations(fastcf.load(tmp_path / "model.npz"), model)


def test_save_and_load_reject_anything_but_a_path_or_a_usable_binary_file(tmp_path, model):
    closed_file = io.BytesIO()
    closed_file.close()
    for argument in (io.StringIO(), closed_file, b"PK", None):
        with pytest.raises(InputError, match="open in 'wb' mode"):
            model.save(argument)
        with pytest.raises(InputError, match="open in 'rb' mode"):
            fastcf.load(argument)
    with (tmp_path / "file").open("wb") as file, pytest.raises(InputError, match="cannot read"):
        fastcf.load(file)


def test_load_reports_a_corrupt_file_object():
    with pytest.raises(InputError, match="the BytesIO object is damaged"):
        fastcf.load(io.BytesIO(b"PK"))


def increment_version(header, arrays):
    header.clear()
    header.update(format="fastcf", version=archive.FORMAT_VERSION + 1)
    arrays["strings"] = np.array(["a dtype that this release rejects"])


@pytest.mark.parametrize(
    "apply_change",
    [
        increment_version,
        lambda header, _: header.update(model="FutureModel"),
        lambda header, _: header["parameters"].update(future_parameter=1),
        lambda header, _: header["scorer"].update(record="FutureScorer"),
        lambda header, _: header["data"]["fields"].update(future_field=1),
        lambda header, _: header.update(scorer={"future_encoding": 1}),
    ],
)
def test_load_reports_a_file_of_a_newer_release(tmp_path, model, apply_change):
    model.save(tmp_path / "model.npz")
    header, arrays = archive.read_archive(tmp_path / "model.npz")
    apply_change(header, arrays)
    header_bytes = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", header=header_bytes, **arrays)
    with pytest.raises(InputError, match="upgrade fastcf") as error:
        fastcf.load(tmp_path / "model.npz")
    assert "damaged" not in str(error.value)


def test_unpickle_reports_a_newer_release(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", archive.FORMAT_VERSION + 1)
        content = pickle.dumps(model)
    with pytest.raises(InputError, match="newer release"):
        pickle.loads(content)
