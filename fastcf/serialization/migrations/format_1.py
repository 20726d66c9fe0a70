"""Reads format 1, which fastcf 0.1.0 wrote as a flat set of named arrays.

That format omitted constants that were in the code, so this module has them as literals.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.rating_statistics import RatingStatistics
from fastcf.data.taggings import Taggings
from fastcf.data.vocabulary import Vocabulary
from fastcf.distributed.state import ClusterState, build_fitted_state
from fastcf.kernels.factorization.link import LogisticLink
from fastcf.kernels.runtime.layout import Array, Floats, get_csr_arrays
from fastcf.linalg.csr import binarize_matrix, filter_columns
from fastcf.models.baselines.fusion import FusionScorer
from fastcf.models.baselines.plsa import MixtureScorer
from fastcf.models.baselines.popular import PopularityScorer
from fastcf.models.baselines.topic_based import TagProfileScorer
from fastcf.models.bayesian.features import UserEffects
from fastcf.models.bayesian.scorer import BayesianScorer, PosteriorVariances
from fastcf.models.cfui.scorer import TopicScorer, WorksetScorer
from fastcf.models.ease.scorer import EaseScorer
from fastcf.models.tagrec.scorer import Penalty, TagRecScorer
from fastcf.scoring.base import FusedScorer, Scorer
from fastcf.scoring.embeddings import ITEM_LAYOUT, USER_LAYOUT, Embeddings
from fastcf.scoring.item_statistics import ItemCounts
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.rating_transform import RatingTransform
from fastcf.scoring.ratings import RatingScorer
from fastcf.serialization.decoder import build_validated_matrix
from fastcf.serialization.migrations import constants
from fastcf.serving.state.fitted import FittedState
from fastcf.utils.validation import validate_field, validate_floats

TAGREC_USER_PENALTY = Penalty(3.5, 0.5, 0, 0.9)
TAGREC_ITEM_PENALTY = Penalty(5.0, 0.9, 0.015, 0.6)
MIN_ACTIVITY_QUANTILE = 0.02
MODELS_WITHOUT_BIASES = ("PMF", "PaperTagRec", "TagiCoFi")
ADDED_FIELDS_BY_CLASS: dict[type, dict[str, Any]] = {
    Scorer: constants.SCORER_FIELDS,
    FusedScorer: constants.FUSED_SCORER_FIELDS,
    RatingScorer: constants.RATING_SCORER_FIELDS,
    MixtureScorer: constants.MIXTURE_SCORER_FIELDS,
}


def convert_model(model: Any, header: dict[str, Any], arrays: dict[str, Array]) -> FittedState:
    """Return the fitted state in a file's `header` and `arrays`. `model` has the file's parameters."""
    reader = _Format1Reader(model, header, arrays)
    scorer = reader.read_ranking_scorer() if model.is_ranking_model else reader.read_rating_scorer()
    added_fields: dict[str, Any] = {"training_curve": [dict(row) for row in header["history"]]}
    for scorer_class, fields in ADDED_FIELDS_BY_CLASS.items():
        if isinstance(scorer, scorer_class):
            added_fields |= fields
    scorer = replace(scorer, **added_fields)
    return build_fitted_state(reader.data, scorer, model.threshold, reader.read_cluster_state())


class _Format1Reader:
    def __init__(self, model: Any, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        self._model = model
        self._model_name: str = header["model"]
        self._header = header
        self._arrays = arrays
        self.data = self._read_dataset()

    def read_cluster_state(self) -> ClusterState | None:
        arrays = self._arrays
        if "elsewhere.users" not in arrays:
            return None
        counts = ItemCounts(arrays["elsewhere.item_positives"], arrays["elsewhere.item_ratings"])
        return ClusterState(arrays["elsewhere.users"], counts)

    def read_ranking_scorer(self) -> Scorer:
        match self._model_name:
            case "Popular":
                return PopularityScorer()
            case "PLSA":
                users, items = self._read_embeddings(self._model.rank)
                return MixtureScorer(users, items, self._model.annealing)
            case "TSA" | "CFUI":
                return self._read_topic_scorer()
        return self._read_linear_scorer()

    def read_rating_scorer(self) -> RatingScorer:
        name = self._model_name
        rank = self._model.get_params().get("rank", 0)
        transform = self._read_transform(rank)
        if name == "TagiCoFi":
            return self._read_tagicofi_scorer(rank, transform)
        users, items = self._read_embeddings(rank)
        if name == "TagRec":
            return self._read_tagrec_scorer(users, items, transform)
        if name == "BayesianTagRec":
            return self._read_bayesian_scorer(users, items, transform)
        if name in MODELS_WITHOUT_BIASES:
            low, high = transform.target_range
            link = LogisticLink(low, high - low or 1.0)
            return RatingScorer(
                users, items, transform, link, has_user_bias=False, has_item_bias=False
            )
        return RatingScorer(
            users,
            items,
            transform,
            has_user_bias=name != "ItemMean",
            has_item_bias=name != "UserMean",
            damping=self._model.damping if name == "Biases" else 0.0,
        )

    # The training data.

    def _read_dataset(self) -> Dataset:
        users = self._read_vocabulary("user")
        items = self._read_vocabulary("item")
        tags = self._read_vocabulary("tag")
        indptr, item_codes, ratings = get_csr_arrays(self._read_matrix("pairs", len(items)))
        scale = self._header["scale"] and tuple(self._header["scale"])
        validate_field(not scale or len(scale) == 2, "scale", "null or a pair", scale)
        tables = EncodedTables(
            users,
            items,
            tags,
            Events(indptr, item_codes, len(items), ratings),
            Taggings(*self._arrays["taggings"]),
            self._read_matrix("loose_tags", len(tags)),
            scale,
            self._read_rating_statistics() if scale else None,
            {item_id: str(name) for item_id, name in self._header["item_names"]},
            {tag_id: str(name) for tag_id, name in self._header["tag_names"]},
        )
        tables.validate_fields()
        return Dataset(contents=tables)

    def _read_vocabulary(self, entity_type: str) -> Vocabulary:
        """Read string ids from the header, or integer ids from the arrays."""
        key = f"{entity_type}_ids"
        ids = np.array(self._header[key], object) if key in self._header else self._arrays[key]
        return Vocabulary(entity_type, ids)

    def _read_rating_statistics(self) -> RatingStatistics:
        if "grading" not in self._header:  # 0.1.0 derived everything from the scale
            return RatingStatistics.from_bounds(*self._header["scale"])
        low, high, threshold, log_offset, has_declared_scale = self._header["grading"]
        threshold = -np.inf if threshold is None else threshold
        return RatingStatistics(low, high, threshold, log_offset, has_declared_scale)

    # The scorers of the top-N models.

    def _read_topic_scorer(self) -> TopicScorer:
        model = self._model
        topic_tags = self._arrays["topic_tags_"]
        fields: dict[str, Any] = {
            "topic_tags": topic_tags,
            "counts": self._read_matrix("counts_", len(topic_tags)),
            "estimates": self._arrays["estimates_"],
            "alpha": model.alpha,
            "annealing": model.annealing,
            "is_generalized": model.generalise,
        }
        if self._model_name == "TSA":
            return TopicScorer(**fields)
        return WorksetScorer(
            **fields,
            workset=self._arrays["workset_"],
            workset_fractions=self._arrays["shares_"],
            list_length=model.list_length,
            epsilon=model.epsilon,
            eta=model.eta,
        )

    def _read_linear_scorer(self) -> LinearScorer:
        item_count = len(self.data.items)
        is_dense = "weights_" in self._arrays
        weights = (
            self._arrays["weights_"] if is_dense else self._read_matrix("weights_", item_count)
        )
        padding = weights.shape[1] - item_count
        match self._model_name:
            case "TagEASE":
                return EaseScorer(
                    weights,
                    tag_weights=self._arrays["tag_weights_"],
                    user_tag_codes=self._arrays["own_tags_"],
                    has_length_normalization=self._model.weighting,
                    padding=padding,
                )
            case "TopicBased":
                return TagProfileScorer(weights, self._model.min_tag_count)
            case "Fusion":
                return self._read_fusion_scorer(weights)
        return LinearScorer(weights, padding=padding)

    def _read_fusion_scorer(self, weights: sparse.csr_array) -> FusionScorer:
        """Recompute the training users' profiles, which the file omits, from its data."""
        model = self._model
        training_user_count = weights.shape[0] - len(self.data.items)
        user_neighbors = self._read_matrix("voters_", training_user_count)
        tag_mask = self.data.item_tag_counts.sum(axis=0) >= model.min_tag_count
        user_tag_counts = self.data.user_tag_counts[:training_user_count]
        return FusionScorer(
            weights,
            user_neighbors,
            neighbor_tags=binarize_matrix(filter_columns(user_tag_counts, tag_mask)),
            tag_mask=tag_mask,
            min_tag_count=model.min_tag_count,
            neighbor_count=model.neighbours,
            user_based_weight=model.mix,
            neighbor_items=self.data.positives(model.threshold)[:training_user_count],
        )

    # The scorers of the rating models.

    def _read_transform(self, rank: int) -> RatingTransform:
        statistics = self.data.rating_statistics
        assert statistics is not None
        if not rank or not statistics.log_offset:
            return RatingTransform(statistics.low, statistics.high)
        intercept, slope = self._arrays["calibration_"].tolist()
        return RatingTransform(
            statistics.low, statistics.high, statistics.log_offset, intercept, slope
        )

    def _read_tagicofi_scorer(self, rank: int, transform: RatingTransform) -> RatingScorer:
        """Move the global mean, which the file has as an extra first factor, to `offset`."""
        users, items = self._read_embeddings(rank + 1)
        return RatingScorer(
            replace(users, factors=users.factors[:, 1:].copy()),
            replace(items, factors=items.factors[:, 1:].copy()),
            transform,
            has_user_bias=False,
            has_item_bias=False,
            offset=float(users.factors[-1, 0]),
        )

    def _read_tagrec_scorer(
        self, users: Embeddings, items: Embeddings, transform: RatingTransform
    ) -> TagRecScorer:
        penalty_scale, item_tag_weight = self._arrays["strengths_"].tolist()
        penalty_scale *= self._model.penalty
        link_parameters = self._arrays["link_"]
        validate_field(link_parameters.shape == (5,), "link_", "of shape (5,)", link_parameters)
        return TagRecScorer(
            users,
            items,
            transform,
            LogisticLink(*link_parameters.tolist()),
            tags=ITEM_LAYOUT.unpack_vectors(self._read_floats("tag_vectors_")),
            item_tag_weight=item_tag_weight,
            user_penalty=TAGREC_USER_PENALTY.scale_coefficients(penalty_scale),
            item_penalty=TAGREC_ITEM_PENALTY.scale_coefficients(penalty_scale),
        )

    def _read_bayesian_scorer(
        self, users: Embeddings, items: Embeddings, transform: RatingTransform
    ) -> BayesianScorer:
        user_uncertainty, item_uncertainty = self._read_posterior_variances(users.rank)
        rating_counts = np.diff(self.data.ratings.indptr)
        rating_counts = rating_counts[rating_counts > 0]
        min_rating_count = 1
        if len(rating_counts):
            min_rating_count = int(np.quantile(rating_counts, MIN_ACTIVITY_QUANTILE))
        user_effects = UserEffects(
            Embeddings.from_matrix(self._read_floats("count_hints_")),
            Embeddings.from_matrix(self._read_floats("item_hints_")),
            Embeddings.from_matrix(self._read_floats("tag_hints_")),
            min_rating_count,
        )
        return BayesianScorer(
            users,
            items,
            transform,
            user_uncertainty=user_uncertainty,
            item_uncertainty=item_uncertainty,
            user_effects=user_effects,
            item_tag_effects=Embeddings.from_matrix(self._read_floats("tag_vectors_")),
        )

    def _read_posterior_variances(self, rank: int) -> tuple[PosteriorVariances, PosteriorVariances]:
        """Unpack the users' and the items' variances. With s the ratings' standard deviation:

        a user's row is s^2 [noise, var(bias), 1, var(factors), factors^2], and
        an item's row is [noise, 1, var(bias) / s^2, factors^2 + var(factors), var(factors)].
        """
        user_rows = self._read_floats("user_spreads_", column_count=3 + 2 * rank)
        item_rows = self._read_floats("item_spreads_", column_count=3 + 2 * rank)
        rating_variance = user_rows[-1, 2]
        user_variances = Embeddings.from_arrays(user_rows[:, 1], user_rows[:, 3 : 3 + rank])
        item_bias_variances = rating_variance * item_rows[:, 2]
        item_variances = Embeddings.from_arrays(item_bias_variances, item_rows[:, 3 + rank :])
        return (
            PosteriorVariances(user_variances, noise=user_rows[:, 0].copy()),
            PosteriorVariances(item_variances, noise=item_rows[:, 0].copy()),
        )

    # Arrays.

    def _read_embeddings(self, rank: int) -> tuple[Embeddings, Embeddings]:
        """Return those of the users and of the items."""
        has_weights = self._model_name in MODELS_WITHOUT_BIASES
        user_vectors = self._read_floats("user_vectors_", column_count=2 + rank)
        item_vectors = self._read_floats("item_vectors_", column_count=2 + rank)
        users = USER_LAYOUT.unpack_vectors(user_vectors, has_weights)
        return users, ITEM_LAYOUT.unpack_vectors(item_vectors, has_weights)

    def _read_floats(self, name: str, column_count: int | None = None) -> Floats:
        validate_floats(name, self._arrays[name], (None, column_count))
        return self._arrays[name]

    def _read_matrix(self, name: str, column_count: int) -> sparse.csr_array:
        indptr = self._arrays[f"{name}.start"]
        indices = self._arrays[f"{name}.index"]
        values = self._arrays[f"{name}.value"]
        return build_validated_matrix(
            name, indptr, indices, values, (len(indptr) - 1, column_count)
        )
