"""Atomic replacement: temporary files of killed and of concurrent writers, and files in use."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import fastcf
from fastcf import InputError
from fastcf.io.atomic import open_atomic

WRITER_SCRIPT = """
import sys
from fastcf.io.atomic import open_atomic
with open_atomic(sys.argv[1]) as file:
    file.write(b"child")
    print(flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def model():
    return fastcf.Popular().fit(fastcf.Dataset(interactions=([1, 2, 2], [7, 7, 9])))


@pytest.fixture
def writer_process(tmp_path):
    """A process that is in the middle of writing model.npz, until it receives a line."""
    command = [sys.executable, "-c", WRITER_SCRIPT, str(tmp_path / "model.npz")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.slow
def test_save_removes_the_temporary_file_of_a_killed_process(tmp_path, model, writer_process):
    writer_process.kill()
    writer_process.wait()
    assert len(list(tmp_path.glob(".*.part"))) == 1
    model.save(tmp_path / "model.npz")
    assert list_names(tmp_path) == ["model.npz"]


@pytest.mark.slow
def test_save_keeps_the_temporary_file_of_a_running_process(tmp_path, model, writer_process):
    model.save(tmp_path / "model.npz")
    writer_process.communicate(b"\n")
    assert writer_process.returncode == 0
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"child"]


@pytest.mark.parametrize("name", ["model.npz", "m[1].npz", "m" * 120])
def test_save_removes_only_stale_files_of_its_path(tmp_path, model, name):
    reused_pid = psutil.Process().pid
    stale_names = [f".{name[:100]}.0a1b2c3d.part", f".{name[:50]}.{reused_pid}-1-0a1b2c3d.part"]
    other_names = [".other.npz.0a1b2c3d.part", f".{name}.notes.part", f".{name}.v2.0a1b2c3d.part"]
    for file_name in stale_names + other_names:
        (tmp_path / file_name).touch()
    model.save(tmp_path / name)
    assert list_names(tmp_path) == sorted([name, *other_names])


def test_save_keeps_a_file_that_a_writer_on_another_host_has_locked(tmp_path, model):
    fcntl = pytest.importorskip("fcntl")
    temporary_path = tmp_path / ".model.npz.7-1-0a1b2c3d.part"
    with temporary_path.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        model.save(tmp_path / "model.npz")
    assert temporary_path.exists()


def test_open_atomic_supports_concurrent_threads(tmp_path):
    def write_content(index):
        with open_atomic(tmp_path / "file") as file:
            file.write(bytes([index]) * 1000)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(write_content, range(60)))
    assert list_names(tmp_path) == ["file"]
    assert len(set((tmp_path / "file").read_bytes())) == 1


@pytest.fixture
def windows_replace(monkeypatch):
    """Make a rename fail, as on Windows, while this process has either file open."""
    replace = Path.replace

    def replace_unless_open(source, target):
        if {source, target} & {Path(file.path) for file in psutil.Process().open_files()}:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)


@pytest.mark.usefixtures("windows_replace")
def test_save_over_an_open_file_keeps_it_and_names_the_cause(tmp_path, model):
    path = tmp_path / "model.npz"
    path.write_bytes(b"previous")
    with path.open("rb"), pytest.raises(InputError, match="open in another program") as error:
        model.save(path)
    assert isinstance(error.value, PermissionError)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


@pytest.mark.usefixtures("windows_replace")
def test_load_closes_its_file_after_success_and_after_an_error(tmp_path, model):
    path = tmp_path / "model.npz"
    path.write_bytes(b"not a model")
    with pytest.raises(InputError) as retained_error:
        fastcf.load(path)
    model.save(path)
    fastcf.load(path).without(users=1).save(path)
    assert fastcf.load(path).recommend(1).item.tolist() == [7, 9]
    assert "not a fastcf model" in str(retained_error.value)
