from fastcf.utils.text_table import format_table


def test_format_table_pads_to_the_longest_cell():
    rows = [["name", "count", "", "note"], ["a", "7", "", ""]]
    assert format_table(rows, "<>><") == "name  count    note\na         7"


def test_format_table_keeps_fixed_widths_when_a_cell_overflows():
    rows = [["long name", "1"], ["a", "2"]]
    assert format_table(rows, "<>", " ", widths=[3, 2]) == "long name  1\na    2"
