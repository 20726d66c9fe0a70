"""The machine, the library versions and the commit of a benchmark run."""

import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import psutil

from benchmarks.paths import REPOSITORY_ROOT
from fastcf.kernels.runtime.simd import has_wide_registers

DEPENDENCIES = ("numba", "numpy", "scipy", "polars", "dask")
BASELINE_LIBRARIES = (
    "implicit",
    "irspack",
    "cmfrec",
    "myfm",
    "scikit-surprise",
    "lightfm-next",
    "rectools",
)


def get_machine() -> dict[str, str | int]:
    """Return the CPU model, its vector instruction set, the core count and the memory size."""
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo = cpuinfo_path.read_text() if cpuinfo_path.exists() else ""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo, re.MULTILINE))
    cpu = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # a virtual machine's model name often omits the generation
        cpu += f" (family {fields['cpu family']}, model {fields['model']})"
    if has_wide_registers():
        instruction_set = "AVX-512"
    elif "avx2" in fields.get("flags", "").split():
        instruction_set = "AVX2"
    else:
        instruction_set = "128-bit vectors"
    return {
        "cpu": cpu,
        "instruction_set": instruction_set,
        "core_count": psutil.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
    }


def get_versions() -> dict[str, str]:
    """Return the versions of Python, of the dependencies and of the installed baseline libraries."""
    versions = {"python": platform.python_version()}
    for name in DEPENDENCIES + BASELINE_LIBRARIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return versions


def get_commit() -> str:
    """Return the short hash of HEAD, with "-dirty" if the package or the benchmarks are modified."""
    commit = _run_git("rev-parse", "--short", "HEAD") or "unknown"
    is_dirty = _run_git("status", "--porcelain", "fastcf", "benchmarks", ":!benchmarks/results")
    return f"{commit}-dirty" if is_dirty else commit


def _run_git(*arguments: str) -> str:
    process = subprocess.run(
        ["git", *arguments], cwd=REPOSITORY_ROOT, capture_output=True, text=True
    )
    return process.stdout.strip()
