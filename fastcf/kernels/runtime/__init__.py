"""Compilation, caching, threading, SIMD and array layout. Only this package imports Numba."""
