"""Infers formats from a whole column of a Dask frame, so that all partitions are parsed with them."""

import collections
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastcf.data.times import NO_TIME, Timestamps, convert_to_fitted_unit, parse_times
from fastcf.io.schema.missing_values import Sentinels
from fastcf.io.schema.patterns import NUMERAL
from fastcf.io.schema.raw_columns import flatten_lists
from fastcf.io.schema.tag_lists import count_tag_cells, infer_separator
from fastcf.kernels.runtime.layout import Array, Mask
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional

TIME_SAMPLE_SIZE = 100  # for each partition


def summarize_partitions(function: Callable[..., Any], column: Any, *arguments: Any) -> list[Any]:
    """Return `function(partition, *arguments)` for each partition of the Dask series `column`."""
    dask = import_optional("dask", "dask")
    summarize = dask.delayed(lambda partition: function(partition, *arguments), pure=False)
    return list(dask.compute(*map(summarize, column.to_delayed())))


def infer_tag_separator(column: Any, label: str, name: str) -> str:
    """Return the separator of the tags in a Dask series, whose name is `label` in the table `name`."""
    partition_counts = summarize_partitions(count_tag_cells, column, name)
    if None in partition_counts:
        return ""
    counts: collections.Counter[str] = collections.Counter()
    for partition_count in partition_counts:
        counts.update(partition_count)
    cells = np.array(list(counts), object)
    row_counts = np.fromiter(counts.values(), np.int64)
    return infer_separator(cells, row_counts, label, name, name)


class TimeFormat(NamedTuple):
    """What a partition of a time column needs to be parsed as the whole column would be."""

    name: str  # of the table
    sentinels: Sentinels | None
    day_first: bool | None
    sample: Any  # a pandas series of raw cells from every partition, with the extreme numbers
    reference: Timestamps  # the parsed sample, in the unit that the results must have

    def parse_partition(self, column: Any) -> Any:
        """Return a pandas series of raw times as datetime64[ns]."""
        pandas = import_optional("pandas", "dask")
        is_present = _find_present_cells(column, self.sentinels)
        cells = pandas.concat([column[is_present], self.sample], ignore_index=True)
        parsed = parse_times(cells, lambda _: f"{self.name}, time column", self.day_first)
        values = parsed.values
        if parsed.unit != self.reference.unit:
            values = convert_to_fitted_unit(parsed, self.reference)
        times = np.full(len(column), NO_TIME, np.int64)
        if values is not None:
            times[is_present] = values[: len(cells) - len(self.sample)]
        return pandas.Series(times.view("datetime64[ns]"), column.index, name=column.name)


class _TimeSummary(NamedTuple):
    sample: Any  # a pandas series
    day_orders: frozenset[bool]  # the values of `day_first` with which the partition can be parsed


def infer_time_format(
    column: Any, name: str, sentinels: Sentinels | None, day_first: bool | None
) -> TimeFormat | None:
    """Return the format of a Dask series of times, or None if its cells are dates or lists.

    Args:
        column: the time column of the table `name`.
        name: one of `DATA_TABLES`.
        sentinels: the values that mean "no time".
        day_first: None to infer the order of day and month from the column.
    """
    if column.dtype.kind == "M":
        return None
    summaries = summarize_partitions(_summarize_times, column, name, sentinels, day_first)
    if any(summary is None for summary in summaries):
        return None
    day_orders = frozenset.intersection(*(summary.day_orders for summary in summaries))
    if not day_orders:
        raise InputError(
            f"{name}, time column: some dates start with the day and others with the month; write "
            'YYYY-MM-DD. To ignore the column, pass columns={"time": None}'
        )
    if len(day_orders) == 1:
        (day_first,) = day_orders
    pandas = import_optional("pandas", "dask")
    sample = pandas.concat([summary.sample for summary in summaries], ignore_index=True)
    reference = parse_times(sample, lambda _: f"{name}, time column", day_first)
    return TimeFormat(name, sentinels, day_first, sample, reference)


def _find_present_cells(column: Any, sentinels: Sentinels | None) -> Mask:
    is_present: Mask = column.notna().to_numpy()
    return is_present if sentinels is None else is_present & ~sentinels.match_cells(column)


def _summarize_times(
    column: Any, name: str, sentinels: Sentinels | None, day_first: bool | None
) -> _TimeSummary | None:
    if flatten_lists(column)[1] is not None:
        return None
    column = column[_find_present_cells(column, sentinels)]
    rows: Array = np.arange(0, len(column), len(column) // TIME_SAMPLE_SIZE + 1, dtype=np.int64)
    day_orders = frozenset([True, False])
    if len(column) and NUMERAL.fullmatch(str(column.iloc[0])):
        numbers = import_optional("pandas", "dask").to_numeric(column, errors="coerce")
        if numbers.notna().any():
            rows = np.append(rows, [numbers.argmin(), numbers.argmax()])
    elif day_first is None:
        day_orders = _find_day_orders(column.drop_duplicates(), name)
    return _TimeSummary(column.iloc[rows], day_orders)


def _find_day_orders(column: Any, name: str) -> frozenset[bool]:
    """Return the values of `day_first` that parse `column`, or raise `InputError` if none does."""
    errors = {}
    for day_first in (True, False):
        try:
            parse_times(column, lambda _: f"{name}, time column", day_first)
        except InputError as error:
            errors[day_first] = error
    if len(errors) == 2:
        parse_times(column, lambda _: f"{name}, time column")  # names the cell that fits no order
        raise errors[True]
    return frozenset([True, False]).difference(errors)
