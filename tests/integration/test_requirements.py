"""The version bounds and environment markers of pyproject.toml."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = [Requirement(line) for line in PROJECT["dependencies"]]
NUMBA_VERSIONS = [Version(f"0.{minor}.1") for minor in range(55, 100)]


def select_numba_version(sys_platform, platform_machine):
    """Return the newest of NUMBA_VERSIONS that pip may install on that platform."""
    environment = {"sys_platform": sys_platform, "platform_machine": platform_machine}
    specifier = SpecifierSet()
    for requirement in REQUIREMENTS:
        applies = requirement.marker is None or requirement.marker.evaluate(environment)
        if requirement.name == "numba" and applies:
            specifier &= requirement.specifier
    return max(specifier.filter(NUMBA_VERSIONS))


def test_numba_marker_selects_the_last_wheel_on_intel_macs():
    assert select_numba_version("darwin", "x86_64").minor == 62


@pytest.mark.parametrize("platform", [("darwin", "arm64"), ("linux", "x86_64"), ("win32", "AMD64")])
def test_numba_upper_bound_is_the_newest_tested_version(platform):
    newest_version = select_numba_version(*platform)
    assert newest_version.minor == 68
    assert Version(numba.__version__).minor <= newest_version.minor


def test_lowest_constraints_pin_every_lower_bound():
    command = [sys.executable, ".ci/lowest.py"]
    constraints = subprocess.check_output(command, cwd=ROOT, text=True).split()
    expected = {
        f"{requirement.name}=={specifier.version}"
        for requirement in REQUIREMENTS
        for specifier in requirement.specifier
        if specifier.operator == ">="
    }
    assert "numba==0.62" in expected
    assert expected <= set(constraints)
