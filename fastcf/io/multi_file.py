"""Concatenates the files of one table."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from fastcf.io.formats.table_file import (
    Cells,
    TableFile,
    check_row_memory,
    concatenate_columns,
    is_text_dtype,
    translate_parser_errors,
)
from fastcf.io.input_files import Partitions
from fastcf.io.schema.column_source import ColumnSource
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.role_names import REQUIRED_ROLES, get_role_ranks
from fastcf.utils.errors import InputError

ColumnKey: TypeAlias = tuple[str, int]  # a name, and the number of earlier columns with that name
OBJECT_PLACEHOLDER = "{...}"
MAX_NAMES_SHOWN = 20


class FileUnion(ColumnSource):
    """The rows of one or more files, whose columns are matched by name.

    Args:
        files: each non-empty file, and the constant columns that its directories add.
        source: names the whole table in errors.
    """

    def __init__(self, files: Sequence[tuple[TableFile, Partitions]], source: str) -> None:
        self._files = [file for file, _ in files]
        self._row_offsets = [0, *itertools.accumulate(file.row_count for file in self._files)]
        self._indices = [_index_columns(file.names) for file in self._files]
        self._partition_columns = _build_partition_columns(files)
        self._keys = list(dict.fromkeys(itertools.chain(*self._indices, self._partition_columns)))
        self._validate_columns([partitions for _, partitions in files])
        self.source = source
        self.names = [name for name, _ in self._keys]
        self.is_typed = all(file.is_typed for file in self._files)
        separators = {file.separator for file in self._files}
        # A semicolon in any file makes a number such as 1.200 ambiguous.
        self.separator = ";" if ";" in separators else max(separators)
        first_file = self._files[0]
        if first_file.header is not None:
            names = self.names if first_file.has_names else None
            self.header = first_file.header._replace(names=names, column_count=len(self.names))

    def validate_partition_roles(self, table_name: str, options: TableOptions) -> None:
        """Raise `InputError` if there is no header, and a partition may hold a required role.

        Partition columns come last, so their position must not decide such a role.
        """
        if self._files[0].has_names:
            return
        choices = options.get_column_choices(table_name, has_names=False)
        unassigned_roles = set(REQUIRED_ROLES[table_name]) - choices.keys()
        for name, _ in self._partition_columns:
            for role in get_role_ranks(name).keys() & unassigned_roles:
                number = self.names.index(name) + 1
                raise InputError(
                    f"{self.source}: the files have no header, and the partition {name!r}, column "
                    f"{number}, may hold the {role}. Give that role's column, as in "
                    f"columns={{{role!r}: {number}}} or --column {role}={number}"
                )

    def read_cells(self, index: int, row_limit: int | None) -> Cells:
        key = self._keys[index]
        columns: list[Cells] = []
        row_count = 0
        for file_index, file in enumerate(self._files):
            if row_limit is not None and row_count >= row_limit:
                break
            column_index = self._indices[file_index].get(key)
            if column_index is None:
                columns.append(self._fill_column(key, file_index, 1))
            elif file.get_object_depth(column_index) is not None:
                columns.append(pl.Series([OBJECT_PLACEHOLDER]))
            else:
                with translate_parser_errors(file.source):
                    columns.append(file.read_cells(column_index, row_limit))
            row_count += file.row_count
        series = [column for column in columns if isinstance(column, pl.Series)]
        # A type conflict is an error only if the column is used.
        if len(series) < len(columns) or self._find_type_conflict(series):
            return list(itertools.chain.from_iterable(columns))
        return concatenate_columns(series)

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        check_row_memory(self._row_offsets[-1], self.source)
        keys = {role: self._keys[index] for role, index in indices.items()}
        file_columns = [self._read_file(index, keys) for index in range(len(self._files))]
        combined = {}
        for role, (name, _) in keys.items():
            columns = [columns_by_role[role] for columns_by_role in file_columns]
            if conflict := self._find_type_conflict(columns):
                raise InputError(
                    f"the files disagree on the type of the column {name!r}: {conflict}"
                )
            combined[role] = concatenate_columns(columns)
        return combined

    def locate_row(self, row: int) -> str:
        file_index = bisect.bisect_right(self._row_offsets, row) - 1
        return self._files[file_index].locate_row(row - self._row_offsets[file_index])

    def _read_file(self, file_index: int, keys: Mapping[str, ColumnKey]) -> dict[str, pl.Series]:
        file = self._files[file_index]
        indices = self._indices[file_index]
        stored_indices = {role: indices[key] for role, key in keys.items() if key in indices}
        for role, index in stored_indices.items():
            _validate_not_objects(file, index, role)
        with translate_parser_errors(file.source):
            columns = file.read_columns(stored_indices)
        for role in keys.keys() - stored_indices.keys():
            is_optional = role == "weight" and "event" in keys  # only some events have a quantity
            if keys[role] not in self._partition_columns and not is_optional:
                raise InputError(
                    f"the files disagree on their columns: {file.source} has no {keys[role][0]!r}, "
                    f"which holds the {role} in others; read them separately"
                )
            columns[role] = self._fill_column(keys[role], file_index, file.row_count)
        return columns

    def _fill_column(self, key: ColumnKey, file_index: int, length: int) -> pl.Series:
        """Return the file's partition value for `key`, or else null, `length` times."""
        if key in self._partition_columns:
            return self._partition_columns[key].new_from_index(file_index, length)
        return pl.Series([None]).new_from_index(0, length)

    def _validate_columns(self, partitions: Sequence[Partitions]) -> None:
        """Raise `InputError` unless all the files have the columns and partitions of the first."""

        def get_keys(index: int) -> set[ColumnKey]:
            return self._indices[index].keys() | {(name, 0) for name in partitions[index]}

        first_file = self._files[0]
        for index, file in enumerate(self._files):
            is_fixed = file.has_fixed_columns or first_file.has_fixed_columns
            if is_fixed:
                is_equal = get_keys(index) == get_keys(0)
            else:
                is_equal = partitions[index].keys() == partitions[0].keys()
            if not is_equal or file.has_names != first_file.has_names:
                raise InputError(
                    "the files disagree on their columns: "
                    f"{_describe_columns(first_file, partitions[0])}, but "
                    f"{_describe_columns(file, partitions[index])}. To leave files out, pass a glob "
                    "or a list of paths"
                )

    def _find_type_conflict(self, columns: Sequence[pl.Series]) -> str | None:
        """Describe two of `columns`, which are the files' in order, that have no common dtype."""
        examples = {
            _get_type_family(column.dtype): f"{column.dtype} in {file.source}"
            for file, column in zip(self._files, columns, strict=False)
            if column.dtype != pl.Null
        }
        return ", but ".join([*examples.values()][:2]) if len(examples) > 1 else None


def _index_columns(names: Sequence[str]) -> dict[ColumnKey, int]:
    occurrences: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
    return {(name, next(occurrences[name])): index for index, name in enumerate(names)}


def _build_partition_columns(
    files: Sequence[tuple[TableFile, Partitions]],
) -> dict[ColumnKey, pl.Series]:
    """Return each partition key's value for each file: integers if all spell one, or else text."""
    columns = {}
    for name in dict.fromkeys(name for _, partitions in files for name in partitions):
        texts = pl.Series([partitions.get(name) for _, partitions in files], dtype=pl.String)
        integers = texts.cast(pl.Int64, strict=False)
        columns[name, 0] = integers if integers.cast(pl.String).equals(texts) else texts
    return columns


def _get_type_family(dtype: pl.DataType) -> str:
    """Return a label that is equal for dtypes which can be concatenated without changing meaning."""
    if isinstance(dtype, pl.List | pl.Array):
        return f"list of {_get_type_family(dtype.inner)}"  # type: ignore[arg-type]
    if dtype.is_numeric() or is_text_dtype(dtype) or dtype in (pl.Boolean, pl.Null):
        return "scalar"
    return "timestamp" if dtype in (pl.Date, pl.Datetime) else str(dtype.base_type())


def _describe_columns(file: TableFile, partitions: Partitions) -> str:
    if file.has_names:
        description = f"{file.source} has {file.names[:MAX_NAMES_SHOWN]}"
    else:
        description = f"{file.source} has {len(file.names)} columns and no header"
    return f"{description} under the partitions {[*partitions]}" if partitions else description


def _validate_not_objects(file: TableFile, index: int, role: str) -> None:
    depth = file.get_object_depth(index)
    if depth is None:
        return
    name = file.names[index]
    steps = f".explode({name!r})" * depth + f".unnest({name!r})"
    frame = f"polars.{file.polars_reader}({file.source!r}){steps}"
    raise InputError(
        f"{file.source}: {name!r} holds objects, but the {role} must be a scalar. To make "
        f"columns of their fields, pass {frame} to fastcf.Dataset, or save that with write_parquet"
    )
