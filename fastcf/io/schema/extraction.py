"""Reads the columns of a pandas, Polars or Arrow frame, or of a mapping."""

from collections.abc import Iterator, Mapping
from typing import Any

from fastcf.data.ids import is_polars
from fastcf.io.schema.column_source import ColumnSource
from fastcf.io.schema.raw_columns import LIST_TYPES, SAMPLE_ROW_COUNT, RawColumn, get_first_cells
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable


class FrameColumns(ColumnSource):
    """The columns of a frame or a mapping.

    Args:
        frame: a mapping of columns, or a value for which `is_frame` is True.
        source: names the table in errors.
    """

    is_typed = True

    def __init__(self, frame: Any, source: str) -> None:
        frame = load_frame(frame)
        if isinstance(frame, Mapping):
            frame = {label: materialize_iterator(column) for label, column in frame.items()}
        self._frame = frame
        self._labels = get_column_labels(frame)
        self.names = list(map(str, self._labels))
        self.source = source

    def read_cells(self, index: int, row_limit: int | None) -> RawColumn:
        frame = self._frame
        if hasattr(frame, "iloc"):  # by index, because pandas allows duplicate labels
            return frame.iloc[:, index]
        column = frame.column(index) if _is_arrow(frame) else frame[self._labels[index]]
        return convert_arrow_array(column[:row_limit]) if _is_arrow(column) else column

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, RawColumn]:
        if "item" in indices:
            self._validate_no_records(indices["item"])
        return {role: self.read_cells(index, None) for role, index in indices.items()}

    def locate_row(self, row: int) -> str:
        return f"{self.source}, row {row}"

    def _validate_no_records(self, index: int) -> None:
        """Raise `InputError`, with the code that flattens them, if a column has lists of records."""
        for cell in get_first_cells(self.read_cells(index, SAMPLE_ROW_COUNT)):
            if isinstance(cell, LIST_TYPES) and any(isinstance(value, Mapping) for value in cell):
                other_labels = list(self._labels)
                label = other_labels.pop(index)
                raise InputError(
                    f"{self.source}: the column {label!r} holds lists of records, but each item "
                    f"needs a row. In Polars, pass frame.explode({label!r}).unnest({label!r}); in "
                    f"pandas, pandas.json_normalize(frame.to_dict('records'), {label!r}, "
                    f"{other_labels})"
                )


def is_frame(value: object) -> bool:
    """Return whether `value` is a table with named columns, without evaluating a lazy one."""
    if hasattr(type(value), "columns"):
        return True
    is_column = hasattr(value, "dtype") or hasattr(value, "type")
    return not is_column and (hasattr(value, "__arrow_c_stream__") or hasattr(value, "columns"))


def load_frame(frame: Any) -> Any:
    """Return a frame or a mapping whose columns are in memory, and can be read more than once."""
    if is_polars(frame):
        return frame.collect() if hasattr(frame, "collect") else frame
    if hasattr(frame, "reset_index"):
        return convert_index_to_columns(frame)
    if hasattr(frame, "__arrow_c_stream__") and not hasattr(frame, "column_names"):
        import polars as pl

        check_polars_usable("reading an Arrow stream")
        return pl.DataFrame(frame)
    return frame


def get_column_labels(frame: Any) -> list[Any]:
    """Return the keys of the columns of a result of `load_frame`."""
    if isinstance(frame, Mapping):
        return list(frame)
    return list(frame.column_names if hasattr(frame, "column_names") else frame.columns)


def materialize_iterator(column: RawColumn) -> RawColumn:
    """Return an iterator as a list, and any other column unchanged."""
    return list(column) if isinstance(column, Iterator) else column


def convert_arrow_array(column: RawColumn) -> RawColumn:
    """Return an Arrow array as a NumPy array in which nulls stay missing; any other column unchanged."""
    if not _is_arrow(column):
        return column
    if hasattr(column.type, "index_type"):  # `to_numpy` would give a null a dictionary's value
        column = column.cast(column.type.value_type)
    if getattr(column.type, "tz", None):  # the values are in UTC
        column = column.cast(f"timestamp[{column.type.unit}]")
    if column.null_count and "int64" in str(column.type):  # floats would round large ids
        return column.to_pylist()
    return column.to_numpy(zero_copy_only=False)


def convert_index_to_columns(frame: Any) -> Any:
    """Return a pandas or Dask frame with its index as columns, if that has names or holds times."""
    if not hasattr(frame, "reset_index"):
        return frame
    names = getattr(frame.index, "names", None) or [frame.index.name]
    is_data = None not in names or frame.index.dtype.kind == "M"
    return frame.reset_index() if is_data and set(names).isdisjoint(frame.columns) else frame


def _is_arrow(value: object) -> bool:
    return type(value).__module__.startswith("pyarrow")
