"""Thousands separators and decimal marks in delimited files."""

import pytest

from fastcf import InputError


@pytest.fixture
def read_numbers(read_contents):
    def read_number_column(column_name, separator, cells):
        rows = [("1", str(item), cell) for item, cell in enumerate(cells)]
        text = "".join(separator.join(row) + "\n" for row in [("user", "item", column_name), *rows])
        if column_name == "rating":
            return read_contents(ratings=text).events.rating.tolist()
        return read_contents(interactions=text).events.weight.tolist()

    return read_number_column


@pytest.mark.parametrize(
    ("column_name", "separator", "cells"),
    [
        ("quantity", ";", ["1.200"]),
        ("quantity", ";", ["3", "1.200"]),
        ("quantity", ";", ["3"] * 150 + ["1.000"]),
        ("quantity", "\t", ["3", "1.200"]),
        ("rating", ";", ["3", "1.200"]),
    ],
)
def test_read_rejects_ambiguous_dot(read_numbers, column_name, separator, cells):
    with pytest.raises(
        InputError, match=f"line {len(cells) + 1}: the dot .* decimals or thousands"
    ):
        read_numbers(column_name, separator, cells)


@pytest.mark.parametrize(
    ("column_name", "separator", "cells", "expected"),
    [
        ("quantity", ";", ["1.200", "2,5"], [1200, 2.5]),
        ("quantity", ";", ["1.200", "1.200,5"], [1200, 1200.5]),
        ("quantity", ";", ["1.200", "1.000.000"], [1200, 10**6]),
        ("quantity", ";", ["1.250", "0.500"], [1.25, 0.5]),
        ("quantity", ";", ["3"] * 150 + ["2.5"], [3] * 150 + [2.5]),
        ("quantity", ",", ["1.250", "3"], [1.25, 3]),
        ("quantity", "\t", ["1.125", "3"], [1.125, 3]),
        ("rating", ",", ["4.500", "3"], [4.5, 3]),
        ("rating", ";", ["4.500", "3.000"], [4.5, 3]),
    ],
)
def test_read_infers_meaning_of_dot_from_column(
    read_numbers, column_name, separator, cells, expected
):
    assert read_numbers(column_name, separator, cells) == expected


def test_read_reports_empty_cell_among_decimal_commas(read_numbers):
    with pytest.raises(InputError, match="line 3: the rating is empty"):
        read_numbers("rating", ";", ["2,5", "", "3"])
