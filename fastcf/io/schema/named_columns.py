"""A table's column names, and the roles that have been assigned to them so far."""

from collections.abc import Sequence

from fastcf.io.schema.role_names import get_role_ranks


class NamedColumns:
    """The state of one role assignment.

    Args:
        names: each column's name, which may be blank.
        indices: the column index of each role that `columns=` specifies.
    """

    def __init__(self, names: Sequence[str], indices: dict[str, int]) -> None:
        self.names = names
        self.indices = dict(indices)
        self.ranks = [get_role_ranks(name) for name in names]

    def get_unused_indices(self) -> list[int]:
        """Return the indices of the columns that have no role."""
        used_indices = set(self.indices.values())
        return [index for index in range(len(self.names)) if index not in used_indices]

    def get_named_unused_indices(self) -> list[int]:
        """Return the indices of the columns that have a name and no role."""
        return [index for index in self.get_unused_indices() if self.names[index].strip()]

    def find_candidates(self, role: str) -> list[int]:
        """Return the indices of the unused columns whose names imply `role`, best rank first."""
        candidates = [index for index in self.get_unused_indices() if role in self.ranks[index]]
        return sorted(candidates, key=lambda index: self.ranks[index][role])

    def format_label(self, index: int) -> str:
        """Return the column's name, or "column N" if that is blank."""
        return self.names[index] if self.names[index].strip() else f"column {index + 1}"

    def format_choice(self, role: str, index: int) -> str:
        """Return the argument, and its command-line form, that assigns the column to `role`."""
        choice = self.names[index] if self.names[index].strip() else index + 1
        return f"columns={{{role!r}: {choice!r}}} (--column {role}={choice})"
