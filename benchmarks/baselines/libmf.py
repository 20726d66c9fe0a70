"""cjlin1/libmf, through the shared library that FASTCF_LIBMF names."""

import ctypes
import os

import numpy as np
import pytest

from benchmarks.baselines import DEFAULT_RANK, THREAD_COUNT
from benchmarks.datasets import Table


# The three structures mirror mf_problem, mf_parameter and mf_model of mf.h.
class _Problem(ctypes.Structure):
    _fields_ = (
        ("m", ctypes.c_int),
        ("n", ctypes.c_int),
        ("nnz", ctypes.c_longlong),
        ("R", ctypes.c_void_p),
    )


class _Parameter(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("fun", "k", "nr_threads", "nr_bins", "nr_iters")),
        *((name, ctypes.c_float) for name in ("lambda_p1", "lambda_p2", "lambda_q1", "lambda_q2")),
        *((name, ctypes.c_float) for name in ("eta", "alpha", "c")),
        *((name, ctypes.c_bool) for name in ("do_nmf", "quiet", "copy_data")),
    )


class _Model(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("fun", "m", "n", "k")),
        ("b", ctypes.c_float),
        ("P", ctypes.POINTER(ctypes.c_float)),
        ("Q", ctypes.POINTER(ctypes.c_float)),
    )


def _load_library() -> ctypes.CDLL:
    path = os.environ.get("FASTCF_LIBMF")
    if not path:
        pytest.skip("set FASTCF_LIBMF to LIBMF's shared library")
    library = ctypes.CDLL(path)
    library.mf_get_default_param.restype = _Parameter
    library.mf_train.restype = ctypes.POINTER(_Model)
    return library


class Libmf:
    """LIBMF's SGD, fitted by the constructor. It ignores `taggings`."""

    def __init__(
        self,
        ratings: Table,
        taggings: Table | None = None,
        step_count: int = 10,
        penalty: float = 0.03,
    ) -> None:
        library = _load_library()
        parameters = library.mf_get_default_param()
        parameters.k = DEFAULT_RANK
        parameters.nr_threads = THREAD_COUNT
        parameters.nr_iters = step_count
        parameters.lambda_p2 = penalty
        parameters.lambda_q2 = penalty
        parameters.quiet = True
        nodes = np.rec.fromarrays(ratings, dtype="i4,i4,f4")
        user_count = int(ratings[0].max()) + 1
        item_count = int(ratings[1].max()) + 1
        problem = _Problem(user_count, item_count, len(nodes), nodes.ctypes.data)
        model_pointer = library.mf_train(ctypes.byref(problem), parameters)
        model = model_pointer.contents
        self.mean = model.b
        self.user_factors = np.ctypeslib.as_array(model.P, (model.m, model.k)).copy()
        self.item_factors = np.ctypeslib.as_array(model.Q, (model.n, model.k)).copy()
        library.mf_destroy_model(ctypes.byref(model_pointer))

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Predict ratings. A pair with an id that had no training rating gets the mean."""
        user_factors = self.user_factors.take(users, axis=0, mode="clip")
        item_factors = self.item_factors.take(items, axis=0, mode="clip")
        products = np.einsum("ij,ij->i", user_factors, item_factors)
        is_in_range = (users < len(self.user_factors)) & (items < len(self.item_factors))
        return np.where(is_in_range & ~np.isnan(products), products, self.mean)
