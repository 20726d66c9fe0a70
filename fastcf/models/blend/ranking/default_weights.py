"""The prior means of the linear ranker's RELATIVE and RELATIVE_ROOT terms, by column name.

Every other weight has a prior mean of 0. `python -m benchmarks.blend_defaults` fits these on
validation rows of the benchmarks' cases.
"""

ITEM_WEIGHTS: dict[str, tuple[float, float]] = {
    "slim": (0.16, 0.0),
    "als_score": (0.98, 1.03),
    "als_cosine": (1.95, 0.4),
    "factor_cosine": (0.42, 0.19),
    "popularity": (0.3, 0.0),
    "ease": (0.14, 0.5),
    "tag_neighbors": (0.0, 0.17),
    "recent_ease": (0.0, 0.29),
    "recent_successors": (0.28, 0.54),
    "last_successors": (0.31, 1.01),
    "last_predecessors": (0.0, 0.14),
    "recent_factor_cosine": (0.01, 0.05),
    "last_factor_cosine": (0.82, 0.62),
    "tag_cosine": (0.32, 0.52),
    "recent_tag_cosine": (0.17, 0.25),
    "last_tag_cosine": (0.28, 0.07),
    "user_tag_items": (0.47, 0.25),
    "negative_random_walk": (0.2, 0.11),
    "predicted rating": (0.33, 0.19),
}

TAG_WEIGHTS: dict[str, tuple[float, float]] = {
    "item_tags": (0.55, 0.7),
    "last_user_tags": (0.46, 0.26),
    "recent_user_tags": (0.39, 0.36),
    "user_tag_activation": (0.43, 0.19),
    "user_tags_on_similar_items": (0.21, 0.65),
    "user_tags_with_selected": (0.15, 0.18),
    "item_tag_cooccurrences": (0.04, 0.0),
    "selected_tag_cooccurrences": (0.42, 0.45),
    "is_item_tag": (0.11, 0.11),
    "is_user_tag": (0.34, 0.34),
    "item_tag_count": (0.53, 0.67),
    "item_by_tagging_count": (0.0, 0.35),
    "item_by_conformity": (0.42, 0.9),
}

DEFAULT_WEIGHTS = ITEM_WEIGHTS | TAG_WEIGHTS
