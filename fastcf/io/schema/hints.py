"""The parts of error messages that name the option which resolves the error."""

from fastcf.io.schema.missing_values import format_missing_option
from fastcf.io.schema.role_names import DATA_TABLES

LISTS_HINT = (
    'If each line is a user and then their items, pass layout="lists" (--layout lists). If each '
    "line is a basket with no user, number the baskets: rows = list(csv.reader(open(path))); "
    'fastcf.Dataset(interactions={"user": range(len(rows)), "item": rows})'
)
SPLIT_HINT = (
    'Split each cell into a list, as with frame.with_columns(pl.col(name).str.split(" ")), and pass '
    "the frame to fastcf.Dataset"
)
MISSING_VALUE_EFFECTS = {
    "user": "skips such rows, and counts them",
    "item": "skips such rows, and counts them",
    "rating": "keeps such pairs as seen and unrated",
    "weight": "gives such rows a weight of 1",
}


def format_missing_hint(table_name: str, role: str, value: object = None) -> str:
    """Return the end of an error message: how to declare `value` missing, or "" if it cannot be."""
    if table_name not in DATA_TABLES or role not in MISSING_VALUE_EFFECTS:
        return ""
    if role == "user" and value is None:
        return f"; skip_anonymous=True (--skip-anonymous) {MISSING_VALUE_EFFECTS[role]}"
    return f"; {format_missing_option(role, [value])} {MISSING_VALUE_EFFECTS[role]}"
