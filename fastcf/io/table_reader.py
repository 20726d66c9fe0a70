"""Reads one table from one or more files, in any supported format."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fastcf.io.formats import sources
from fastcf.io.formats.delimited import DelimitedReader, add_time_column, inspect_text
from fastcf.io.formats.formulas import unescape_formulas
from fastcf.io.formats.json_file import JSON_START, read_json
from fastcf.io.formats.matrix_market import MATRIX_MARKET_BANNER, read_matrix_market
from fastcf.io.formats.parquet import PARQUET_MAGIC, ParquetFile
from fastcf.io.formats.table_file import TableFile, translate_parser_errors
from fastcf.io.formats.text_cells import LongRowError
from fastcf.io.formats.typed_cells import DelimitedText
from fastcf.io.formats.user_lists import LIST_ROLES, read_user_lists
from fastcf.io.formats.workbook import read_workbook
from fastcf.io.input_files import Partitions, TablePaths, describe_paths, find_input_files
from fastcf.io.multi_file import FileUnion
from fastcf.io.schema.column_source import ColumnSource, extract_role_columns
from fastcf.io.schema.context import ParseContext
from fastcf.io.schema.file_cells import clean_file_columns
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.parsing import parse_columns
from fastcf.io.schema.role_names import ID_ROLES, MATRIX_TABLES, TEXT_ROLES
from fastcf.io.schema.table import ParsedTable
from fastcf.utils.errors import InputError
from fastcf.utils.forks import check_polars_usable

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
BINARY_SUFFIXES = (".parquet", *WORKBOOK_SUFFIXES)
UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".numbers")


def read_table(
    paths: TablePaths | sources.ZipMember,
    table_name: str,
    options: TableOptions,
    encoding: str | None = None,
    layout: str = "rows",
) -> ParsedTable:
    """Read the files of `paths` as one table.

    Args:
        paths: a file, a directory, a glob, a list of those, or a member of a zip archive.
        table_name: a key of `REQUIRED_ROLES`.
        options, encoding: the arguments of `read`.
        layout: as for `read`; "lists" applies only to interactions.
    """
    check_polars_usable("reading a file")
    inputs = _find_sources(paths)
    first_source, first_partitions = inputs[0]
    description = str(first_source) if len(inputs) == 1 else describe_paths(paths)
    with translate_parser_errors(description):
        if layout == "lists" and table_name == "interactions":
            table = _read_lists([source for source, _ in inputs], options, encoding, description)
            if table is not None:
                return table
        if len(inputs) == 1 and not first_partitions:
            return _read_single_file(first_source, table_name, options, encoding)
        files = [
            (_load_file(source, table_name, options, encoding), partitions)
            for source, partitions in inputs
        ]
        return _parse_files(files, table_name, options, description)


def _find_sources(paths: TablePaths | sources.ZipMember) -> list[tuple[sources.Source, Partitions]]:
    if isinstance(paths, sources.ZipMember):
        return [(paths, {})]
    return [(_resolve_source(path), partitions) for path, partitions in find_input_files(paths)]


def _resolve_source(path: Path) -> sources.Source:
    source = sources.get_only_zip_member(path) if path.suffix.lower() == ".zip" else path
    if source.suffix.lower() in UNSUPPORTED_SUFFIXES:
        raise InputError(f"{source}: save it as .xlsx or .csv first")
    return source


@contextlib.contextmanager
def _open_file(
    source: sources.Source, table_name: str, options: TableOptions, encoding: str | None
) -> Iterator[TableFile | sources.Content | None]:
    """Yield a Parquet, JSON or workbook file parsed (None if empty), and any other as UTF-8 text."""
    suffix = source.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        yield read_workbook(sources.read_content(source), table_name, options, str(source))
    elif suffix == ".parquet":
        path_or_bytes = source if isinstance(source, Path) else sources.read_content(source)
        yield ParquetFile(path_or_bytes, str(source))
    else:
        with sources.open_content(source) as content:
            if content[:4] == PARQUET_MAGIC == content[-4:]:  # Hive's files have no suffix
                yield ParquetFile(bytes(content), str(source))
                return
            text = sources.convert_to_utf8(content, encoding, source)
            yield read_json(text, str(source)) if JSON_START.match(text) else text


def _read_single_file(
    source: sources.Source, table_name: str, options: TableOptions, encoding: str | None
) -> ParsedTable:
    """Read a table's only file. Unlike one of several, it can be parsed directly to its types."""
    with _open_file(source, table_name, options, encoding) as content:
        if content is None or isinstance(content, TableFile):
            return _parse_files([(content, {})], table_name, options, str(source))
        if MATRIX_MARKET_BANNER.match(content):
            if table_name not in MATRIX_TABLES:
                raise InputError(f"{source} holds a matrix, which cannot be read as {table_name}")
            return parse_table(table_name, read_matrix_market(bytes(content), str(source)), options)
        text = inspect_text(content, table_name, options, str(source))
        if text is None:
            return ParsedTable.create_empty()
        try:
            return _parse_delimited_text(text, table_name, options, str(source))
        except LongRowError as error:
            text = add_time_column(text, table_name, error)
        return _parse_delimited_text(text, table_name, options, str(source))


def _load_file(
    source: sources.Source, table_name: str, options: TableOptions, encoding: str | None
) -> TableFile | None:
    """Load one of a table's several files. Return None if it has no cells."""
    with (
        translate_parser_errors(source),
        _open_file(source, table_name, options, encoding) as content,
    ):
        if content is None or isinstance(content, TableFile):
            return content
        if MATRIX_MARKET_BANNER.match(content):
            raise InputError(f"{source} holds a whole matrix, so it must be the table's only file")
        text = inspect_text(content, table_name, options, str(source))
        if text is None:
            return None
        return DelimitedReader(text, table_name, str(source)).load_text_file()


def _read_lists(
    files: list[sources.Source], options: TableOptions, encoding: str | None, description: str
) -> ParsedTable | None:
    """Read layout="lists". Return None for JSON or Matrix Market, which define their own layout."""
    texts = []
    for source in files:
        if source.suffix.lower() in BINARY_SUFFIXES:
            raise InputError(f'layout="lists" is for text files, and {source} is not one')
        text = sources.convert_to_utf8(sources.read_content(source), encoding, source)
        if JSON_START.match(text) or MATRIX_MARKET_BANNER.match(text):
            return None
        texts.append((text, str(source)))
    columns, locate_row = read_user_lists(texts, description)
    context = ParseContext(
        "interactions",
        options,
        description,
        locate_row,
        LIST_ROLES,
        is_file=True,
        is_typed=False,
        separator=" ",
    )
    table = _parse_file_columns(columns, context)
    table.has_synthetic_times = True
    return table


def _parse_delimited_text(
    text: DelimitedText, table_name: str, options: TableOptions, source: str
) -> ParsedTable:
    reader = DelimitedReader(text, table_name, source)
    reader.prefetch_columns(options)
    return _parse_source(reader, table_name, options)


def _parse_files(
    files: list[tuple[TableFile | None, Partitions]],
    table_name: str,
    options: TableOptions,
    source: str,
) -> ParsedTable:
    """Decide roles and types over all of `files`, and return their rows in order."""
    non_empty_files = [
        (file, partitions)
        for file, partitions in files
        if file is not None and file.row_count and file.names
    ]
    if not non_empty_files:
        return ParsedTable.create_empty()
    union = FileUnion(non_empty_files, source)
    union.validate_partition_roles(table_name, options)
    return _parse_source(union, table_name, options)


def _parse_source(source: ColumnSource, table_name: str, options: TableOptions) -> ParsedTable:
    columns, roles = extract_role_columns(source, table_name, options)
    context = ParseContext(
        table_name,
        options,
        source.source,
        source.locate_row,
        roles,
        is_file=True,
        is_typed=source.is_typed,
        separator=source.separator,
    )
    return _parse_file_columns(columns, context)


def _parse_file_columns(columns: dict[str, pl.Series], context: ParseContext) -> ParsedTable:
    if context.separator:  # `write_table` escapes formulas in delimited text
        text_roles = columns.keys() & {*ID_ROLES, *TEXT_ROLES}
        columns = columns | {role: unescape_formulas(columns[role]) for role in text_roles}
    columns, context = clean_file_columns(columns, context)
    return parse_columns(columns, context)
