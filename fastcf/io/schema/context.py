"""What the parsers of a table's columns need to know besides the cells."""

from typing import NamedTuple

from fastcf.data.times import RowLocator
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.roles import RoleAssignment
from fastcf.kernels.runtime.layout import Ints


class ParseContext(NamedTuple):
    """The table that is being parsed, and the properties of its format.

    Attributes:
        table_name: a key of `REQUIRED_ROLES`.
        options: the user's options.
        source: names the table in errors.
        locate_row: describes a row of the columns in errors, by its position in the input.
        roles: as `ParsedTable.roles`.
        is_file: whether a file reader produced the columns, which are then Polars series.
        is_typed: whether the format has column types. If not, text ids may be integers.
        separator: that of delimited text; "" for other formats.
    """

    table_name: str
    options: TableOptions
    source: str
    locate_row: RowLocator
    roles: RoleAssignment | None = None
    is_file: bool = False
    is_typed: bool = True
    separator: str = ""

    def select_rows(self, rows: Ints) -> "ParseContext":
        """Return the context of the columns that consist of the rows at the indices `rows`."""
        locate_row = self.locate_row
        return self._replace(locate_row=lambda row: locate_row(int(rows[row])))
