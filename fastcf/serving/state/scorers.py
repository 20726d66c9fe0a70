"""The scorers that serve one version of a model."""

from fastcf.scoring.base import FusedScorer, Scorer, SupportsRatings
from fastcf.scoring.cold_start.updates import ColdItemUpdate
from fastcf.serving.state.fitted import FittedState
from fastcf.serving.state.similarity import FactorSimilarity, build_factor_similarity
from fastcf.utils.caching import cached_property


class ScorerSet:
    """The fitted scorer, extended by the cold items where it supports them.

    Versions of a model with the same cold items share one instance, and so its caches.

    Attributes:
        selector: selects top-N lists.
        scorer: does everything else, such as predictions. It may lack the cold items.
        selector_sizes, sizes: the ids that `selector` and `scorer` know.
    """

    def __init__(self, fitted: FittedState, cold_items: ColdItemUpdate | None = None) -> None:
        self._orphan_items = fitted.orphan_items
        self.cold_items = cold_items
        self.selector: FusedScorer = fitted.selector
        self.selector_sizes = fitted.sizes
        self.scorer: Scorer = fitted.scorer
        self.sizes = fitted.sizes
        if cold_items is not None:
            self.selector = cold_items.scorer
            self.selector_sizes = cold_items.sizes
            if not cold_items.is_top_n_only:
                self.scorer = cold_items.scorer
                self.sizes = cold_items.sizes

    @cached_property
    def supports_ratings(self) -> bool:
        """Cached, because a protocol check is a large fraction of one prediction's time."""
        return isinstance(self.scorer, SupportsRatings)

    @cached_property
    def factor_similarity(self) -> FactorSimilarity | None:
        return build_factor_similarity(self.scorer, self.sizes.items, self._orphan_items)
