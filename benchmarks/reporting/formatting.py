"""Formats measurements for Markdown tables. NaN stands for a value that was not measured."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from benchmarks.reporting.results import BenchmarkResult

NOT_MEASURED = "not measured"
SIGNIFICANT_DIGITS = 2


def format_value(value: float | str, format_spec: str = "") -> str:
    """Return `format(value, format_spec)`. Text is returned unchanged."""
    if isinstance(value, str):
        return value
    return NOT_MEASURED if math.isnan(value) else format(value, format_spec)


def format_number(value: float, digit_count: int = SIGNIFICANT_DIGITS) -> str:
    """Format `value` with at least `digit_count` significant digits, and no exponent."""
    if not math.isfinite(value) or value == 0:
        return format_value(value, "g")
    rounded = float(f"{value:.{digit_count}g}")
    exponent = math.floor(math.log10(abs(rounded)))
    decimal_count = max(0, digit_count - 1 - exponent)
    return f"{value:,.{decimal_count}f}"


def format_duration(seconds: float | str) -> str:
    """Format `seconds` in s, ms or µs. Text is returned unchanged."""
    if isinstance(seconds, str) or math.isnan(seconds):
        return format_value(seconds)
    if seconds >= 0.1:
        return f"{format_number(seconds)} s"
    if seconds >= 1e-3:
        return f"{format_number(seconds * 1e3)} ms"
    return f"{format_number(seconds * 1e6)} µs"


def format_metric(value: float, decimal_count: int = 4) -> str:
    return format_value(value, f".{decimal_count}f")


def format_comparison(result: BenchmarkResult) -> list[str]:
    """Return the cells of a runtime comparison: fastcf's time, the baseline's and the speedup."""
    return [
        format_duration(result["seconds"]),
        format_duration(result["baseline seconds"]),
        format_number(result["speedup"]),
    ]


def format_machine(machine: Mapping[str, Any]) -> str:
    return f"{machine['core_count']} cores of {machine['cpu']}, with {machine['instruction_set']}"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header_line, *row_lines = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    separator_line = "|---" * len(header) + "|"
    return "\n".join([header_line, separator_line, *row_lines])
