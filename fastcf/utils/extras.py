"""Optional dependencies."""

import importlib
from types import ModuleType

from fastcf.utils.errors import InputError


def import_optional(module_name: str, extra: str) -> ModuleType:
    """Import `module_name`, or raise InputError naming the package `extra` that installs it."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise InputError(
            f"this feature requires {module_name} ({error}); in fastcf's source directory, run: "
            f"pip install '.[{extra}]'"
        ) from None
