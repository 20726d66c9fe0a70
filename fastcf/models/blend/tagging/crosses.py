"""Feature crosses of a candidate tag's products, which a linear ranker cannot form by itself."""

import numpy as np

from fastcf.kernels.ranking.candidates import Candidates
from fastcf.kernels.runtime.layout import Floats

CROSSED_PRODUCTS = ("item_tags", "user_tags", "recent_user_tags", "item_tag_cooccurrences")
CROSS_NAMES = (
    "item_by_user",
    "item_by_recent",
    "cooccurrence_by_user",
    "is_item_tag",
    "is_user_tag",
    "item_tag_count",
    "item_by_tagging_count",
    "item_by_conformity",
    "recent_by_conformity",
)


def compute_crosses(
    candidates: Candidates,
    product_columns: dict[str, int],
    item_tagging_counts: Floats,
    conformity: Floats,
) -> dict[str, Floats]:
    """Return (batch_size, candidate_count) values for each of CROSS_NAMES. Each varies by about 1.

    Args:
        candidates: with their products filled in.
        product_columns: each product's column in `candidates`, by name.
        item_tagging_counts: (batch_size,) taggings of each requested item.
        conformity: (batch_size,) how common each user's tags are.
    """

    def compute_relative_values(name: str) -> Floats:
        column = product_columns[name]
        return candidates.feature_values[:, column] / candidates.feature_scales[:, column, None]

    item, user, recent, cooccurrence = map(compute_relative_values, CROSSED_PRODUCTS)
    tagging_counts = item_tagging_counts.astype(np.float32)[:, None]
    conformity = conformity.astype(np.float32)[:, None]
    item_fractions = candidates.feature_values[:, product_columns["item_tags"]]
    return {
        "item_by_user": item * user,
        "item_by_recent": item * recent,
        "cooccurrence_by_user": cooccurrence * user,
        "is_item_tag": item > 0,
        "is_user_tag": user > 0,
        "item_tag_count": np.log1p(item_fractions * (1 + tagging_counts)) / 3,
        "item_by_tagging_count": item * (np.log1p(tagging_counts) / 4),
        "item_by_conformity": item * conformity,
        "recent_by_conformity": recent * conformity,
    }
