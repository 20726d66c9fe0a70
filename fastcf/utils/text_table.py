"""Plain-text tables."""

from collections.abc import Sequence


def format_table(
    rows: Sequence[Sequence[str]],
    alignments: str,
    separator: str = "  ",
    widths: Sequence[int] | None = None,
) -> str:
    """Format `rows` as aligned lines, without trailing spaces.

    Args:
        rows: the cells of each line, including any header. Control characters are not escaped.
        alignments: one character per column, "<" for left or ">" for right.
        separator: the text between two columns.
        widths: the width to which each column is padded; by default, that of its longest cell.
    """
    if widths is None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        columns = zip(row, alignments, widths, strict=True)
        cells = [f"{cell:{alignment}{width}}" for cell, alignment, width in columns]
        lines.append(separator.join(cells).rstrip())
    return "\n".join(lines)
