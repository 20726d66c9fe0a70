"""Item-based nearest neighbors."""

from fastcf.data.dataset import Dataset
from fastcf.linalg.csr import transpose_csr
from fastcf.linalg.neighbors import find_nearest_rows
from fastcf.models.base import Model
from fastcf.models.parameters import log_range, parameter
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query


class ItemKNN(Model):
    """Sums an item's cosine similarities to its neighbors in the user's history. Ignores tags.

    Example:
        >>> len(fastcf.ItemKNN(neighbours=50).fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    neighbours: int = parameter(
        100, "the number of neighbors of each item", at_least=1, search=log_range(5, 1000)
    )

    def learn(self, data: Dataset) -> LinearScorer:
        item_profiles = transpose_csr(Query.of(data, self.threshold).confidences)
        similarities = find_nearest_rows(item_profiles, self.neighbours)
        return LinearScorer(transpose_csr(similarities), weighted=True)
