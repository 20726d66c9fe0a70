"""Ratings, interactions and tags under one set of ids."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from scipy import sparse

from fastcf.data import splits
from fastcf.data.clock import EventClock
from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.encoding import encode_tables
from fastcf.data.ids import is_text
from fastcf.data.pruning import compute_core_mask, restrict_ids
from fastcf.data.rating_statistics import resolve_threshold
from fastcf.data.tag_names import PrefixIndex, build_prefix_index, index_tags_by_name, normalize_tag
from fastcf.data.times import NO_TIME, Timestamps, get_relative_unit
from fastcf.data.vocabulary import Vocabulary
from fastcf.io.schema.frames import parse_table
from fastcf.io.schema.options import ColumnChoices, EventWeights, MissingValues, TableOptions
from fastcf.io.schema.role_names import DATA_TABLES
from fastcf.io.schema.table import ParsedTable
from fastcf.kernels.runtime.layout import Array, Mask, as_contiguous_array
from fastcf.linalg.csr import count_column_entries, count_tag_uses
from fastcf.utils.caching import cached_property
from fastcf.utils.errors import InputError
from fastcf.utils.rules import NON_NEGATIVE_INTEGER, POSITIVE_INTEGER


class Dataset:
    """Any subset of four tables. Each is a tuple of columns, or a pandas or Polars frame.

    An id's code is its index in `user_ids`, `item_ids` or `tag_ids`. The rows and columns of the
    matrices are indexed by those codes.

    Args:
        ratings: (user, item, rating), or a SciPy sparse matrix.
        interactions: (user, item), or a SciPy sparse matrix of weights.
        tags: (user, item, tag). In these three tables, an additional column contains times.
        item_tags: (item, tag), for tags with no known author. A frame's titles become `item_names`.
        columns: for columns with unrecognized names, maps the roles user, item, rating, tag, time,
            weight, event and name to a column's name, its number from 1, or None for no column.
            A key such as "tags.user" applies to one table.
        event_weights: the weight of each event type, such as {"view": 1, "dislike": -1}.
        tag_separator: the delimiter between several tags in a cell; "" disables splitting.
        skip_anonymous: whether to skip, and count, rows that have no user.
        missing_values: for each role, the values that mean "missing", such as {"rating": [-1]}. Such
            a rating leaves its pair seen and unrated; a row with such an id is skipped and counted.
        day_first: whether a date such as 03/04/2020 starts with the day; by default, the column's
            values must determine the order.
        scale: the lowest and highest possible rating; by default, those in the data.
        item_names, tag_names: the display name of each id.
        contents: another data set's `contents`, instead of all the other arguments.

    Attributes:
        events: every row of `ratings` and `interactions`, repeats included, and one for each
            other pair that has tags. Its columns `user`, `item`, `rating`, `weight` and `time`
            have the shape (event_count,); the last three may be None.
        taggings: the distinct tag rows, as the columns `user`, `item`, `tag`, `time` and `weight`.

    Example:
        >>> data = fastcf.Dataset(ratings=(["ann", "ann", "bo"], [7, 9, 7], [5, 2, 4]))
        >>> data.ratings.toarray().tolist()
        [[5.0, 2.0], [4.0, 0.0]]
    """

    def __init__(
        self,
        ratings: Any = None,
        interactions: Any = None,
        tags: Any = None,
        item_tags: Any = None,
        *,
        columns: ColumnChoices = None,
        event_weights: EventWeights = None,
        tag_separator: str | None = None,
        skip_anonymous: bool = False,
        missing_values: MissingValues = None,
        day_first: bool | None = None,
        scale: tuple[float, float] | None = None,
        item_names: Mapping[Any, str] | None = None,
        tag_names: Mapping[Any, str] | None = None,
        contents: EncodedTables | None = None,
    ) -> None:
        arguments = zip(DATA_TABLES, (ratings, interactions, tags, item_tags), strict=True)
        raw_tables = {name: table for name, table in arguments if table is not None}
        if contents is None:
            options = TableOptions(
                columns,
                event_weights,
                tag_separator,
                skip_anonymous,
                tuple(raw_tables),
                missing_values,
                day_first,
            )
            contents = encode_tables(_parse_tables(raw_tables, options), scale)
            item_names = _convert_name_keys(item_names, contents.items)
            contents = dataclasses.replace(
                contents,
                item_names={**(contents.item_names or {}), **item_names},
                tag_names=_convert_name_keys(tag_names, contents.tags, normalize_tag),
            )
        elif raw_tables:
            raise InputError(
                f"contents cannot be combined with tables, got contents and {', '.join(raw_tables)}"
            )
        self.contents = contents
        self.users = contents.users
        self.items = contents.items
        self.tags = contents.tags
        self.events = contents.events
        self.taggings = contents.taggings
        self.anonymous_tag_counts = contents.anonymous_tag_counts
        self.scale = contents.scale
        self.rating_statistics = contents.rating_statistics
        self.item_names = contents.item_names or {}
        self.tag_names = contents.tag_names or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Dataset, contents=self.contents), ()  # omits cached properties

    def __repr__(self) -> str:
        return _format_summary(self.summary())

    @property
    def user_ids(self) -> Array:
        """(user_count,) the user ids, indexed by code."""
        return self.users.values

    @property
    def item_ids(self) -> Array:
        """(item_count,) the item ids, indexed by code."""
        return self.items.values

    @property
    def tag_ids(self) -> Array:
        """(tag_count,) the tag ids, indexed by code."""
        return self.tags.values

    @property
    def n_pairs(self) -> int:
        """The number of distinct (user, item) pairs in `ratings`, `interactions` and `tags`."""
        return len(self.events.deduplicate_pairs())

    @property
    def n_ratings(self) -> int:
        """The number of pairs that have a rating."""
        return 0 if self.events.rating is None else int(self.ratings.nnz)

    @property
    def n_taggings(self) -> int:
        """The number of distinct (user, item, tag) rows."""
        return len(self.taggings)

    @property
    def has_explicit_ratings(self) -> bool:
        """Whether the ratings have several distinct values. Equal ones only mark interactions."""
        statistics = self.rating_statistics
        return statistics is not None and statistics.low < statistics.high

    @property
    def threshold(self) -> float:
        """The default threshold: ratings above it are positive."""
        return resolve_threshold(None, self.rating_statistics)

    @property
    def pairs(self) -> sparse.csr_array:
        """Users x items, with an entry for each seen pair: its latest rating, or NaN."""
        return self.events.pairs

    @property
    def ratings(self) -> sparse.csr_array:
        """Users x items: each rated pair's latest rating. A stored zero is a rating."""
        return self.events.ratings

    @property
    def weights(self) -> sparse.csr_array:
        """Users x items: each seen pair's summed weights, or else its number of events."""
        return self.events.weights

    @cached_property
    def user_tag_counts(self) -> sparse.csr_array:
        """Users x tags: the number of the user's taggings with the tag, or their summed weights."""
        return self.taggings.count_user_tags(len(self.users), len(self.tags))

    @cached_property
    def item_tag_counts(self) -> sparse.csr_array:
        """Items x tags: the number of times the item has the tag, in `tags` and `item_tags`."""
        tagging_counts = self.taggings.count_item_tags(len(self.items), len(self.tags))
        return tagging_counts + self.anonymous_tag_counts

    @property
    def timestamps(self) -> Timestamps:
        """The events' times, with the unit in which their column was parsed."""
        return Timestamps(self.events.time, self.contents.time_unit)

    @cached_property
    def clock(self) -> EventClock:
        """The latest time of the events, ignoring outliers in the future."""
        return EventClock.from_events(self.events)

    @cached_property
    def tag_ids_by_name(self) -> dict[str, Any]:
        """The id of each tag in `tag_names`, by its normalized name."""
        return index_tags_by_name(self.tag_names)

    @cached_property
    def tag_prefix_index(self) -> PrefixIndex:
        """The tag codes, sorted by normalized name, or else by id as text."""
        codes = np.arange(len(self.tags), dtype=np.int32)
        return build_prefix_index(codes, self.tag_ids, self.tag_names)

    def resolve_threshold(self, threshold: float | None) -> float:
        """Apply this data's default to an optional threshold.

        Args:
            threshold: a rating, or None.

        Returns:
            `threshold`, or this data's `threshold` if it is None.

        Example:
            >>> data = fastcf.Dataset(([1, 1, 2], [7, 9, 7], [5, 1, 4]))
            >>> data.resolve_threshold(None), data.resolve_threshold(4.5)
            (3.0, 4.5)
        """
        return resolve_threshold(threshold, self.rating_statistics)

    def positives(self, threshold: float | None = None) -> sparse.csr_array:
        """Select the pairs that are unrated or rated above `threshold`, with a weight above 0.

        Args:
            threshold: by default, this data's `threshold`.

        Returns:
            A sparse users x items array of ones.

        Example:
            >>> fastcf.Dataset(([1, 1, 2], [7, 9, 7], [5, 1, 4])).positives().toarray().tolist()
            [[1.0, 0.0], [1.0, 0.0]]
        """
        return self.events.build_positive_matrix(self.resolve_threshold(threshold))

    def summary(self) -> dict[str, Any]:
        """Count the data's ids and rows.

        Returns:
            The statistics by name, as `print(data)` shows them. "columns" has the column of each
            role, and "ignored" the other columns.

        Example:
            >>> fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7])).summary()["density"]
            0.75
        """
        times = self.events.time
        density = self.n_pairs / max(1, len(self.users) * len(self.items))
        return {
            "users": len(self.users),
            "items": len(self.items),
            "events": len(self.events),
            "pairs": self.n_pairs,
            "positives": int(np.count_nonzero(self.events.compute_positive_mask(self.threshold))),
            "density": float(f"{density:.3g}"),
            "ratings": self.n_ratings,
            "scale": self.scale,
            "tags": len(self.tags),
            "taggings": self.n_taggings,
            "item_tags": int(np.ceil(self.anonymous_tag_counts.data).sum(dtype=np.float64)),
            "untimed_events": 0 if times is None else int(np.count_nonzero(times == NO_TIME)),
            "skipped_rows": self.contents.skipped_row_count,
            "columns": dict(self.contents.role_columns or {}),
            "ignored": list(self.contents.ignored_columns),
        }

    def split(
        self,
        train: float = 0.8,
        seed: int = 0,
        *,
        per_user: bool = False,
        tags: Literal["strict", "all"] = "strict",
        by: Literal["random", "time"] | None = None,
        last: int | None = None,
        at: Any = None,
        unit: Literal["event", "basket"] = "event",
    ) -> tuple["Dataset", "Dataset"]:
        """Split into training and test data: (user, item) pairs at random, or events by time.

        Args:
            train: the training fraction of the pairs or, by time, of the events.
            seed: for a random split.
            per_user: whether the fraction applies to each user separately.
            tags: a held-out pair's tags, and tags after the split time, are excluded from training
                unless this is "all", the TagRec paper's protocol. Item tags always train.
            by: "time" trains on the earliest events; the row order breaks ties.
            last: instead of a fraction, the number of each user's latest events to test on. At
                least one event always trains.
            at: instead of a fraction, trains on the events before this date, or this number in the
                unit of the time column.
            unit: "basket" keeps a user's events with one timestamp on one side of a split by time,
                and makes `last` count such baskets.

        Returns:
            The training and the test data, which share this data's ids and scale.

        Example:
            >>> train, test = fastcf.synthetic(ratings=5000).split(0.8)
            >>> train.n_pairs, test.n_pairs
            (4000, 1000)
            >>> log = fastcf.Dataset(interactions=([1, 1], [7, 9], ["2024-01-05", "2024-03-01"]))
            >>> [subset.n_pairs for subset in log.split(at="2024-02-01")]
            [1, 1]
        """
        settings = splits.parse_split_settings(train, per_user, by, last, at, unit)
        NON_NEGATIVE_INTEGER.validate_arguments(seed=seed)
        splits.TAG_PROTOCOLS.validate_arguments(tags=tags)
        if not len(self.events):
            raise InputError("the data has no (user, item) pairs to split")
        if settings.is_by_time:
            contents = self.contents
            splits.validate_times(self.events, contents.untimed_tables, contents.ignored_columns)
        if at is None:
            split = splits.split_events(self.events, settings, seed)
        else:
            split = splits.split_at_time(self.events, at, get_relative_unit(self.timestamps))
        (train_events, train_taggings), (test_events, test_taggings) = splits.apply_split(
            self.events, self.taggings, split, trains_on_all_tags=tags == "all"
        )
        no_tags = sparse.csr_array(self.anonymous_tag_counts.shape, dtype=np.float32)
        return (
            self.replace(events=train_events, taggings=train_taggings, split_settings=settings),
            self.replace(events=test_events, taggings=test_taggings, anonymous_tag_counts=no_tags),
        )

    def prune(
        self, min_user_count: int = 1, min_item_count: int = 1, min_tag_count: int = 1
    ) -> "Dataset":
        """Repeatedly drop the users and items that have too few pairs, and then drop rare tags.

        Args:
            min_user_count, min_item_count: the minimum number of pairs of a user and of an item.
                Pairs that are only seen, with no rating and no weight above 0, do not count.
            min_tag_count: the minimum number of uses of a tag. Dropping a tag keeps its pairs.

        Returns:
            A data set with only the remaining ids.

        Example:
            >>> fastcf.Dataset(interactions=([1, 1, 2], [7, 9, 7])).prune(min_item_count=2).item_ids
            array([7])
        """
        POSITIVE_INTEGER.validate_arguments(
            min_user_count=min_user_count,
            min_item_count=min_item_count,
            min_tag_count=min_tag_count,
        )
        core = self.select(compute_core_mask(self.events, min_user_count, min_item_count))
        if not core.n_pairs:
            raise InputError(
                f"no pairs are left with min_user_count={min_user_count} and "
                f"min_item_count={min_item_count}; lower these thresholds"
            )
        user_mask = np.diff(core.events.indptr) > 0
        item_mask = count_column_entries(core.pairs) > 0
        tag_mask = count_tag_uses(core.item_tag_counts[item_mask]) >= min_tag_count
        return Dataset(contents=restrict_ids(core.contents, user_mask, item_mask, tag_mask))

    def select(self, kept: Mask) -> "Dataset":
        """Keep a subset of the pairs, with their events and taggings.

        Args:
            kept: (n_pairs,) a mask over the entries of `pairs`.

        Returns:
            A data set with this one's ids, scale and item tags.

        Example:
            >>> data = fastcf.Dataset(([1, 1, 2], [7, 9, 7], [5, 1, 4]))
            >>> data.select(data.pairs.data > 3).n_pairs
            2
        """
        pair_mask = as_contiguous_array(kept)
        if pair_mask.dtype != bool or pair_mask.shape != (self.n_pairs,):  # kernels check no bounds
            raise InputError(
                f"kept must be a mask of {self.n_pairs:,} booleans, one for each pair, got shape "
                f"{pair_mask.shape} and dtype {pair_mask.dtype}"
            )
        events = self.events.select_rows(self.events.expand_to_events(pair_mask))
        taggings = self.taggings.select_rows(self.taggings.match_events(events))
        return self.replace(events=events, taggings=taggings)

    def replace(self, **changes: Any) -> "Dataset":
        """Replace fields of `contents`, without validation. They must remain consistent.

        Args:
            changes: new values, by their field names in `contents`.

        Returns:
            A data set that shares the other fields with this one.

        Example:
            >>> fastcf.Dataset(interactions=([1], [7])).replace(item_names={7: "Up"}).item_names
            {7: 'Up'}
        """
        return Dataset(contents=dataclasses.replace(self.contents, **changes))


def _parse_tables(raw_tables: dict[str, Any], options: TableOptions) -> dict[str, ParsedTable]:
    """Parse tables by name. Raise `InputError` if all are empty, or an option applies to none."""
    tables = {name: parse_table(name, table, options) for name, table in raw_tables.items()}
    used_roles = {
        name: table.roles.used_roles if table.roles else ()
        for name, table in tables.items()
        if len(table)
    }
    if not used_roles:
        raise InputError("the data has no rows")
    options.validate_options_used(used_roles)
    return tables


def _convert_name_keys(
    names: Mapping[Any, str] | None,
    vocabulary: Vocabulary,
    normalize_key: Callable[[str], str] = str,
) -> dict[Any, str]:
    """Return `names` with text keys if `vocabulary` has text ids, which may have been integers."""
    if not names:
        return {}
    if not is_text(vocabulary.values):
        return dict(names)
    return {normalize_key(str(key)): name for key, name in names.items()}


def _format_summary(summary: dict[str, Any]) -> str:
    """Format `Dataset.summary()`: its non-zero counts, and a line for each table's columns."""
    counts = [
        f"{name}={value}"
        for name, value in summary.items()
        if name not in ("columns", "ignored") and (value or name == "positives")
    ]
    lines = [f"Dataset({', '.join(counts)})"]
    for table_name in DATA_TABLES:
        prefix = f"{table_name}."
        roles = [
            f"{key.removeprefix(prefix)}={column!r}"
            for key, column in summary["columns"].items()
            if key.startswith(prefix)
        ]
        ignored_columns = [
            repr(key.removeprefix(prefix)) for key in summary["ignored"] if key.startswith(prefix)
        ]
        if roles:
            ignored_text = ", ".join(ignored_columns) or "nothing"
            lines.append(f"  {table_name}: {', '.join(roles)}; ignored: {ignored_text}")
    return "\n".join(lines)
