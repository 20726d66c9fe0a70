"""The kernel cache: its keys, and processes that share its directory."""

import sys
from types import SimpleNamespace

import pytest

from fastcf.kernels.runtime import cache, layout
from fastcf.utils import limits
from tests.helpers.processes import run_script

LINUX_ONLY = pytest.mark.skipif(sys.platform != "linux", reason="uses resource limits")

# Calls a kernel that has one compiled signature per row width.
DEFINE_CHECK_KERNEL = """
import numpy as np
from fastcf.kernels.sampling.features import sum_rows

def check_kernel(width):
    matrix = np.array([0, 2], np.int32), np.array([0, 1], np.int32), np.ones(2, np.float32)
    assert sum_rows(matrix, np.ones((2, width), np.float32)).tolist() == [[2] * width]
"""
# A mock, since file permissions do not apply to root.
MOCK_READ_ONLY_DIRECTORY = """
import tempfile

def raise_permission_error(*args, **kwargs):
    raise PermissionError

tempfile.TemporaryFile = raise_permission_error
"""
LIMIT_FILE_SIZE = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


@pytest.fixture
def run_kernel(tmp_path):
    """A function that calls the kernel in a new process, cached in `tmp_path`, and returns its output."""

    def run_in_subprocess(setup="", statements="check_kernel(16)"):
        return run_script(setup + DEFINE_CHECK_KERNEL + statements, NUMBA_CACHE_DIR=str(tmp_path))

    return run_in_subprocess


def test_cache_key_covers_constants_outside_the_kernels(tmp_path, monkeypatch):
    compute_digest = cache._compute_module_digest.__wrapped__
    original_digest = compute_digest(layout.__name__)
    (tmp_path / "limits.py").write_text("MAX_ROWS = 1")
    monkeypatch.setattr(limits, "__file__", str(tmp_path / "limits.py"))
    assert compute_digest(layout.__name__) != original_digest


def test_cache_key_covers_abi_flags(monkeypatch):
    kernel_cache = cache.KernelCache(layout.allocate_scratch.py_func)
    codegen = SimpleNamespace(magic_tuple=tuple)
    file_names = set()
    for abi_flags in ("", "t", "d"):
        monkeypatch.setattr(sys, "abiflags", abi_flags, raising=False)
        file_names.add(kernel_cache._build_file_name((), codegen))
    assert len(file_names) == 3


@pytest.mark.slow
@LINUX_ONLY
def test_cache_keeps_signatures_of_concurrent_processes(run_kernel):
    """A second process compiles and saves between the first one's cache miss and its save."""
    setup = f"""
import subprocess, sys
from fastcf.kernels.runtime.cache import KernelCache

save_overload = KernelCache.save_overload

def save_after_other_process(*args):
    subprocess.run([sys.executable, "-c", {DEFINE_CHECK_KERNEL + "check_kernel(32)"!r}], check=True)
    save_overload(*args)

KernelCache.save_overload = save_after_other_process
"""
    assert "compiling" in run_kernel(setup)
    assert "compiling" not in run_kernel(statements="check_kernel(16); check_kernel(32)")


@pytest.mark.slow
@LINUX_ONLY
@pytest.mark.parametrize("remaining_fraction", [0, 0.5])
def test_cache_replaces_truncated_file(run_kernel, tmp_path, remaining_fraction):
    run_kernel()
    for path in tmp_path.rglob("*.nbc"):
        content = path.read_bytes()
        path.write_bytes(content[: int(remaining_fraction * len(content))])
    assert "compiling" in run_kernel()
    assert "compiling" not in run_kernel()


@pytest.mark.slow
@LINUX_ONLY
def test_cache_ignores_write_error(run_kernel):
    assert "compiling" in run_kernel(LIMIT_FILE_SIZE)
    assert "compiling" in run_kernel()


@pytest.mark.slow
@LINUX_ONLY
def test_cache_reads_read_only_directory_and_reports_it_on_a_miss(run_kernel):
    assert "set NUMBA_CACHE_DIR" in run_kernel(MOCK_READ_ONLY_DIRECTORY)
    assert "later runs reuse them" in run_kernel()
    assert "compiling" not in run_kernel(MOCK_READ_ONLY_DIRECTORY)


@pytest.mark.slow
@LINUX_ONLY
def test_compile_notice_tolerates_missing_stderr(run_kernel):
    output = run_kernel("import sys; sys.stderr = None", "check_kernel(16); print('done')")
    assert output == "done\n"


@pytest.mark.slow
@LINUX_ONLY
def test_compile_command_caches_all_kernels_of_a_model(tmp_path):
    compile_script = """
from fastcf.cli import main
main(["compile", "--model", "tagrec"], standalone_mode=False)
"""
    fit_script = """
import fastcf
train, test = fastcf.synthetic(20_000, 5000, 1_500_000).split()
model = fastcf.TagRec().fit(train)
model.recommend()
model.predict(1, 2)
model.recommend_for([3])
fastcf.evaluate(model, test)
"""
    assert "compiling" in run_script(compile_script, NUMBA_CACHE_DIR=str(tmp_path))
    assert "compiling" not in run_script(fit_script, NUMBA_CACHE_DIR=str(tmp_path))
