"""Workbooks."""

import zipfile

import numpy as np
import pytest
import xlsxwriter

import fastcf
from fastcf import InputError
from fastcf.io.formats import sheet_limits

ROWS = [["user", "item"], [1, 7], [2, 8]]
SHEET = "xl/worksheets/sheet1.xml"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.xlsx"


def write_sheet(workbook, rows, name=None):
    sheet = workbook.add_worksheet(name)
    for index, row in enumerate(rows):
        sheet.write_row(index, 0, row)
    return sheet


def write_workbook(path, rows, appended_xml=""):
    """`appended_xml` is added after the rows, and does not change the declared dimension."""
    with xlsxwriter.Workbook(path) as workbook:
        write_sheet(workbook, rows)
    replace_xml(path, SHEET, "</sheetData>", appended_xml + "</sheetData>")


def replace_xml(path, member_name, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    members[member_name] = members[member_name].replace(old, new)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    "appended_xml",
    [
        '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>',
        "<row><c t='n' r='xfd1048576'><v>1</v></c></row>",
        '<x:row xmlns:x="urn:x"><x:c r="XFD1048576"><x:v>1</x:v></x:c></x:row>',
        '<row r="1048576">' + "<c/>" * 16_383 + "<c><v>1</v></c></row>",
    ],
    ids=["standard", "other attributes", "prefixed", "no reference"],
)
def test_read_workbook_rejects_distant_cell(path, appended_xml):
    write_workbook(path, ROWS, appended_xml)
    with pytest.raises(InputError, match=r"1,048,576 rows and 16,384 columns.*32,000,000 cells"):
        fastcf.read(interactions=path)


def test_read_workbook_ignores_declared_dimension(path):
    write_workbook(path, ROWS)
    replace_xml(path, SHEET, 'ref="A1:B3"', 'ref="A1:XFD1048576"')
    assert fastcf.read(interactions=path).item_ids.tolist() == [7, 8]


def test_read_workbook_rejects_false_string_count(path):
    write_workbook(path, ROWS)
    replace_xml(path, "xl/sharedStrings.xml", 'uniqueCount="2"', f'uniqueCount="{10**14}"')
    with pytest.raises(InputError, match="fewer strings than it declares"):
        fastcf.read(interactions=path)


def test_read_workbook_accepts_distant_cell_without_value(path):
    write_workbook(path, ROWS, '<row r="1048576"><c r="XFD1048576" s="0"/></row>')
    assert fastcf.read(interactions=path).item_ids.tolist() == [7, 8]


@pytest.mark.slow
def test_read_workbook_accepts_distant_cell_in_unread_sheet(path):
    with xlsxwriter.Workbook(path) as workbook:
        write_sheet(workbook, ROWS, "notes").write("XFD1048576", 1)
        write_sheet(workbook, ROWS, "Interactions")
    assert fastcf.read(interactions=path).item_ids.tolist() == [7, 8]


def test_read_workbook_accepts_dense_sheet_above_range_limit(path, monkeypatch):
    monkeypatch.setattr(sheet_limits, "MAX_SPARSE_RANGE_CELLS", 2)
    write_workbook(path, ROWS)
    assert fastcf.read(interactions=path).item_ids.tolist() == [7, 8]


def test_read_workbook_converts_serial_days_to_dates(path):
    write_workbook(path, [["user", "item", "date"], [1, 7, 45352], [2, 8, 45353]])
    times = fastcf.read(interactions=path).events.time.view("datetime64[ns]")
    assert np.array_equal(times, np.array(["2024-03-01", "2024-03-02"], "M8"))


def test_read_workbook_decides_roles_from_whole_column(path):
    likes = [[user, 7, 1] for user in range(300)]
    write_workbook(path, [["user", "item", "outcome"], *likes, [1, 8, 0]])
    with pytest.raises(InputError, match="'outcome' may tell likes from dislikes"):
        fastcf.read(interactions=path)
