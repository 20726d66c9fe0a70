"""Conversion of results to records, JSON and data frames."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastcf.utils.extras import import_optional
from fastcf.utils.terminal import escape_json_controls

if TYPE_CHECKING:
    import polars as pl

Row: TypeAlias = dict[str, Any]
Columns: TypeAlias = Mapping[str, Any]


class Tabular(ABC):
    """A result that is a table. A subclass defines `to_dict`."""

    @abstractmethod
    def to_dict(self) -> Columns:
        """Convert the result to columns.

        Returns:
            Equal-length arrays or lists, by name.

        Example:
            >>> list(fastcf.Popular().fit(fastcf.synthetic()).recommend(1).to_dict())
            ['user', 'item', 'score', 'position']
        """

    def to_records(self) -> list[Row]:
        """Convert the result to built-in Python types, which `json` and web frameworks accept.

        Returns:
            A dict for each row.

        Example:
            >>> fastcf.Popular().fit(fastcf.Dataset(interactions=([1], [7]))).recommend(2).to_records()
            [{'user': 2, 'item': 7, 'score': 1.0, 'position': 1}]
        """
        columns = {name: _convert_to_builtins(values) for name, values in self.to_dict().items()}
        rows = zip(*columns.values(), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_json(self) -> str:
        """Convert the result to JSON.

        Returns:
            An array with an object for each row. A number that is not finite is null.

        Example:
            >>> fastcf.Popular().fit(fastcf.Dataset(interactions=([1], [7]))).recommend(2).to_json()
            '[{"user": 2, "item": 7, "score": 1.0, "position": 1}]'
        """
        return escape_json_controls(json.dumps(self.to_records(), ensure_ascii=False))

    def to_pandas(self) -> Any:
        """Convert the result to a pandas DataFrame. pandas must be installed.

        Returns:
            A DataFrame of the columns of `to_dict`.

        Example:
            >>> fastcf.Popular().fit(fastcf.synthetic()).recommend(1).to_pandas().shape
            (10, 4)
        """
        return import_optional("pandas", "pandas").DataFrame(self.to_dict())

    def to_polars(self) -> "pl.DataFrame":
        """Convert the result to a Polars DataFrame.

        Returns:
            A DataFrame of the columns of `to_dict`.

        Example:
            >>> fastcf.Popular().fit(fastcf.synthetic()).recommend(1).to_polars().shape
            (10, 4)
        """
        return build_polars_frame(self.to_dict())


@dataclass(frozen=True)
class RowTable(Tabular):
    """A table that is stored as one dict per row. A missing key is a null cell."""

    rows: list[Row]

    def to_dict(self) -> dict[str, list[Any]]:
        column_names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: self._get_column(name) for name in column_names}

    def _get_column(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.rows]


def build_polars_frame(columns: Columns) -> "pl.DataFrame":
    """Build a DataFrame from equal-length arrays or lists. An object array becomes a String column."""
    import polars as pl

    def build_series(name: str, values: Any) -> pl.Series:
        if getattr(values, "dtype", None) == "O":
            return pl.Series(name, values.tolist(), pl.String)
        is_datetime = isinstance(values, np.ndarray) and values.dtype.kind == "M"
        if is_datetime and values.dtype != "datetime64[D]":
            # Polars lacks the units from hours to seconds.
            values = values.astype(np.promote_types(values.dtype, "datetime64[ms]"))
        return pl.Series(name, values, strict=False)

    return pl.DataFrame([build_series(name, values) for name, values in columns.items()])


def _convert_to_builtins(values: Iterable[Any]) -> list[Any]:
    """Return `values` as Python scalars, with None for NaN and infinity."""
    if isinstance(values, np.ndarray):
        cells = values.tolist()
    else:
        cells = [value.item() if isinstance(value, np.generic) else value for value in values]
    return [None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in cells]
