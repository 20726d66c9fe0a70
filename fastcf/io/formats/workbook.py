"""A table in an .xlsx workbook."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from fastcf.data.times import convert_spreadsheet_days
from fastcf.io.formats import sources
from fastcf.io.formats.sheet_limits import check_sheet_range, check_string_count, read_sheet_xml
from fastcf.io.formats.table_file import TableFile, TextFile
from fastcf.io.schema.header import Header, find_header
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.raw_columns import SAMPLE_ROW_COUNT
from fastcf.utils.errors import InputError

ROUNDED_INTEGER = r"^-?\d{16,}$"  # a workbook keeps 15 digits of a number
VERTICAL_MERGE = re.compile(rb'mergeCell ref="([A-Z]+)\d+:\1\d')


def read_workbook(
    content: bytes, table_name: str, options: TableOptions, source: str
) -> TableFile | None:
    """Read the sheet that is named `table_name`, or else the only visible one that holds anything.

    Returns:
        The sheet's cells as text, or None if the workbook is empty.
    """
    sources.validate_zip_checksums(source, content)
    with sources.open_zip(source, content) as archive:
        check_string_count(archive, source)
    workbook = fastexcel.read_excel(content)
    names = [name for name in workbook.sheet_names if name.lower().replace(" ", "_") == table_name]
    sheets = []
    has_merged_rows = {}
    for name in names or workbook.sheet_names:
        has_merged_rows[name] = bool(
            VERTICAL_MERGE.search(_read_checked_xml(content, name, source))
        )
        sheets.append(workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string"))
    sheets = [sheet for sheet in sheets if sheet.height]
    sheets = [sheet for sheet in sheets if sheet.visible == "visible"] or sheets
    if len(sheets) > 1:
        raise InputError(f"{source} has several sheets; name the one to read {table_name!r}")
    frame = pl.DataFrame(sheets[0]) if sheets else pl.DataFrame()
    first_rows = [_strip_cells(row) for row in frame.head(SAMPLE_ROW_COUNT).rows()]
    header = find_header(first_rows, table_name, options, source)
    if header is None:
        return None
    name = sheets[0].name
    return _SheetFile(source, header, frame, workbook, name, has_merged_rows[name])


def _strip_cells(row: tuple[str | None, ...]) -> list[str]:
    return [(cell or "").strip() for cell in row]


def _read_checked_xml(content: bytes, sheet_name: str, source: str) -> bytes:
    """Return the sheet's XML, or raise `InputError` if the sheet is too large to load."""
    description = f"the sheet {sheet_name!r} of {source}"
    try:
        with sources.open_zip(source, content) as archive:
            xml = read_sheet_xml(archive, sheet_name)
        check_sheet_range(xml, description)
    except InputError:
        raise
    except (LookupError, ValueError, ParseError) as error:
        raise InputError(f"cannot read {description} as .xlsx: {error!r}") from None
    return xml


class _SheetFile(TextFile):
    """A sheet, whose columns are checked for what a spreadsheet does to ids and dates.

    Args:
        source: the file's name in messages.
        header: the layout of the first rows of `frame`.
        frame: all the cells as text, the header included.
        workbook, sheet_name: where `frame` was loaded from.
        has_merged_rows: whether the sheet merges cells of one column.
    """

    def __init__(
        self,
        source: str,
        header: Header,
        frame: pl.DataFrame,
        workbook: fastexcel.ExcelReader,
        sheet_name: str,
        has_merged_rows: bool,
    ) -> None:
        first_row = header.skipped_row_count + 1
        super().__init__(
            source,
            header,
            frame[header.skipped_row_count :],
            lambda row: f"{source}, row {first_row + row}",
        )
        self._workbook = workbook
        self._sheet_name = sheet_name
        self._has_merged_rows = has_merged_rows

    def read_columns(self, indices: Mapping[str, int]) -> dict[str, pl.Series]:
        columns = super().read_columns(indices)
        for role in columns.keys() & {"user", "item"}:
            self._validate_not_rounded(columns[role], indices[role], role)
        # Only the first of merged cells has a value, so the other rows would count as anonymous.
        if self._has_merged_rows and "user" in columns and columns["user"].has_nulls():
            raise InputError(
                f"{self.source} has merged cells; unmerge them, and give each row its user"
            )
        if "time" in columns:
            columns["time"] = convert_spreadsheet_days(columns["time"])
        return columns

    def _validate_not_rounded(self, ids: pl.Series, index: int, role: str) -> None:
        is_long = ids.str.contains(ROUNDED_INTEGER)
        if not is_long.any():
            return
        # Read as booleans, only the cells that hold numbers have a value.
        sheet = self._workbook.load_sheet(
            self._sheet_name, header_row=None, skip_rows=0, dtypes="boolean"
        )
        is_number = pl.DataFrame(sheet).to_series(index).tail(self.row_count).is_not_null()
        rounded_rows = (is_long & is_number).arg_true()
        if len(rounded_rows):
            row = rounded_rows[0]
            raise InputError(
                f"{self.locate_row(row)}: the workbook has rounded this {role}, a number of over 15 "
                "digits. Export the ids again, as text"
            )
