"""`TagBlend`'s features. To add one, write a `Feature` in a file of its own and list it below."""

from fastcf.models.blend.features.base import Feature
from fastcf.models.blend.features.factors import FactorFeature
from fastcf.models.blend.features.item_statistics import ItemStatisticsFeature
from fastcf.models.blend.features.rating import RatingFeature
from fastcf.models.blend.features.similarity import SimilarityFeature
from fastcf.models.blend.features.tags import TagFeature
from fastcf.models.blend.ranking.base import Column, ColumnType

__all__ = ["FEATURES", "Column", "ColumnType", "Feature"]

FEATURES: tuple[type[Feature], ...] = (
    SimilarityFeature,  # first, because it also retrieves the candidates
    FactorFeature,
    TagFeature,
    ItemStatisticsFeature,
    RatingFeature,
)
