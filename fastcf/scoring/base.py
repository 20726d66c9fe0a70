"""The base classes of scorers, and the protocols of their optional capabilities."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import astuple, field
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, Selection, create_selection
from fastcf.kernels.runtime.layout import Floats, Ints, Mask
from fastcf.scoring.cold_start.settings import ColdStartSettings
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.scoring.settings import QuerySettings
from fastcf.utils.caching import cached_property
from fastcf.utils.records import Record
from fastcf.utils.validation import validate_type


class Scorer(Record, ABC):
    """The fitted state of a model, as immutable fields, with a method that scores items.

    A subclass declares its fields as a dataclass does, with no decorator, and defines `score`. So
    that `save` can store them, fields hold NumPy arrays, SciPy sparse matrices, numbers, strings,
    None or other scorers; or lists, tuples and dicts of these.

    Args:
        training_curve: one dict of measurements for each step of the fit.
        query_settings: the tuned constants with which its queries are built. Keep the default.

    Example:
        >>> class Counts(fastcf.Scorer):
        ...     counts: np.ndarray  # (items,)
        ...
        ...     def score(self, query):
        ...         return np.tile(self.counts, (len(query), 1))
    """

    training_curve: Sequence[dict[str, float]] = field(default=(), kw_only=True)
    query_settings: QuerySettings = field(default_factory=QuerySettings.from_defaults, kw_only=True)

    # Whether the popularity fallback may rank by the latest events instead of all of them.
    uses_recent_popularity: ClassVar[bool] = True

    def __post_init__(self) -> None:
        validate_type("query_settings", self.query_settings, QuerySettings)

    @abstractmethod
    def score(self, query: Query) -> Any:
        """Score every item for a batch of users. The caller applies `exclude_seen` and the filters.

        Args:
            query: the users' histories.

        Returns:
            Shape (len(query), item_count); higher is better. Items that score -inf, or have no
            entry in a SciPy sparse result, follow the others in order of popularity. A user whose
            scores are all 0 gets the popular items.

        Example:
            >>> data = fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7]))
            >>> fastcf.ItemKNN().learn(data).score(fastcf.Query.of(data)).shape
            (2, 2)
        """

    def can_score(self, query: Query) -> Mask:
        """Return which users have enough history to be scored. The others get the popular items.

        Args:
            query: the users' histories.

        Returns:
            A mask of shape (len(query),); by default, of the users with an event or a tag.

        Example:
            >>> data = fastcf.Dataset(([1, 2], [7, 7], [5, 1]))
            >>> fastcf.ItemKNN().learn(data).can_score(fastcf.Query.of(data))
            array([ True, False])
        """
        return (np.diff(query.events.indptr) > 0) | (np.diff(query.tags.indptr) > 0)

    def check_shapes(self, sizes: VocabularySizes) -> None:
        """Raise ValueError if the fields do not match the data. `fit` and `load` call this.

        The default checks nothing. A built-in scorer checks everything that its kernels rely on.

        Args:
            sizes: the numbers of `users`, `items` and `tags` in the data.

        Example:
            >>> sizes = fastcf.Query.of(fastcf.Dataset(interactions=([1, 2], [7, 9]))).sizes
            >>> fastcf.LinearScorer(np.eye(3)).check_shapes(sizes)
            Traceback (most recent call last):
            ValueError: weights must be a matrix with 2 columns, got (3, 3)
        """


class FusedScorer(Scorer):
    """Scores and selects the top N in one kernel, and so allocates no users x items matrix."""

    cold_start_settings: ColdStartSettings = field(
        default_factory=ColdStartSettings.from_defaults, kw_only=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_type("cold_start_settings", self.cold_start_settings, ColdStartSettings)

    @abstractmethod
    def encode_query(self, query: Query) -> Any:
        """Convert histories to the kernel's input. Serving caches the result for the known users.

        Args:
            query: the users' histories.

        Returns:
            Arrays with one row per user, in a layout that only `select_top_n` reads.

        Example:
            >>> query = fastcf.Query.of(fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7])))
            >>> indptr, items, values = fastcf.LinearScorer(np.eye(2)).encode_query(query)
        """

    @abstractmethod
    def select_top_n(self, query: Query, encoded: Any, selection: Selection) -> None:
        """Write sorted top-N lists into `selection`. The kernel checks no bounds.

        Args:
            query, encoded: the histories, and the result of `encode_query` for them.
            selection: the output lists and their filters. Its `rows` are indices into `query`.

        Example:
            >>> from fastcf.kernels.ranking.selection import NO_ITEM_LISTS, create_selection
            >>> query = fastcf.Query.of(fastcf.Dataset(interactions=([1, 2], [7, 9])))
            >>> scorer = fastcf.LinearScorer(np.eye(2))
            >>> selection = create_selection(query.users, scorer.can_score(query), 1, NO_ITEM_LISTS)
            >>> scorer.select_top_n(query, scorer.encode_query(query), selection)
            >>> selection.items.tolist()
            [[0], [1]]
        """

    def needs_history(self, selection: Selection) -> Mask | bool:
        """Return which top-N lists depend on their users' events, as well as on this scorer.

        Args:
            selection: the output of `select_top_n`.

        Returns:
            A mask of shape (list_count,), or one value for all lists.

        Example:
            >>> fastcf.LinearScorer(np.eye(2)).needs_history(selection=None)
            True
        """
        return True

    def can_score(self, query: Query) -> Mask:
        return (np.diff(query.positives.indptr) > 0) | (np.diff(query.tags.indptr) > 0)

    @cached_property
    def _validated_sizes(self) -> set[tuple[int, ...]]:
        return set()

    def score(self, query: Query) -> Floats:
        # A user's code may pass a query of other data, which the kernel would read out of bounds.
        sizes = astuple(query.sizes)
        if sizes not in self._validated_sizes:
            self.check_shapes(query.sizes)
            self._validated_sizes.add(sizes)
        rows = np.arange(len(query), dtype=np.int32)
        item_count = query.events.item_count
        selection = create_selection(rows, self.can_score(query), item_count, NO_ITEM_LISTS)
        self.select_top_n(query, self.encode_query(query), selection)
        # An empty position has the item -1, which indexes the extra column.
        scores = np.zeros((len(query), item_count + 1), np.float32)
        np.put_along_axis(scores, selection.items, selection.scores, 1)
        return scores[:, :item_count]


class Contributions(NamedTuple):
    """The terms that items, or tags, add to one score. Both arrays have the shape (term_count,)."""

    codes: Ints = np.empty(0, np.int32)
    weights: Floats = np.empty(0)


class Attributions(NamedTuple):
    """One score, decomposed by history item, by tag, and by the features of a ranker."""

    items: Contributions = Contributions()
    tags: Contributions = Contributions()
    features: Mapping[str, float] = MappingProxyType({})


@runtime_checkable
class SupportsRatings(Protocol):
    def predict(self, users: Ints, items: Ints) -> Floats:
        """Return (pair_count,) ratings for (pair_count,) codes, in which -1 is an unknown id."""


@runtime_checkable
class SupportsRatingStd(Protocol):
    def predict_std(self, users: Ints, items: Ints) -> Floats:
        """Return the (pair_count,) standard deviations of the ratings that `predict` estimates."""


@runtime_checkable
class SupportsTimedRatings(Protocol):
    @property
    def uses_times(self) -> bool:
        """Whether the fit learned any effect of time."""

    def predict_at_times(self, query: Query, rows: Ints, items: Ints, times: Ints, /) -> Floats:
        """Return the (pair_count,) ratings at `times`. `rows` are sorted indices into `query`."""


@runtime_checkable
class SupportsUserFoldIn(Protocol):
    def fold_in_users(self, query: Query) -> SupportsRatings:
        """Return a scorer fitted to the users of `query`, with batch indices as user codes."""


@runtime_checkable
class SupportsItemFactors(Protocol):
    def item_factors(self) -> Floats:
        """Return (item_count, rank) vectors whose cosine is the item similarity. The rank may be 0."""


@runtime_checkable
class SupportsAttributions(Protocol):
    def explain_score(self, query: Query, item: int) -> Attributions:
        """Decompose the score of `item` for a `query` of one user."""


@runtime_checkable
class SupportsTagSuggestions(Protocol):
    tag_suggester: Any  # None if the training data had no posts


@runtime_checkable
class SupportsUserRemoval(Protocol):
    def without_users(self, users: Ints) -> Self:
        """Return a copy with the rows of these user codes erased. All codes and shapes stay."""
