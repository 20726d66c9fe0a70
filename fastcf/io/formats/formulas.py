"""The escape that keeps a spreadsheet from evaluating delimited text as a formula, and its inverse.

Text that starts like a formula gains a leading apostrophe. So does such text that already has
leading apostrophes, which makes the escape invertible: `@a` is written as `'@a`, and `'@a` as
`''@a`. Any other text, such as `'Til Tuesday` or `-7`, is unchanged in both directions.
"""

import polars as pl

FORMULA_START = r"(?s:\s*[=+@]|\s*-.*[^\d.\s]|[\t\r])"


def escape_formulas(column: pl.Series) -> pl.Series:
    """Return the String `column` with an apostrophe before each value that starts like a formula."""
    return column.str.replace(f"^('*{FORMULA_START})", "'$1")


def unescape_formulas(column: pl.Series) -> pl.Series:
    """Invert `escape_formulas`. A `column` that is neither String nor Categorical is unchanged."""
    if column.dtype not in (pl.String, pl.Categorical):
        return column
    values = column if column.dtype == pl.String else column.unique().cast(pl.String)
    if not values.str.starts_with("'").any():
        return column
    unescaped = column.cast(pl.String).str.replace(f"^'('*{FORMULA_START})", "$1")
    return unescaped.cast(column.dtype)
