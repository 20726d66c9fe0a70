"""The format 2 records of `TagBlend`, and the constants that 0.2.0.dev0 read from its code."""

from collections.abc import Sequence

import numpy as np

from fastcf.models.blend.feature_set import FeatureSet
from fastcf.models.blend.features import Column, Feature
from fastcf.models.blend.features.factors import FactorFeature
from fastcf.models.blend.features.item_statistics import ItemStatisticsFeature
from fastcf.models.blend.features.rating import RatingFeature
from fastcf.models.blend.features.similarity import SimilarityFeature
from fastcf.models.blend.features.tags import TagFeature
from fastcf.models.blend.histories import ProfileEncoder
from fastcf.models.blend.item_model import ItemModel
from fastcf.models.blend.ranking.linear import LinearRanker
from fastcf.models.blend.retrieval import Product, RetrievalSettings
from fastcf.models.blend.scorer import BlendScorer
from fastcf.models.blend.tagging.features import TagFeatureSet
from fastcf.models.blend.tagging.settings import TaggingSettings
from fastcf.models.blend.tagging.suggester import TagSuggester
from fastcf.serialization.migrations.format_2.record_migration import FieldValues, RecordMigration
from fastcf.utils.validation import validate_floats

# These records have no class in format 3. Their parents' migrations receive their fields as a dict.
DISSOLVED_RECORDS = ("Signals", "TagSignals")

POSITIVE, RECENT, LAST, NEGATIVE, USER_TAGS = range(1, 6)
MATRIX_NAMES = {
    "neighbours": "neighbors",
    "SLIM": "slim",
    "EASE": "ease",
    "EASE with tags": "ease_with_tags",
    "tagged alike": "tag_neighbors",
    "tags": "tag_items",
    "after": "successors",
    "before": "predecessors",
}
# The following tables are keyed by old name, in the order of the columns.
ITEM_PRODUCTS = {
    "neighbours": Product("neighbours", POSITIVE, "neighbors", 1),
    "EASE": Product("ease", POSITIVE, "ease", 1.5),
    "EASE with tags": Product("ease_with_tags", POSITIVE, "ease_with_tags", 1),
    "SLIM": Product("slim", POSITIVE, "slim", 1.5),
    "tagged alike": Product("tag_neighbors", POSITIVE, "tag_neighbors", 0.7),
    "own tags' items": Product("user_tag_items", USER_TAGS, "tag_items", 0.5),
    "near the disliked": Product("negative_random_walk", NEGATIVE, "random_walk", 0.2),
    "walk from recent": Product("recent_random_walk", RECENT, "random_walk", 1),
    "EASE from recent": Product("recent_ease", RECENT, "ease", 1),
    "neighbours of last": Product("last_neighbors", LAST, "neighbors", 0.5),
    "tagged like last": Product("last_tag_neighbors", LAST, "tag_neighbors", 0.7),
    "after any": Product("successors", POSITIVE, "successors", 0.5),
    "after recent": Product("recent_successors", RECENT, "successors", 1),
    "after last": Product("last_successors", LAST, "successors", 1),
    "before any": Product("predecessors", POSITIVE, "predecessors", 0.5),
    "before recent": Product("recent_predecessors", RECENT, "predecessors", 0.5),
    "before last": Product("last_predecessors", LAST, "predecessors", 1),
}
FACTOR_COSINES = {
    "factors of all": ("factor_cosine", POSITIVE),
    "factors of recent": ("recent_factor_cosine", RECENT),
    "factors of last": ("last_factor_cosine", LAST),
}
TAG_COSINES = {
    "tags of all": ("tag_cosine", POSITIVE),
    "tags of recent": ("recent_tag_cosine", RECENT),
    "tags of last": ("last_tag_cosine", LAST),
    "own tags": ("user_tag_cosine", USER_TAGS),
}
STATISTICS = {
    "popularity": "popularity",
    "newness": "is_cold",
    "length of factors": "factor_norm",
    "fans' activity": "user_activity",
    "number of tags": "tag_count",
    "trend": "trend",
    "period": "time_quantile",
    "place in histories": "history_position",
    "ending histories": "last_event_rate",
    "uses": "tag_use_count",
    "users": "tag_user_count",
}
TAG_PRODUCTS = {
    "the item's": Product("item_tags", 1, "identity", 1.0),
    "the user's": Product("user_tags", 2, "identity", 1.0),
    "the user's latest": Product("last_user_tags", 3, "identity", 0.5),
    "the user's recent": Product("recent_user_tags", 4, "identity", 0.5),
    "the user's fresh": Product("user_tag_activation", 5, "identity", 0.3),
    "on like items": Product("user_tags_on_similar_items", 6, "identity", 0.5),
    "used with the given": Product("user_tags_with_selected", 7, "identity", 1.0),
    "linked to the item's": Product("item_tag_cooccurrences", 1, "cooccurrences", 0.3),
    "linked to the given": Product("selected_tag_cooccurrences", 0, "cooccurrences", 1.0),
}
TAG_CROSSES = {
    "the item's and the user's": "item_by_user",
    "the item's and recent": "item_by_recent",
    "linked and the user's": "cooccurrence_by_user",
    "is the item's": "is_item_tag",
    "is the user's": "is_user_tag",
    "uses on the item": "item_tag_count",
    "the item's, if much tagged": "item_by_tagging_count",
    "the item's, if the user conforms": "item_by_conformity",
    "recent, if the user conforms": "recent_by_conformity",
}
COLUMN_NAMES = {
    "TagALS": "als_score",
    "TagALS cosine": "als_cosine",
    "predicted rating": "predicted rating",
    **{old: product.name for old, product in (ITEM_PRODUCTS | TAG_PRODUCTS).items()},
    **{old: new for old, (new, _) in (FACTOR_COSINES | TAG_COSINES).items()},
    **STATISTICS,
    **{f"gap in {old}": f"{new}_distance" for old, new in STATISTICS.items()},
    **TAG_CROSSES,
}

RETRIEVAL_SETTINGS = RetrievalSettings(
    candidate_count=128,
    max_exhaustive_item_count=2000,
    popular_candidate_count=64,
    popularity_prior_weight=0.3,
    proposal_count=32,
    max_proposal_history_length=12,
    proposal_neighbor_limit=1000,
    walk_source_exponent=-0.5,
    walk_target_exponent=0.25,
    cold_similarity_exponent=0.5,
)
TAGGING_SETTINGS = TaggingSettings(
    candidate_count=64,
    popular_candidate_count=16,
    popularity_prior_weight=0.1,
    max_tagging_count=1000,
    compared_post_count=64,
    last_decay=0.5,
    recent_decay=0.9,
    age_exponent=-0.5,
    min_relative_tag_count=0.02,
)


def _convert_scorer(values: FieldValues) -> FieldValues:
    signals = values.pop("signals")
    item_model = ItemModel(
        positive_counts=signals["fans"],
        factors=signals["factors"],
        objective=signals["objective"],
        idf_weights=signals["tag_weights"],
        tag_profiles=signals["item_tags"],
        max_tags_per_item=48,
        max_proposal_value_count=8_000_000,
        cold_factor_exponent=0.5,
    )
    profile_encoder = ProfileEncoder(
        uses_times=LAST in signals["profiles"],
        recent_decay=0.8,
        recent_max_age=20,
        last_decay=0.3,
        last_max_age=4,
        orders_ties_by_row=True,
    )
    feature_set = FeatureSet(_build_features(signals, item_model), item_model, profile_encoder)
    ranker = _pop_ranker(values, feature_set.columns)
    return values | {"feature_set": feature_set, "ranker": ranker}


def _build_features(signals: FieldValues, item_model: ItemModel) -> list[Feature]:
    profiles = signals["profiles"]
    matrices = {MATRIX_NAMES[name]: matrix for name, matrix in signals["links"].items()}
    products = [
        product
        for product in ITEM_PRODUCTS.values()
        if product.profile in profiles and product.matrix_name in (*matrices, "random_walk")
    ]

    def filter_cosines(cosines: dict[str, tuple[str, int]]) -> dict[str, int]:
        return {name: profile for name, profile in cosines.values() if profile in profiles}

    features = [
        SimilarityFeature(products, matrices, item_model.positive_counts, RETRIEVAL_SETTINGS),
        FactorFeature(filter_cosines(FACTOR_COSINES)),
    ]
    if item_model.tag_profiles is not None:
        features.append(TagFeature(filter_cosines(TAG_COSINES)))
    statistics = {STATISTICS[name]: column for name, column in signals["traits"].items()}
    for name, column in statistics.items():
        validate_floats(name, column, item_model.positive_counts.shape)
    features.append(ItemStatisticsFeature.from_statistics(statistics, item_model))
    if signals.get("ratings") is not None:
        features.append(RatingFeature(signals["ratings"]))
    return features


def _convert_suggester(values: FieldValues) -> FieldValues:
    signals = values["signals"]
    feature_set = TagFeatureSet(
        products=list(TAG_PRODUCTS.values()),
        cross_names=list(TAG_CROSSES.values()),
        cooccurrences=signals["links"],
        statistics=signals["traits"],
        idf_weights=signals["tag_weights"],
        item_profiles=signals["item_tags"],
        settings=TAGGING_SETTINGS,
    )
    return {"feature_set": feature_set, "ranker": _pop_ranker(values, feature_set.columns)}


def _pop_ranker(values: FieldValues, columns: Sequence[Column]) -> LinearRanker:
    """Remove the ranker's fields from `values`. A column that they omit gets the weight 0."""
    names = [column.name for column in columns]
    rows = [names.index(COLUMN_NAMES[name]) for name in values.pop("names")]
    stored_weights = values.pop("weights")
    validate_floats("weights", stored_weights, (len(rows), 6))
    weights = np.zeros((len(names), 6), np.float32)
    weights[rows] = stored_weights
    min_length, max_length = values.pop("lengths")
    return LinearRanker(names, weights, min_length, max_length, reference_log_length=3.0)


MIGRATIONS = {
    "BlendScorer": RecordMigration(BlendScorer, convert=_convert_scorer),
    "TagSuggester": RecordMigration(TagSuggester, convert=_convert_suggester),
}
