"""The parsed columns of one table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastcf.data.ids import IdColumn
from fastcf.io.schema.roles import RoleAssignment
from fastcf.kernels.runtime.layout import Floats, Ints


@dataclass
class ParsedTable:
    """Validated columns, each of shape (row_count,), whose ids are not yet encoded.

    Attributes:
        ids: by role: the user, the item and the tag; and as text, the event and the name.
        rating, weight: float32.
        position, score: float64; they order another system's recommendations.
        time, time_unit: the `values` and the `unit` of `Timestamps`.
        has_synthetic_times: whether the times are the positions in the lines of layout="lists".
        has_additive_duplicates: whether a pair's ratings are summed, as in a SciPy matrix.
            Otherwise the last one counts.
        roles: the input's column for each role; None for a matrix, or a tuple of only the required
            columns.
        skipped_row_count: the number of input rows with a missing user or item.
        declared_roles: the roles that `missing_values=` has an entry for.
        has_literal_ratings: whether `missing_values=` states that no rating means "not rated".
    """

    ids: dict[str, IdColumn]
    rating: Floats | None = None
    weight: Floats | None = None
    position: Floats | None = None
    score: Floats | None = None
    time: Ints | None = None
    time_unit: int = 0
    has_synthetic_times: bool = False
    has_additive_duplicates: bool = False
    roles: RoleAssignment | None = None
    skipped_row_count: int = 0
    declared_roles: frozenset[str] = frozenset()
    has_literal_ratings: bool = False

    @classmethod
    def create_empty(cls, skipped_row_count: int = 0) -> Self:
        return cls({"item": IdColumn(np.empty(0, np.int32))}, skipped_row_count=skipped_row_count)

    def __len__(self) -> int:
        return next(iter(self.ids.values())).row_count

    def select_rows(self, rows: Ints) -> Self:
        """Return the rows at the indices `rows`. The table must have no rating, position or score."""
        return replace(
            self,
            ids={role: column.select_rows(rows) for role, column in self.ids.items()},
            weight=None if self.weight is None else self.weight[rows],
            time=None if self.time is None else self.time[rows],
        )
