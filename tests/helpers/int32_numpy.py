"""A mock of NumPy 1 on Windows, whose default integer is int32.

Only functions are mocked. The methods `sum` and `cumsum` of an array cannot be.
"""

import functools
import sys
from types import ModuleType

import numpy as np

# For each mocked function, the position of its `dtype` parameter.
DTYPE_POSITIONS = {"arange": 3, "array": 1, "asarray": 1, "full": 2, "cumsum": 2, "sum": 2}
# The positions of the arguments that determine the default dtype, if not just the first.
VALUE_POSITIONS = {"arange": slice(3), "full": slice(1, 2)}


def has_explicit_int64(value):
    if isinstance(value, list | tuple):
        return any(map(has_explicit_int64, value))
    return (hasattr(value, "dtype") and value.dtype == np.int64) or hasattr(value, "to_numpy")


def mock_function(name):
    function = getattr(np, name)

    @functools.wraps(function)
    def call_with_int32_default(*args, **kwargs):
        result = function(*args, **kwargs)
        dtype = kwargs.get("dtype", dict(enumerate(args)).get(DTYPE_POSITIONS[name]))
        values = args[VALUE_POSITIONS.get(name, slice(1))]
        is_default = dtype is int or (dtype is None and not has_explicit_int64(values))
        if not is_default or result.dtype != np.int64:
            return result
        narrowed = result.astype(np.int32)
        # A sum wraps around, whereas a Python integer that does not fit selects int64.
        return narrowed if name.endswith("sum") or np.array_equal(narrowed, result) else result

    return call_with_int32_default


def use_int32_default(monkeypatch):
    """Replace `np` with the mock in every imported module of fastcf."""
    mock = ModuleType("numpy")
    vars(mock).update(vars(np))
    vars(mock).update({name: mock_function(name) for name in DTYPE_POSITIONS})
    for name, module in list(sys.modules.items()):
        if name.startswith("fastcf.") and getattr(module, "np", None) is np:
            monkeypatch.setattr(module, "np", mock)
