"""The format 2 records of every scorer except `TagBlend`'s."""

from fastcf.kernels.factorization.link import LogisticLink
from fastcf.models.als.objective import AlsObjective
from fastcf.models.als.scorer import AlsScorer
from fastcf.models.baselines.fusion import FusionScorer
from fastcf.models.baselines.plsa import MixtureScorer
from fastcf.models.baselines.popular import PopularityScorer
from fastcf.models.baselines.topic_based import TagProfileScorer
from fastcf.models.bayesian.features import UserEffects
from fastcf.models.bayesian.scorer import BayesianScorer, PosteriorVariances
from fastcf.models.bayesian.temporal_effects import TemporalEffects
from fastcf.models.cfui.scorer import TopicScorer, WorksetScorer
from fastcf.models.ease.scorer import EaseScorer
from fastcf.models.tagrec.scorer import Penalty, TagRecScorer
from fastcf.scoring.base import FusedScorer, Scorer
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.factors import FactorScorer
from fastcf.scoring.item_statistics import ItemCounts
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.rating_transform import RatingTransform
from fastcf.scoring.ratings import RatingScorer
from fastcf.serialization.migrations import constants
from fastcf.serialization.migrations.format_2.record_migration import RecordMigration

MIGRATIONS = {
    "Scorer": RecordMigration(Scorer, added_fields=constants.SCORER_FIELDS),
    "FusedScorer": RecordMigration(FusedScorer, added_fields=constants.FUSED_SCORER_FIELDS),
    "Embeddings": RecordMigration(Embeddings),
    "FactorScorer": RecordMigration(FactorScorer),
    "LinearScorer": RecordMigration(LinearScorer),
    "ItemCounts": RecordMigration(ItemCounts),
    "RatingScorer": RecordMigration(RatingScorer, added_fields=constants.RATING_SCORER_FIELDS),
    "RatingTransform": RecordMigration(RatingTransform),
    "Link": RecordMigration(LogisticLink),
    "Objective": RecordMigration(
        AlsObjective,
        {
            "background": "unobserved_weight",
            "spectrum": "gram_eigenvalues",
            "others": "fixed_vector_count",
        },
        added_fields={"fold_in_cg_steps": 6, "entry_squared_norm_ratio": 4.0},
    ),
    "AlsScorer": RecordMigration(AlsScorer),
    "FusionScorer": RecordMigration(
        FusionScorer,
        {
            "voters": "user_neighbors",
            "voter_tags": "neighbor_tags",
            "voter_items": "neighbor_items",
            "usable_tags": "tag_mask",
            "neighbours": "neighbor_count",
            "mix": "user_based_weight",
        },
    ),
    "MixtureScorer": RecordMigration(MixtureScorer, added_fields=constants.MIXTURE_SCORER_FIELDS),
    "PopularityScorer": RecordMigration(PopularityScorer),
    "TagProfileScorer": RecordMigration(TagProfileScorer),
    "Drifts": RecordMigration(
        TemporalEffects, {"items": "drifting_items", "by_period": "item_drift"}
    ),
    "UserEffects": RecordMigration(UserEffects, {"fewest_ratings": "min_rating_count"}),
    "Uncertainty": RecordMigration(PosteriorVariances),
    "BayesianScorer": RecordMigration(BayesianScorer),
    "TopicScorer": RecordMigration(TopicScorer, {"generalise": "is_generalized"}),
    "WorksetScorer": RecordMigration(WorksetScorer, {"shares": "workset_fractions"}),
    "EaseScorer": RecordMigration(
        EaseScorer, {"own_tags": "user_tag_codes", "weighting": "has_length_normalization"}
    ),
    "Penalty": RecordMigration(
        Penalty,
        {"growth": "sqrt_coefficient", "each": "linear_coefficient", "bias_share": "bias_fraction"},
    ),
    "TagRecScorer": RecordMigration(TagRecScorer, {"on_items": "item_tag_mask"}),
}
