"""The modules that a source digest covers."""

import importlib
import sys

import pytest

from fastcf.utils.digests import compute_source_digest


@pytest.mark.parametrize(
    "statement",
    [
        "from digested.constants import SIZE",
        "from digested.constants import (\n    SIZE as ALIAS,\n)",
        "from .constants import SIZE",
        "import digested.constants",
    ],
)
def test_source_digest_covers_a_module_imported_for_a_constant(statement, tmp_path, monkeypatch):
    package = tmp_path / "digested"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "constants.py").write_text("SIZE = 1")
    (package / "unused.py").write_text("SIZE = 1")
    (package / "kernel.py").write_text(f'{statement}\n"""\nfrom ... to\n"""')
    monkeypatch.syspath_prepend(tmp_path)

    def compute_digest():
        return compute_source_digest(
            "digested.kernel", lambda module: module.__name__.startswith("digested.")
        )

    try:
        importlib.import_module("digested.kernel")
        importlib.import_module("digested.unused")
        original_digest = compute_digest()
        (package / "unused.py").write_text("SIZE = 2")
        assert compute_digest() == original_digest
        (package / "constants.py").write_text("SIZE = 2")
        assert compute_digest() != original_digest
    finally:
        for suffix in ("", ".kernel", ".unused", ".constants"):
            sys.modules.pop(f"digested{suffix}", None)
