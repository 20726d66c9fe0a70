"""`download`, with a loopback server as a mock of the publisher."""

import functools
import hashlib
import http.server
import threading
import zipfile

import pytest

import fastcf
from fastcf.io import downloads
from tests.helpers.cli import run_command


@pytest.fixture
def server_directory(tmp_path, monkeypatch):
    for collection in ("movielens", "hetrec2011"):
        (tmp_path / collection).mkdir()
    with zipfile.ZipFile(tmp_path / "movielens/ml-1m.zip", "w") as archive:
        archive.writestr("ml-1m/ratings.dat", "1::2::5::9\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(downloads, "PUBLISHER_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path
        server.shutdown()


def test_download_verifies_and_caches_archive(server_directory, monkeypatch):
    archive_path = server_directory / "movielens/ml-1m.zip"
    monkeypatch.setitem(
        downloads.CHECKSUMS, "ml-1m", f"md5:{hashlib.md5(archive_path.read_bytes()).hexdigest()}"
    )
    path = run_command("download", "ml-1m", "--cache", server_directory / "cache").strip()
    assert fastcf.read(path).n_ratings == 1
    archive_path.unlink()
    assert "GroupLens" in run_command(
        "download", "ml-1m", "--cache", server_directory / "cache", "--json"
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("ml-1m", "does not match"), ("ml-10m", "404"), ("hetrec2011-delicious-2k", "complete zip")],
)
def test_download_reports_and_deletes_invalid_archive(server_directory, name, message):
    (server_directory / "hetrec2011/hetrec2011-delicious-2k.zip").write_text("<html>sign in</html>")
    assert message in run_command(
        "download", name, "--cache", server_directory / "cache", exit_code=1
    )
    assert not list((server_directory / "cache").iterdir())
