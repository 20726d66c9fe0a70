import signal
import subprocess
import sys

import pytest

from tests.helpers.released_files import FORMAT_1_DIRECTORY

SCRIPT = """
import fastcf, resource, signal
model = fastcf.TagRec().fit(fastcf.synthetic())
model.recommend(1)
signal.signal(signal.SIGXFSZ, signal.{handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
model.save({path!r})
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="uses resource limits")
@pytest.mark.parametrize(
    ("handler", "exit_status", "file_count"),
    [("SIG_IGN", 1, 1), ("SIG_DFL", -getattr(signal, "SIGXFSZ", 0), 2)],
    ids=["full disk", "killed"],
)
def test_failed_save_preserves_the_previous_file(tmp_path, handler, exit_status, file_count):
    path = tmp_path / "model.npz"
    previous_content = (FORMAT_1_DIRECTORY / "biases.npz").read_bytes()
    path.write_bytes(previous_content)
    script = SCRIPT.format(handler=handler, path=str(path))
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True).returncode
        == exit_status
    )
    assert path.read_bytes() == previous_content
    assert len(list(tmp_path.iterdir())) == file_count
