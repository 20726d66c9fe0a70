"""Rejects a small workbook for which the parser would allocate more memory than there is.

The parser allocates the whole rectangle around a sheet's filled cells, whatever dimension the sheet
declares, and aborts the process if that allocation fails.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from fastcf.utils.errors import InputError
from fastcf.utils.limits import check_memory

MAX_SPARSE_RANGE_CELLS = 32_000_000  # all 1,048,576 rows of 30 columns
MAX_RANGE_CELLS_PER_VALUE = 20  # for a larger range
BYTES_PER_RANGE_CELL = 50
CELL_REFERENCE = re.compile(r"([A-Za-z]{1,7})([0-9]{1,10})")
STRING_COUNT = re.compile(rb"""uniqueCount\s*=\s*["']\+?([0-9]+)""")
# The standard start tag of a cell, and any other.
CELL_COLUMN = re.compile(rb'<c r="([A-Z]+)')
CELL_ROW = re.compile(rb'<c r="[A-Z]+([0-9]+)')
NONSTANDARD_CELL = re.compile(rb'c(?<=[<:]c)(?!(?<=<c) r="[A-Z]{1,3}[1-9][0-9]{0,6}")[\s>]')


def check_string_count(archive: zipfile.ZipFile, source: str) -> None:
    """Raise `InputError` if the workbook declares more strings than it can hold.

    The parser reserves memory for the declared number.
    """
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            xml = archive.read(name)
            if any(float(count) > len(xml) for count in STRING_COUNT.findall(xml)):
                raise InputError(f"{source} is corrupt: {name} has fewer strings than it declares")


def read_sheet_xml(archive: zipfile.ZipFile, sheet_name: str) -> bytes:
    """Return the XML of the sheet `sheet_name` of the workbook `archive`."""
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    workbook = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
    relationships = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    sheets = {sheet.get("name"): sheet for sheet in workbook.iterfind(".//{*}sheet")}
    attributes = {_get_local_name(key): text for key, text in sheets[sheet_name].items()}
    target = targets[attributes["id"]].lower().removeprefix("/").removeprefix("xl/")
    return archive.read(members[f"xl/{target}"])


def check_sheet_range(xml: bytes, description: str) -> None:
    """Raise `InputError` if the sheet `xml`, named `description` in messages, is too large to load."""
    if not NONSTANDARD_CELL.search(xml):
        # An upper bound, as it counts cells that only have a style.
        column_count = max(map(_parse_column, set(CELL_COLUMN.findall(xml))), default=0)
        row_count = max(map(int, set(CELL_ROW.findall(xml))), default=0)
        if row_count * column_count <= MAX_SPARSE_RANGE_CELLS:
            _check_memory(row_count * column_count, description)
            return
    row_count = column_count = value_count = 0
    for row, column in _iterate_non_empty_cells(xml):
        row_count = max(row_count, row)
        column_count = max(column_count, column)
        value_count += 1
    cell_count = row_count * column_count
    if cell_count > max(MAX_SPARSE_RANGE_CELLS, MAX_RANGE_CELLS_PER_VALUE * value_count):
        raise InputError(
            f"{description} has {value_count:,} values that span {row_count:,} rows and "
            f"{column_count:,} columns. The limit is a range of {MAX_SPARSE_RANGE_CELLS:,} cells, or "
            f"{MAX_RANGE_CELLS_PER_VALUE} for each value; delete the cells outside the table "
            "(Ctrl+End selects the last)"
        )
    _check_memory(cell_count, description)


def _check_memory(cell_count: int, description: str) -> None:
    check_memory(BYTES_PER_RANGE_CELL * cell_count, f"reading {description}", "save it as .csv")


def _iterate_non_empty_cells(xml: bytes) -> Iterator[tuple[int, int]]:
    """Yield the row and the column, from 1, of each cell that has content.

    A row or a cell without a reference follows the previous one.
    """
    row = 1
    column = 0
    cell_row = 1
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        match event, _get_local_name(element.tag):
            case "start", "row":
                row = int(element.get("r", row))
            case "end", "row":
                row += 1
                column = 0
                element.clear()
            case "start", "c" if "r" in element.attrib:
                cell_row, column = _parse_reference(element.attrib["r"])
            case "start", "c":
                cell_row = row
                column += 1
            case "end", "c" if len(element):
                yield cell_row, column


def _parse_reference(reference: str) -> tuple[int, int]:
    match = CELL_REFERENCE.fullmatch(reference)
    if match is None:
        raise ValueError(f"expected a cell reference such as B7, got {reference!r:.40}")
    return int(match[2]), _parse_column(match[1].upper().encode())


def _parse_column(letters: bytes) -> int:
    """Return 1 for b"A", and 27 for b"AA"."""
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(letters[::-1]))


def _get_local_name(name: str) -> str:
    return name.rpartition("}")[2]
