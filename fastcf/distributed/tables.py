"""Opens the input tables as Dask frames, and resolves the options that all partitions must share."""

import functools
import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastcf.data.ids import INT64_MAX
from fastcf.data.times import align_time_units
from fastcf.distributed.columns import (
    TimeFormat,
    infer_tag_separator,
    infer_time_format,
    summarize_partitions,
)
from fastcf.io.schema import roles
from fastcf.io.schema.extraction import convert_index_to_columns
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.profiling import ColumnProfiler, summarize_column
from fastcf.io.schema.role_names import ID_ROLES
from fastcf.utils.errors import InputError
from fastcf.utils.extras import import_optional


class DaskTable(NamedTuple):
    frame: Any  # a Dask frame whose columns are named by their roles
    options: TableOptions  # with which any subset of the rows is parsed as the whole would be
    used_roles: frozenset[str]
    time_format: TimeFormat | None


def open_tables(sources: dict[str, Any], options: TableOptions) -> tuple[dict[str, DaskTable], int]:
    """Open each source that is not None.

    Args:
        sources: a Dask frame or a Parquet path, by table name.
        options: the caller's.

    Returns:
        The tables by name, with their times as dates; and the unit of numeric times, or 0.
    """
    sources = {name: source for name, source in sources.items() if source is not None}
    options = replace(options, numbered_tables=tuple(sources))
    tables = {name: _open_table(name, source, options) for name, source in sources.items()}
    options.validate_options_used({name: table.used_roles for name, table in tables.items()})
    return _parse_time_columns(tables)


def _open_table(name: str, source: Any, options: TableOptions) -> DaskTable:
    frame = convert_index_to_columns(_read_frame(name, source))
    labels = list(frame.columns)
    profiler = ColumnProfiler(functools.partial(_read_column, frame))
    assignment = roles.assign_frame_roles(name, list(map(str, labels)), profiler, options, name)
    roles_by_label = {labels[index]: role for role, index in assignment.indices.items()}
    frame = frame[list(roles_by_label)].rename(columns=roles_by_label)

    for role in assignment.indices.keys() & ID_ROLES:
        # One id beyond int64 makes all ids text, which other partitions cannot detect.
        if frame[role].dtype == np.uint64 and frame[role].max().compute() > INT64_MAX:
            frame = frame.assign(**{role: frame[role].astype(str)})

    tag_separator = options.tag_separator
    if tag_separator is None and "tag" in frame and frame["tag"].dtype.kind not in "iuf":
        tag_separator = infer_tag_separator(frame["tag"], assignment.labels_by_role["tag"], name)

    time_format = None
    if "time" in frame:
        sentinels = options.build_sentinels(name).get("time")
        time_format = infer_time_format(frame["time"], name, sentinels, options.day_first)
    missing_values = options.get_missing_values(name)
    if time_format:  # it applies the time column's sentinels itself
        missing_values.pop("time", None)

    partition_options = replace(
        options,
        columns={role: role for role in assignment.indices},
        tag_separator=tag_separator,
        missing_values=missing_values,
    )
    return DaskTable(frame, partition_options, assignment.used_roles, time_format)


def _read_frame(name: str, source: Any) -> Any:
    """Return the Dask frame of `source`, which is one already or is one or more Parquet paths."""
    dask_dataframe = import_optional("dask.dataframe", "dask")
    if isinstance(source, dask_dataframe.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike | list):
        raise InputError(
            f"{name} must be a Dask frame or a Parquet path, got {type(source).__name__}"
        )
    try:
        return dask_dataframe.read_parquet(source, split_row_groups="adaptive", blocksize="16MB")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {source} as Parquet: {error}") from None


def _read_column(frame: Any, index: int, row_limit: int | None) -> Any:
    """Return a column's first `row_limit` cells or, for None, a summary of all its cells."""
    column = frame[frame.columns[index]]
    if row_limit is not None:
        first_partition = column.partitions[0]
        return first_partition.map_partitions(lambda cells: cells.head(row_limit)).compute()
    summaries = summarize_partitions(summarize_column, column)
    return [cell for summary in summaries for cell in summary]


def _parse_time_columns(tables: dict[str, DaskTable]) -> tuple[dict[str, DaskTable], int]:
    """Return the tables with their times as dates, and the unit of those that were numbers."""
    formats = {name: table.time_format for name, table in tables.items() if table.time_format}
    samples = {name: time_format.reference for name, time_format in formats.items()}
    references = align_time_units(samples)
    parsed_tables = dict(tables)
    for name, reference in references.items():
        frame = tables[name].frame
        time_format = formats[name]._replace(reference=reference)
        times = frame["time"].map_partitions(
            time_format.parse_partition, meta=("time", "datetime64[ns]")
        )
        parsed_tables[name] = tables[name]._replace(frame=frame.assign(time=times))
    units = [reference.unit for reference in references.values() if reference.unit]
    return parsed_tables, units[0] if units else 0
