"""The input from which `TagBlend`'s features are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.kernels.runtime.layout import Ints
from fastcf.linalg.tfidf import compute_idf_weights
from fastcf.linalg.top_k import find_top_k
from fastcf.models.blend import constants
from fastcf.models.blend.histories import Profile, select_positive_events
from fastcf.models.blend.item_model import ItemModel
from fastcf.models.blend.sequences import Sequences, build_sequences, has_informative_times
from fastcf.scoring.query import Query
from fastcf.utils.caching import cached_property


class DataTraits(NamedTuple):
    """What the complete training data has. Validation fits use it too, to get the same features."""

    has_times: bool
    has_tags: bool
    has_user_tags: bool
    has_ratings: bool
    has_negatives: bool
    pair_count: int
    head_fraction: float  # of the positives, that the items of `select_head_items` have

    @classmethod
    def from_dataset(cls, data: Dataset, threshold: float | None) -> Self:
        positive_counts = Query.of(data, threshold).catalogue.positive_counts
        head_count = positive_counts[select_head_items(positive_counts)].sum()
        has_tags = bool(compute_idf_weights(data.item_tag_counts).any())
        return cls(
            has_times=has_informative_times(data),
            has_tags=has_tags,
            has_user_tags=has_tags and data.n_taggings > 0,
            has_ratings=data.has_explicit_ratings and data.n_ratings > 0,
            has_negatives=bool(positive_counts.sum() < data.n_pairs),
            pair_count=data.n_pairs,
            head_fraction=float(head_count / max(1, positive_counts.sum())),
        )

    @property
    def uses_ease(self) -> bool:
        return self.head_fraction > constants.MIN_EASE_HEAD_FRACTION

    @property
    def profiles(self) -> list[Profile]:
        """The profiles that the data can fill."""
        is_available = {
            Profile.POSITIVE: True,
            Profile.RECENT: self.has_times,
            Profile.LAST: self.has_times,
            Profile.NEGATIVE: self.has_negatives,
            Profile.USER_TAGS: self.has_user_tags,
        }
        return [profile for profile in is_available if is_available[profile]]

    def filter_profiles(self, profiles: dict[str, Profile]) -> dict[str, int]:
        """Return the entries of `profiles` that the data can fill, as storable integers."""
        return {
            name: int(profile) for name, profile in profiles.items() if profile in self.profiles
        }


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The argument of `Feature.fit_state`.

    Attributes:
        data: the rows to fit on. In a validation fit, the held-out rows are missing.
        query: the histories of all users of `data`.
        traits: what the complete training data has.
        item_model: the item counts, factors and tag profiles of `data`.
        parameters: those of the `TagBlend`, such as "seed" and "threshold".
        is_validation: whether the features will only produce the ranker's training examples.
        validation_features: the features of a validation fit on a representative sample of
            `data`, if there was one. Their expensive state can be reused.
    """

    data: Dataset
    query: Query
    traits: DataTraits
    item_model: ItemModel
    parameters: dict[str, Any]
    is_validation: bool = False
    validation_features: Sequence[Any] = ()

    @cached_property
    def positive_events(self) -> Events:
        return select_positive_events(self.query)

    @cached_property
    def sequences(self) -> Sequences:
        """The positive events in time order. It requires `traits.has_times`."""
        return build_sequences(self.positive_events, shuffle_baskets=True)


def select_head_items(positive_counts: Ints) -> Ints:
    """Return the sorted codes of the EASE_ITEM_COUNT items with the largest (item_count,) counts."""
    return np.sort(find_top_k(positive_counts, constants.EASE_ITEM_COUNT)).astype(np.int32)
