"""Ids from the command line and from request files. They are converted to a model's id types."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcf.cli import paths
from fastcf.cli.options import FileFormatOptions, InputPaths
from fastcf.data.ids import IdColumn
from fastcf.io.input_files import TablePaths
from fastcf.io.reading import read_request_table
from fastcf.io.schema.options import TableOptions
from fastcf.io.schema.table import ParsedTable
from fastcf.utils.errors import InputError


def build_id_column(ids: Sequence[str]) -> IdColumn:
    """Return command-line `ids` as a column whose text may also match integer ids."""
    return IdColumn(np.array(ids, object), has_inferred_type=True)


def build_optional_id(id_text: str | None) -> IdColumn | None:
    return build_id_column([id_text]) if id_text else None


class RequestReader(NamedTuple):
    """Reads the files of users, items or pairs of the current command."""

    options: FileFormatOptions
    day_first: bool | None = None

    def read_table(self, table_paths: TablePaths, table_name: str) -> ParsedTable:
        """Read a table of the schema `table_name`: "users", "items", "pairs" or "timed pairs"."""
        table_options = TableOptions(
            self.options["columns"], numbered_tables=(table_name,), day_first=self.day_first
        )
        table = read_request_table(table_paths, table_name, table_options, self.options["encoding"])
        # With several tables, a --column that this one does not use may be meant for another.
        if table.roles and paths.count_input_tables() == 1:
            table_options.validate_options_used({table_name: table.roles.used_roles})
        return table

    def read_ids(self, role: str, ids: Sequence[str], table_paths: InputPaths) -> IdColumn | None:
        """Return `ids` followed by those of the files, or None if there are neither.

        Args:
            role: "user" or "item".
        """
        if not table_paths:
            return build_id_column(ids) if ids else None
        file_ids = self.read_table(table_paths, f"{role}s").ids[role]
        if not ids:
            return file_ids
        return build_id_column([*ids, *map(str, file_ids.row_values.tolist())])

    def read_item_filter(
        self, name: str, item_paths: InputPaths, pair_paths: InputPaths = None
    ) -> IdColumn | ParsedTable | None:
        """Return the items of the option --`name`, or the (user, item) rows of --user-`name`."""
        if item_paths and pair_paths:
            raise InputError(f"expected --{name} or --user-{name}, not both")
        if pair_paths:
            return ParsedTable(self.read_table(pair_paths, "pairs").ids)
        return self.read_ids("item", (), item_paths)
