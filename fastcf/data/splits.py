"""Divides events and taggings into training and test rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastcf.data.baskets import Baskets
from fastcf.data.events import Events
from fastcf.data.row_columns import FILL_VALUES
from fastcf.data.taggings import Taggings
from fastcf.data.times import MAX_TIME, NO_TIME, parse_split_time
from fastcf.kernels.arrays.sparse import expand_indptr, locate_entries
from fastcf.kernels.arrays.time_order import select_earliest_events
from fastcf.kernels.runtime.layout import Ints, Mask
from fastcf.utils.errors import InputError
from fastcf.utils.records import Record
from fastcf.utils.rules import POSITIVE_INTEGER, SPLIT_FRACTION, build_choice_rule

TAG_PROTOCOLS = build_choice_rule("strict", "all")
SPLIT_METHODS = build_choice_rule("random", "time")
SPLIT_UNITS = build_choice_rule("event", "basket")
MAX_UNTIMED_FRACTION = 0.01


class SplitSettings(Record, stored_as="split_settings"):
    """How data was split. The training data keeps these, so that validation splits it alike."""

    train_fraction: float
    is_per_user: bool
    is_by_time: bool
    last_count: int = 0  # if above 0, each user's number of test events; overrides train_fraction
    is_by_basket: bool = False  # a split by time divides no basket, and last_count counts baskets


class EventSplit(NamedTuple):
    """The assignment of events to the training and the test data."""

    train_mask: Mask  # (event_count,)
    last_train_times: Ints | None = None  # (user_count,) for taggings; None in a random split

    def compute_tagging_mask(self, taggings: Taggings) -> Mask:
        """Mark the `taggings` that are not later than their users' `last_train_times`."""
        if self.last_train_times is None or taggings.time is None:
            return np.ones(len(taggings), bool)
        return taggings.time <= self.last_train_times[taggings.user]


def parse_split_settings(
    train: float, per_user: bool, by: str | None, last: int | None, at: object, unit: str
) -> SplitSettings:
    """Validate and combine the arguments of `Dataset.split` that have these names."""
    SPLIT_FRACTION.validate_arguments(train=train)
    SPLIT_METHODS.allow_none().validate_arguments(by=by)
    POSITIVE_INTEGER.allow_none().validate_arguments(last=last)
    requires_times = last is not None or at is not None
    if requires_times and by == "random":
        raise InputError('last and at split by time, so by must be "time" or None, got "random"')
    if at is not None and (last or per_user):
        raise InputError(
            "at is one split time for all users, so it cannot be combined with last or per_user, "
            f"got last={last!r} and per_user={per_user!r}"
        )
    SPLIT_UNITS.validate_arguments(unit=unit)
    is_by_time = requires_times or by == "time"
    if unit == "basket" and not is_by_time:
        raise InputError('unit="basket" requires a split by time: pass last, at or by="time"')
    return SplitSettings(
        train_fraction=float(train),
        is_per_user=bool(per_user or last),
        is_by_time=is_by_time,
        last_count=int(last or 0),
        is_by_basket=unit == "basket",
    )


def validate_times(
    events: Events, untimed_tables: Sequence[str], ignored_columns: Sequence[str]
) -> None:
    """Raise `InputError` unless `events` can be split by time.

    Untimed events always train. A table without times may contain future events, so such tables
    must not supply more than MAX_UNTIMED_FRACTION of the events.
    """
    if events.time is None:
        message = "cannot split by time: the data has no time column"
        if ignored_columns:
            message += (
                f". The ignored columns are {', '.join(ignored_columns)}; if one of them contains "
                "the times, pass its name or number with columns={'time': ...} or --column time=..."
            )
        raise InputError(message)
    if untimed_tables and np.mean(events.time == NO_TIME) > MAX_UNTIMED_FRACTION:
        raise InputError(
            f"cannot split by time: the {untimed_tables[0]} have no time column, though another "
            "table has"
        )


def split_events(events: Events, settings: SplitSettings, seed: int) -> EventSplit:
    """Split `events` according to `settings`. In a split by time, untimed events train."""
    if not settings.is_by_time:
        pair_mask = _sample_train_pairs(events.deduplicate_pairs(), settings, seed)
        return EventSplit(events.expand_to_events(pair_mask))
    assert events.time is not None and events.position is not None
    if settings.last_count and settings.is_by_basket:
        return _split_last_baskets(events, settings.last_count)
    group_indptr = events.indptr if settings.is_per_user else np.array([0, len(events)], np.int32)
    train_counts = _compute_train_counts(events.time, group_indptr, settings)
    if settings.is_by_basket:
        train_mask, last_times = split_between_baskets(events, group_indptr, train_counts)
    else:
        train_mask, last_times = select_earliest_events(
            group_indptr, events.time, events.position, train_counts
        )
    return EventSplit(train_mask, np.broadcast_to(last_times, events.shape[0]))


def split_at_time(events: Events, at: object, relative_unit: int) -> EventSplit:
    """Train on the `events` before `at`. The other arguments are those of `parse_split_time`."""
    times = events.time
    assert times is not None
    latest_time = int(times.max())
    earliest_time = int(times.min())
    if earliest_time == NO_TIME:
        earliest_time = int(times.min(where=times > NO_TIME, initial=latest_time))
    split_time = parse_split_time(at, earliest_time, latest_time, relative_unit)
    last_train_times = np.broadcast_to(np.int64(split_time - 1), events.shape[0])
    return EventSplit(times < split_time, last_train_times)


def split_between_baskets(events: Events, indptr: Ints, counts: Ints) -> tuple[Mask, Ints]:
    """Split each group of `events` at the change of timestamp nearest to its `counts` earliest.

    A group that has several timestamps, and fewer `counts` than events, is on both sides.

    Args:
        events: their `time` and `position` must not be None.
        indptr: (group_count + 1,) offsets of the groups, such as `events.indptr` for users.
        counts: (group_count,) from 1 to the group's size, or 0 for an empty group.

    Returns:
        The (event_count,) mask of training events, and each group's last training timestamp.
    """
    assert events.time is not None and events.position is not None
    train_mask, last_times = select_earliest_events(indptr, events.time, events.position, counts)
    sizes = np.diff(indptr)
    event_last_times = last_times.repeat(sizes)
    tied_indices = np.flatnonzero(events.time == event_last_times)
    tied_groups = indptr.searchsorted(tied_indices, "right") - 1
    is_tied_training = train_mask[tied_indices]
    tied_train_counts = np.bincount(tied_groups[is_tied_training], minlength=len(sizes))
    tied_test_counts = np.bincount(tied_groups[~is_tied_training], minlength=len(sizes))
    has_earlier = counts > tied_train_counts
    has_later = counts + tied_test_counts < sizes
    is_nearer_start = tied_train_counts < tied_test_counts
    holds_out_ties = (tied_test_counts > 0) & has_earlier & (is_nearer_start | ~has_later)
    train_mask[tied_indices] = ~holds_out_ties[tied_groups]
    return train_mask, np.where(holds_out_ties, last_times - 1, last_times)


def select_train_rows(
    events: Events, taggings: Taggings, split: EventSplit
) -> tuple[Events, Taggings]:
    """Return the training events, and the taggings on their pairs that precede the split time."""
    train_events = events.select_rows(split.train_mask)
    return train_events, taggings.select_rows(_mark_train_taggings(taggings, train_events, split))


def apply_split(
    events: Events, taggings: Taggings, split: EventSplit, trains_on_all_tags: bool
) -> tuple[tuple[Events, Taggings], tuple[Events, Taggings]]:
    """Return the (events, taggings) of the training data, and those of the test data.

    A tagging after the split time, on a pair that has only training events, is in neither, unless
    `trains_on_all_tags` puts every tagging in the training data.
    """
    train_events = events.select_rows(split.train_mask)
    test_events = events.select_rows(~split.train_mask)
    is_train_tagging = _mark_train_taggings(taggings, train_events, split)
    test_taggings = taggings.select_rows(taggings.match_events(test_events) & ~is_train_tagging)
    if trains_on_all_tags:
        unmatched_taggings = taggings.select_rows(~taggings.match_events(train_events))
        train_events = _select_train_and_tagged_events(events, split.train_mask, unmatched_taggings)
        train_taggings = taggings
    else:
        train_taggings = taggings.select_rows(is_train_tagging)
    return (train_events, train_taggings), (test_events, test_taggings)


def _mark_train_taggings(taggings: Taggings, train_events: Events, split: EventSplit) -> Mask:
    return taggings.match_events(train_events) & split.compute_tagging_mask(taggings)


def _select_train_and_tagged_events(events: Events, train_mask: Mask, taggings: Taggings) -> Events:
    """Return the training events, and the first event of each pair in `taggings`, unrated.

    Every tagging of a data set needs an event on its pair.
    """
    first_indices, _ = locate_entries(events.indptr, events.item, taggings.user, taggings.item)
    keep_mask = train_mask.copy()
    keep_mask[first_indices] = True
    if events.rating is not None:
        events = replace(events, rating=np.where(train_mask, events.rating, FILL_VALUES["rating"]))
    return events.select_rows(keep_mask)


def _compute_train_counts(times: Ints, group_indptr: Ints, settings: SplitSettings) -> Ints:
    """Return each group's number of training events, which includes all its untimed ones."""
    group_sizes = np.diff(group_indptr).astype(np.int64)
    if times.min() > NO_TIME:
        untimed_counts = np.zeros_like(group_sizes)
    else:
        untimed_counts = np.diff(np.flatnonzero(times == NO_TIME).searchsorted(group_indptr))
    if settings.last_count:
        test_count = min(settings.last_count, len(times))
        train_counts = np.maximum(group_sizes - test_count, np.maximum(untimed_counts, 1))
    else:
        timed_counts = group_sizes - untimed_counts
        train_counts = untimed_counts + _scale_counts(timed_counts, settings.train_fraction)
    return np.minimum(train_counts, group_sizes)


def _split_last_baskets(events: Events, test_basket_count: int) -> EventSplit:
    """Hold out each user's last `test_basket_count` baskets, but never their first."""
    assert events.time is not None
    baskets = Baskets.from_events(events)
    basket_counts = np.diff(baskets.user_indptr)
    test_counts = np.clip(basket_counts - 1, 0, min(test_basket_count, len(events)))
    test_users = np.flatnonzero(test_counts)
    first_test_baskets = baskets.user_indptr[test_users + 1] - test_counts[test_users]
    last_times = np.full(len(basket_counts), MAX_TIME, np.int64)
    last_times[test_users] = baskets.times[baskets.event_indptr[first_test_baskets]] - 1
    return EventSplit(events.time <= last_times.repeat(np.diff(events.indptr)), last_times)


def _scale_counts(counts: Ints, fraction: float) -> Ints:
    """Return `fraction * counts`, rounded to integers of at least 1."""
    return np.maximum(1, np.round(fraction * counts)).astype(np.int64)


def _sample_train_pairs(pairs: Events, settings: SplitSettings, seed: int) -> Mask:
    """Draw a random key for each of the distinct `pairs`, and mark those with the lowest keys."""
    keys = np.random.default_rng(seed).integers(2**32, size=len(pairs), dtype=np.uint32)
    if not settings.is_per_user:
        last_rank = int(_scale_counts(np.array(len(keys)), settings.train_fraction)) - 1
        return keys <= np.partition(keys, last_rank)[last_rank]
    # The user code in the high 32 bits makes one sort order the keys within each user.
    user_keys = expand_indptr(pairs.indptr).astype(np.int64)
    user_keys <<= 32
    user_keys |= keys
    user_keys.sort()
    pair_counts = np.diff(pairs.indptr)
    last_indices = pairs.indptr[:-1] + _scale_counts(pair_counts, settings.train_fraction) - 1
    max_train_keys = user_keys[np.minimum(last_indices, len(keys) - 1)].astype(np.uint32)
    return keys <= np.repeat(max_train_keys, pair_counts)
