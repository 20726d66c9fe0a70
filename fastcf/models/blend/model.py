"""`TagBlend` retrieves candidates for each user, and ranks them by their features.

1. Hold out some training rows, and fit the features on the others.
2. Fit the ranker to find the held-out items among their users' candidates.
3. Fit the features again on all rows. If very few were held out, continue from the fit of step 1.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.kernels.runtime.launch import use_threads
from fastcf.models.als.model import TagALS
from fastcf.models.als.training import AlsCheckpoint
from fastcf.models.base import get_recommender
from fastcf.models.blend import constants
from fastcf.models.blend.feature_set import FeatureSet
from fastcf.models.blend.features import FEATURES, Column, Feature
from fastcf.models.blend.item_model import ItemModel
from fastcf.models.blend.memory import estimate_peak_bytes
from fastcf.models.blend.ranking.base import Ranker, RankingExamples
from fastcf.models.blend.ranking.linear import LinearRanker
from fastcf.models.blend.scorer import BlendScorer
from fastcf.models.blend.tagging.training import fit_tag_suggester
from fastcf.models.blend.training_set import DataTraits, TrainingSet
from fastcf.models.blend.validation import Fold, build_examples, generate_folds, is_representative
from fastcf.models.parameters import parameter
from fastcf.models.rating import PredictiveStdModel
from fastcf.scoring.query import Query
from fastcf.serving.results import TagSuggestions
from fastcf.utils.limits import MAX_RANK, check_memory


class WarmStart(NamedTuple):
    """The state of a validation fit from which the final fit continues."""

    checkpoint: AlsCheckpoint
    features: Sequence[Feature]


class ValidationFit(NamedTuple):
    columns: list[Column]
    examples: RankingExamples
    warm_start: WarmStart | None  # None unless its rows are representative of all rows


class TagBlend(PredictiveStdModel):
    """The default model. It uses whatever the data has: tags, times, weights and ratings.

    Given ratings, it also has `BayesianTagRec`'s `predict` and `predict_std`. A subclass can extend
    `feature_classes` or replace `ranker_class`.

    Example:
        >>> train, test = fastcf.synthetic().split(per_user=True)
        >>> model = fastcf.TagBlend().fit(train)
        >>> len(model.recommend(1, n=3)), model.predict(1, 2).shape
        (3, (1,))
    """

    rank: int | None = parameter(
        None,
        "the number of factors of `TagALS` and `BayesianTagRec`; by default, each one's default",
        at_least=1,
        at_most=MAX_RANK,
        search=[16, 32, 64, 128],
    )
    sweeps: int | None = parameter(None, "the Gibbs sweeps of `BayesianTagRec`", at_least=2)

    feature_classes: ClassVar[tuple[type[Feature], ...]] = FEATURES
    ranker_class: ClassVar[type[Ranker]] = LinearRanker

    @limit_blas_threads()
    def learn(self, data: Dataset) -> BlendScorer:
        traits = DataTraits.from_dataset(data, self.threshold)
        check_memory(estimate_peak_bytes(data, traits), "TagBlend", "use TagALS, or fewer rows")
        feature_set, ranker = self._fit_item_ranking(data, traits)
        tag_suggester = None
        if data.item_tag_counts.nnz:
            tag_suggester = fit_tag_suggester(data, self.ranker_class, self.seed)
        return BlendScorer(feature_set, ranker, tag_suggester)

    def suggest_tags(
        self,
        users: Any,
        items: Any = None,
        n: int = 5,
        *,
        given: Any = None,
        prefix: str | None = None,
        method: str = "blend",
    ) -> TagSuggestions:
        """List the tags that each user would put on each item. Either may be unknown.

        Args:
            users, items: the pairs, as for `predict`.
            n: the maximum number of tags for each pair.
            given: the tags selected so far, for all pairs or as a list for each. They influence the
                suggestions, and are excluded from them. Unknown tags are ignored.
            prefix: allows only tags that start with it, in any letter case. It is matched against
                a tag's name, if it has one.
            method: "blend"; or a baseline: "item" and "user" for their most used tags, or "folkrank".

        Returns:
            Up to pairs x n rows.

        Example:
            >>> rows = [1, 1, 2, 2], [7, 7, 7, 9], ["noir", "slow", "noir", "slapstick"]
            >>> model = fastcf.TagBlend().fit(fastcf.Dataset(tags=rows))
            >>> model.suggest_tags(3, 7, n=1).tag, model.suggest_tags(3, 7, prefix="Sl").tag
            (array(['noir'], dtype=object), array(['slow', 'slapstick'], dtype=object))
        """
        with use_threads(self.threads):
            return get_recommender(self).suggest_tags(users, items, n, given, prefix, method)

    def _fit_item_ranking(self, data: Dataset, traits: DataTraits) -> tuple[FeatureSet, Ranker]:
        validation_fits = self._fit_validation_folds(data, traits)
        warm_start = next((fit.warm_start for fit in validation_fits if fit.warm_start), None)
        if warm_start:
            checkpoint = self._build_als(1)._fit_checkpoint(data, warm_start.checkpoint)
            feature_set = self._fit_features(data, traits, checkpoint, warm_start.features)
        else:
            checkpoint = self._build_als(constants.ALS_SWEEPS)._fit_checkpoint(data)
            feature_set = self._fit_features(data, traits, checkpoint)
        # A fold is of no use if its rows could not provide some feature.
        folds = [fit.examples for fit in validation_fits if fit.columns == feature_set.columns]
        del validation_fits, warm_start, checkpoint  # frees the user factors before the next stage
        examples = RankingExamples.from_folds(folds)
        return feature_set, self.ranker_class.fit_parameters(feature_set.columns, examples)

    def _fit_validation_folds(self, data: Dataset, traits: DataTraits) -> list[ValidationFit]:
        threshold = data.resolve_threshold(self.threshold)
        folds = generate_folds(data, threshold, traits.has_times, self.seed)
        return [self._fit_fold(data, traits, fold) for fold in folds]

    def _fit_fold(self, data: Dataset, traits: DataTraits, fold: Fold) -> ValidationFit:
        is_reusable = is_representative(fold.train, data)
        # After a reusable fit, the last sweep runs on all rows.
        sweep_count = constants.ALS_SWEEPS - 1 if is_reusable else constants.ALS_SWEEPS
        checkpoint = self._build_als(sweep_count)._fit_checkpoint(fold.train)
        feature_set = self._fit_features(fold.train, traits, checkpoint, is_validation=True)
        warm_start = WarmStart(checkpoint, feature_set.features) if is_reusable else None
        return ValidationFit(feature_set.columns, build_examples(feature_set, fold), warm_start)

    def _fit_features(
        self,
        data: Dataset,
        traits: DataTraits,
        checkpoint: AlsCheckpoint,
        validation_features: Sequence[Feature] = (),
        is_validation: bool = False,
    ) -> FeatureSet:
        query = Query.of(data, self.threshold)
        item_model = ItemModel.from_checkpoint(checkpoint, query, traits.has_tags)
        training = TrainingSet(
            data, query, traits, item_model, self.get_params(), is_validation, validation_features
        )
        return FeatureSet.fit_features(self.feature_classes, training)

    def _build_als(self, sweep_count: int) -> TagALS:
        return TagALS(self.rank, sweep_count, seed=self.seed, threshold=self.threshold)
