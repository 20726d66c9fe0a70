"""Digests of Python objects that cover the user's code, and are stable across processes.

cloudpickle finds the globals and closure variables that a function uses, and serializes them. Its
output also contains file names, line numbers and random class ids, which are omitted here.
"""

import contextlib
import functools
import hashlib
import inspect
import secrets
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from fastcf.utils.digests import compute_source_digest

# What a function's result depends on, apart from its code and arguments.
FUNCTION_ATTRIBUTES = ("__globals__", "__closure__", "__defaults__", "__kwdefaults__")
# Class attributes that `abc`, Python 3.14 and `Model` derive from the class definition.
DERIVED_CLASS_ATTRIBUTES = ("_abc_impl", "__annotate_func__", "parameter_specs")
# Never user code, wherever they are installed. Pickling cloudpickle by value would not terminate.
LIBRARY_PACKAGES = frozenset({"fastcf", "cloudpickle", *sys.builtin_module_names})


def compute_fingerprint(value: object) -> str:
    """Return a digest of `value`, of the user's code that it uses, and of that code's source files.

    A value that cannot be pickled gets a random digest, since it cannot be compared with a later one.
    """
    digest = hashlib.sha256()
    pickler = _FingerprintPickler(SimpleNamespace(write=digest.update))
    try:
        pickler.dump(value)
    except Exception:
        return secrets.token_hex()
    for module_name in sorted(pickler.module_names & sys.modules.keys()):
        digest.update(compute_source_digest(module_name, _is_user_source_file).encode())
    return digest.hexdigest()


class _FingerprintPickler(cloudpickle.Pickler):
    """Pickles the user's classes and functions by value. The output is only hashed, never loaded."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.module_names: set[str] = set()  # of the pickled modules, classes and functions

    def persistent_id(self, value: Any) -> Any:
        """Return a canonical form of `value`, or None if its pickle is already canonical."""
        if type(value) is str:
            return sys.intern(value)  # pickle memoizes by identity
        if type(value) in (set, frozenset):
            return "set", sorted(value, key=repr)
        if isinstance(value, ModuleType):
            self.module_names.add(value.__name__)
            return "module", value.__name__
        if isinstance(value, functools.cached_property):  # holds a lock in Python 3.11
            return "cached_property", value.func
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # A notebook cell gets a new file name on every run.
            code = value.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](code)
        if not isinstance(value, type | FunctionType):
            return NotImplemented
        self.module_names.add(value.__module__)
        module = sys.modules.get(value.__module__)
        if module and _is_library(module):
            return super().reducer_override(value)
        if isinstance(value, type):
            return _reduce_class(value)
        with _pickle_by_value(module):
            _, _, (_, attributes), *_ = super().reducer_override(value)
        state = [attributes[name] for name in FUNCTION_ATTRIBUTES]
        return tuple, (value.__module__, value.__qualname__, value.__code__), state


def _reduce_class(user_class: type) -> tuple[Any, ...]:
    """Return a reduce value that holds the name, bases, methods and constants of `user_class`."""
    attributes = {
        name: attribute
        for name, attribute in vars(user_class).items()
        if name not in DERIVED_CLASS_ATTRIBUTES
        and (inspect.isfunction(attribute) or not name.startswith("__"))
    }
    return tuple, (user_class.__module__, user_class.__qualname__, user_class.__bases__), attributes


@contextlib.contextmanager
def _pickle_by_value(module: ModuleType | None) -> Iterator[None]:
    """Make cloudpickle treat the functions of an importable `module` like those of a notebook."""
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


@functools.cache
def _get_installation_directories() -> tuple[str, ...]:
    return tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def _is_library(module: ModuleType) -> bool:
    """Return whether `module` is in LIBRARY_PACKAGES, the standard library or site-packages."""
    if module.__name__.partition(".")[0] in LIBRARY_PACKAGES:
        return True
    return str(getattr(module, "__file__", "")).startswith(_get_installation_directories())


def _is_user_source_file(module: ModuleType) -> bool:
    return bool(getattr(module, "__file__", None)) and not _is_library(module)
