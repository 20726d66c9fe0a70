"""A linear estimate of a fit's peak memory, excluding the data. The tests measure its accuracy."""

from typing import NamedTuple

from fastcf.data.dataset import Dataset


class MemoryFootprint(NamedTuple):
    """Costs in bytes. Those of a user, item or tag are (fixed bytes, bytes per vector element)."""

    per_user: tuple[int, int] = (16, 12)
    per_item: tuple[int, int] = (48, 16)
    per_tag: tuple[int, int] = (0, 0)
    per_rating: int = 8
    per_tagging: int = 0
    per_timestamp: int = 0  # added to `per_rating` if the data has timestamps

    def estimate_bytes(self, data: Dataset, vector_width: int) -> int:
        """Return the peak memory of a fit on `data`, with `vector_width` elements per vector."""
        total_bytes = self.per_rating * data.n_ratings
        if data.events.time is not None:
            total_bytes += self.per_timestamp * data.n_ratings
        total_bytes += self.per_tagging * (data.n_taggings + data.anonymous_tag_counts.nnz)
        for row_count, (fixed_bytes, element_bytes) in (
            (len(data.users), self.per_user),
            (len(data.items), self.per_item),
            (len(data.tags), self.per_tag),
        ):
            total_bytes += row_count * (fixed_bytes + element_bytes * vector_width)
        return total_bytes
