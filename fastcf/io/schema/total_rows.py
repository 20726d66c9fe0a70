"""Detects a spreadsheet's row of totals above or below the data."""

import re

import numpy as np

from fastcf.data.ids import IdColumn, is_text
from fastcf.data.times import RowLocator
from fastcf.io.schema.patterns import has_digit
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.runtime.layout import Floats
from fastcf.utils.errors import InputError

TOTAL_LABEL = re.compile(
    r"(?i)(grand |sub-? ?)?(totals?|sum|average|mean)( general| général| geral)?:?"
    r"|(totale|totaal|totalt|summe|summa|somme|suma|soma|gesamt(summe|ergebnis)?|razem|celkem"
    r"|toplam|итого|всего|合计|总计|合計|総計|합계):?"
)
# A value of at most this size may be a rating that equals the sum of a few others by chance.
MAX_COINCIDENTAL_SUM = 10
MIN_SUMMED_ROWS = 5
SUM_TOLERANCE = 1e-4  # relative; a displayed total is rounded
SAMPLE_SIZE = 100


def validate_no_total_row(table: ParsedTable, locate_row: RowLocator) -> None:
    """Raise `InputError` if the first or the last row of `table` aggregates the other rows."""
    row_count = len(table)
    if row_count < 2:
        return
    roles = [role for role in ("user", "item") if role in table.ids]
    for row in (row_count - 1, 0):
        is_sum = _is_sum_of_others(table.rating, row) or _is_sum_of_others(table.weight, row)
        for role in roles:
            if role not in table.declared_roles and _is_total_label(table, role, row, is_sum):
                raise InputError(
                    f"{locate_row(row)} looks like a row of totals, with the {role} "
                    f"{_get_id(table.ids[role], row)!r}; remove it. If it is data, pass "
                    f"missing_values={{{role!r}: []}} (--missing-value {role}=)"
                )


def _get_id(column: IdColumn, row: int) -> int | str:
    index = row if column.dictionary_indices is None else column.dictionary_indices[row]
    return column.values.item(index)


def _is_sum_of_others(values: Floats | None, row: int) -> bool:
    """Return whether `values[row]` is the sum of the other values, and exceeds each of them."""
    if values is None or len(values) < 3:
        return False
    total = float(values[row])
    other_values = values[1:] if row == 0 else values[:-1]
    sample = other_values[:SAMPLE_SIZE]  # which spares most tables a full pass
    if not total > np.fmax.reduce(sample):
        return False
    if (sample >= 0).all() and sample.sum() > 2 * total:
        return False
    return bool(abs(np.nansum(other_values, dtype=np.float64) - total) <= SUM_TOLERANCE * total)


def _is_total_label(table: ParsedTable, role: str, row: int, is_sum: bool) -> bool:
    """Return whether the `role` id in `row` occurs only there, and there is evidence of a total."""
    column = table.ids[role]
    label = str(_get_id(column, row))
    is_keyword = bool(TOTAL_LABEL.fullmatch(label))
    if not (is_keyword or is_sum):
        return False
    codes = column.values if column.dictionary_indices is None else column.dictionary_indices
    if np.count_nonzero(codes == codes[row]) > 1:
        return False
    is_outlier = _is_only_id_without_digits(column, label)
    if is_keyword:  # an item, unlike a user, may have such a title
        has_blank_tag = "tag" in table.ids and _get_id(table.ids["tag"], row) == ""
        return role == "user" or is_sum or is_outlier or has_blank_tag
    total = max(values[row] for values in (table.rating, table.weight) if values is not None)
    return is_outlier or (len(table) > MIN_SUMMED_ROWS and total > MAX_COINCIDENTAL_SUM)


def _is_only_id_without_digits(column: IdColumn, label: str) -> bool:
    if not is_text(column.values) or has_digit(label):
        return False
    return all(has_digit(value) for value in column.values if value != label)
