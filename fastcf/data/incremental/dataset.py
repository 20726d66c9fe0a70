"""A fitted Dataset, and the delta: all the rows that were folded in since the fit.

Every result depends on the delta's rows and their order, and not on their division into batches.
"""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fastcf.data.clock import EventClock
from fastcf.data.dataset import Dataset
from fastcf.data.encoded_tables import EncodedTables
from fastcf.data.events import Events
from fastcf.data.ids import is_text
from fastcf.data.incremental import batch_rows
from fastcf.data.incremental.batch_rows import NO_USER
from fastcf.data.incremental.row_log import RowLog
from fastcf.data.incremental.vocabulary import ExtendedVocabulary
from fastcf.data.pruning import restrict_ids
from fastcf.data.rating_statistics import (
    RatingStatistics,
    Scale,
    compute_rating_statistics,
    resolve_threshold,
    sample_ratings,
)
from fastcf.data.row_columns import Columns, concatenate_columns, take_column_rows
from fastcf.data.tag_names import PrefixIndex, build_prefix_index, index_tags_by_name
from fastcf.data.taggings import Taggings
from fastcf.data.vocabulary import Vocabulary
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.runtime.layout import Array, Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import (
    build_count_matrix,
    build_csr_array,
    concatenate_ranges,
    pad_matrix,
    take_csr_rows,
)
from fastcf.utils.caching import cached_property

_NO_KEYS = np.empty(0, np.int32)
EMPTY_EVENT_LOG = RowLog({"user": _NO_KEYS, "item": _NO_KEYS, "position": _NO_KEYS})
# "count" is what a row adds to the tag counts: its weight, or 0 for a duplicate.
EMPTY_TAG_LOG = RowLog(
    {"user": _NO_KEYS, "item": _NO_KEYS, "tag": _NO_KEYS, "count": np.empty(0, np.float32)}
)


class ChangedCodes(NamedTuple):
    """The sorted codes of the users and the items that a batch added, or added rows to."""

    users: Ints
    items: Ints


@dataclass(frozen=True, eq=False, repr=False)
class IncrementalDataset:
    """Has the vocabularies and names of a `Dataset`, and reads rows without merging the delta.

    Arguments named `users`, `items` or `codes` are sorted, distinct int32 codes. The two logs and
    `delta_clock` identify ids by their keys; see `ExtendedVocabulary`.
    """

    fitted: Dataset
    users: ExtendedVocabulary
    items: ExtendedVocabulary
    tags: ExtendedVocabulary
    item_names: ChainMap[Any, str]  # the maps of both are the delta's names, and the fit's
    tag_names: ChainMap[Any, str]
    event_log: RowLog = EMPTY_EVENT_LOG
    tag_log: RowLog = EMPTY_TAG_LOG
    delta_clock: EventClock | None = None  # the clock after the logged events
    declared_scale: Scale | None = None  # the first `scale` argument of a batch

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Return the fitted `data` with an empty delta."""
        return cls(
            data,
            ExtendedVocabulary(data.users),
            ExtendedVocabulary(data.items),
            ExtendedVocabulary(data.tags),
            ChainMap({}, data.item_names),  # type: ignore[arg-type]
            ChainMap({}, data.tag_names),  # type: ignore[arg-type]
        )

    @cached_property
    def is_empty(self) -> bool:
        """Whether the delta has no rows, no ids and no names."""
        vocabularies = self.users, self.items, self.tags
        has_ids = any(len(vocabulary.added_ids) for vocabulary in vocabularies)
        has_rows = len(self.event_log) > 0 or len(self.tag_log) > 0
        has_names = bool(self.item_names.maps[0] or self.tag_names.maps[0])
        return not (has_ids or has_rows or has_names)

    @cached_property
    def scale_and_statistics(self) -> tuple[Scale | None, RatingStatistics | None]:
        """Those of the fit. If it had no ratings, the delta's ratings determine the range.

        The threshold is then 0, unless a scale is declared. One derived from the delta's ratings
        would let one user's rows change which rows of other users are positive.
        """
        if self.fitted.rating_statistics or "rating" not in self.event_log:
            return self.fitted.scale, self.fitted.rating_statistics
        sample = sample_ratings(self.event_log.to_columns()["rating"])
        if not len(sample):
            return None, None
        if self.declared_scale:
            return compute_rating_statistics(sample.clip(*self.declared_scale), self.declared_scale)
        scale, statistics = compute_rating_statistics(sample)
        return scale, replace(statistics, threshold=0.0)

    @property
    def rating_statistics(self) -> RatingStatistics | None:
        return self.scale_and_statistics[1]

    @property
    def clock(self) -> EventClock:
        """The current time, after the fitted and the logged events."""
        return self.delta_clock or self.fitted.clock

    @cached_property
    def tag_ids_by_name(self) -> Mapping[str, Any]:
        """As in `Dataset`."""
        delta_ids = index_tags_by_name(self.tag_names.maps[0])
        fitted_ids = self.fitted.tag_ids_by_name
        return ChainMap(delta_ids, fitted_ids) if delta_ids else fitted_ids

    @cached_property
    def tag_prefix_indexes(self) -> list[PrefixIndex]:
        """The index of the fitted tags, and that of the tags which the delta added or named."""
        named_codes = self.tags.encode_ids(list(self.tag_names.maps[0]))
        added_codes = np.arange(len(self.fitted.tags), len(self.tags))
        codes = np.union1d(named_codes[named_codes >= 0], added_codes).astype(np.int32)
        delta_index = build_prefix_index(codes, self.tags.values[codes], self.tag_names)
        return [self.fitted.tag_prefix_index, delta_index]

    def resolve_threshold(self, threshold: float | None) -> float:
        """As in `Dataset`."""
        return resolve_threshold(threshold, self.rating_statistics)

    def append_batch(self, batch: Dataset) -> tuple[Self, ChangedCodes]:
        """Return a copy whose delta ends with the rows of `batch`, and the codes that they change."""
        has_inferred_type = batch.contents.has_inferred_id_types
        tag_ids = self._resolve_tag_names(batch.tag_ids)
        users, user_keys = _add_ids(self.users, batch.user_ids, has_inferred_type)
        items, item_keys = _add_ids(self.items, batch.item_ids, has_inferred_type)
        tags, tag_keys = _add_ids(self.tags, tag_ids, has_inferred_type)

        events = batch.events.to_columns()
        events["user"] = user_keys[events["user"]]
        events["item"] = item_keys[events["item"]]
        if batch.contents.has_synthetic_times:  # line positions only duplicate the row order
            events.pop("time", None)
        events = self._convert_time_unit(events, batch)
        events, clock = batch_rows.assign_event_times(events, len(self.event_log), self.clock)

        changed_item_keys = [events["item"], item_keys[item_keys >= len(self.items)]]
        tag_log = self.tag_log
        anonymous_counts = batch.anonymous_tag_counts
        if batch.n_taggings or anonymous_counts.nnz:
            taggings = batch.taggings.remap_codes(user_keys, item_keys, tag_keys)
            tagging_rows = self._build_tagging_rows(taggings, events, batch)
            tag_rows = batch_rows.build_anonymous_tag_rows(anonymous_counts, item_keys, tag_keys)
            tag_log = tag_log.append_rows(concatenate_columns(tagging_rows, tag_rows))
            changed_item_keys.append(item_keys[np.diff(anonymous_counts.indptr) > 0])

        has_declared_scale = batch.rating_statistics and batch.rating_statistics.has_declared_scale
        dataset = replace(
            self,
            users=users,
            items=items,
            tags=tags,
            item_names=_add_names(self.item_names, batch.item_names, batch.items, items, item_keys),
            tag_names=_add_names(self.tag_names, batch.tag_names, batch.tags, tags, tag_keys),
            event_log=self.event_log.append_rows(events),
            tag_log=tag_log,
            delta_clock=clock,
            declared_scale=self.declared_scale or (batch.scale if has_declared_scale else None),
        )
        has_events = batch.events.indptr[1:] > batch.events.indptr[:-1]
        changed_users = np.sort(users.convert_keys_to_codes(user_keys[has_events]))
        changed_items = np.unique(items.convert_keys_to_codes(np.concatenate(changed_item_keys)))
        return dataset, ChangedCodes(changed_users, changed_items)

    def compute_changed_mask(self, user_codes: Ints) -> Mask:
        """Mark the users who are new or have logged events. The codes may be unsorted, or -1."""
        is_new = user_codes >= len(self.fitted.users)
        logged_users = self.event_log.find_rows("user", np.unique(user_codes[~is_new]))["user"]
        if len(user_codes) > 1:
            return is_new | np.isin(user_codes, logged_users)
        return is_new | (len(logged_users) > 0)  # faster than np.isin for a single request

    def get_user_events(self, users: Ints, max_logged_count: int | None = None) -> Events:
        """Return the fitted and the logged events of `users`, where `users[i]` becomes user i.

        With `max_logged_count`, only that many rows at the start of the log are considered.
        """
        fitted_rows = self.fitted.events.to_columns(users[users < len(self.fitted.users)])
        delta_rows = self._find_rows(self.event_log, self.users, users)
        if max_logged_count is not None:
            indices = np.flatnonzero(delta_rows["position"] < max_logged_count)
            delta_rows = take_column_rows(delta_rows, indices)
        delta_rows["user"] = users.searchsorted(delta_rows["user"]).astype(np.int32)
        delta_rows["position"] = delta_rows["position"] + np.int32(self.fitted.events.next_position)
        shape = len(users), len(self.items)
        return Events.from_columns(concatenate_columns(fitted_rows, delta_rows), shape)

    def get_delta_events_by_item(self, items: Ints) -> Events:
        """Return the logged events of `items`, transposed: row i lists the users of `items[i]`."""
        rows = self._find_rows(self.event_log, self.items, items)
        row_indices = items.searchsorted(rows["item"]).astype(np.int32)
        transposed_rows = rows | {"user": row_indices, "item": rows["user"]}
        return Events.from_columns(transposed_rows, (len(items), len(self.users)))

    def get_delta_events(self) -> Columns:
        """Return all the logged events in their order, with codes as their ids."""
        return self._convert_keys(self.event_log.to_columns())

    def get_delta_items(self, users: Ints) -> Ints:
        """Return the item code of each logged event of `users`."""
        return self._find_rows(self.event_log, self.users, users)["item"]

    def find_changed_items(self) -> Ints:
        """Return the sorted codes of the items that are new, or have logged events or tags."""
        event_items = self.get_delta_events()["item"]
        tagged_items = self._convert_keys(self.tag_log.to_columns())["item"]
        added_items = np.arange(len(self.fitted.items), len(self.items), dtype=np.int32)
        return np.unique(np.concatenate([event_items, tagged_items, added_items]))

    def get_user_taggings(self, users: Ints) -> Taggings:
        """Return the fitted and the logged taggings of `users`, who keep their codes."""
        fitted_rows = self._get_fitted_taggings(users)
        delta_rows = self._find_rows(self.tag_log, self.users, users)
        return Taggings.from_columns(concatenate_columns(fitted_rows, delta_rows))

    def get_tag_counts(self, entity_type: str, codes: Ints) -> sparse.csr_array:
        """Return the (len(codes), tag_count) tag counts of a "user" or an "item" `entity_type`."""
        is_user = entity_type == "user"
        fitted_counts = self.fitted.user_tag_counts if is_user else self.fitted.item_tag_counts
        fitted_codes = codes[codes < fitted_counts.shape[0]]
        indptr, tags, counts = take_csr_rows(get_csr_arrays(fitted_counts), fitted_codes)
        delta_rows = self._find_rows(self.tag_log, self.users if is_user else self.items, codes)
        shape = len(codes), len(self.tags)
        if not len(delta_rows["tag"]):
            indptr = np.append(indptr, indptr[-1:].repeat(len(codes) - len(fitted_codes)))
            return build_csr_array((indptr, tags, counts), shape)
        delta_indices = codes.searchsorted(delta_rows[entity_type]).astype(np.int32)
        row_indices = np.append(expand_indptr(indptr), delta_indices)
        tags = np.append(tags, delta_rows["tag"])
        return build_count_matrix(row_indices, tags, shape, np.append(counts, delta_rows["count"]))

    @cached_property
    def anonymous_tag_counts(self) -> sparse.csr_array:
        """As in `Dataset`. It copies the fitted counts."""
        delta_counts = self._delta_anonymous_tag_counts
        return pad_matrix(self.fitted.anonymous_tag_counts, delta_counts.shape) + delta_counts

    @cached_property
    def merged_dataset(self) -> Dataset:
        """The fitted rows and the delta as one `Dataset`. It copies all the rows."""
        if self.is_empty:
            return self.fitted
        all_users = np.arange(len(self.users), dtype=np.int32)
        scale, statistics = self.scale_and_statistics
        return self.fitted.replace(
            users=self.users.to_vocabulary(),
            items=self.items.to_vocabulary(),
            tags=self.tags.to_vocabulary(),
            events=self.get_user_events(all_users),
            taggings=self.get_user_taggings(all_users),
            anonymous_tag_counts=self.anonymous_tag_counts,
            scale=scale,
            rating_statistics=statistics,
            item_names=dict(self.item_names),
            tag_names=dict(self.tag_names),
        )

    def build_delta_dataset(self) -> Dataset:
        """Return the delta as one batch, with only its own ids. Appending it reproduces the delta."""
        events = self.get_delta_events()
        tag_rows = self._convert_keys(self.tag_log.to_columns())
        tagging_rows = take_column_rows(tag_rows, np.flatnonzero(tag_rows["user"] != NO_USER))
        item_names = dict(self.item_names.maps[0])
        tag_names = dict(self.tag_names.maps[0])
        scale, statistics = self.scale_and_statistics
        contents = EncodedTables(
            self.users.to_vocabulary(),
            self.items.to_vocabulary(),
            self.tags.to_vocabulary(),
            Events.from_columns(events, (len(self.users), len(self.items))),
            Taggings.from_columns(tagging_rows),
            self._delta_anonymous_tag_counts,
            scale=scale,
            rating_statistics=statistics,
            item_names=item_names,
            tag_names=tag_names,
        )
        user_mask = _mark_delta_ids(self.users, events["user"], {})
        item_codes = np.append(events["item"], tag_rows["item"])
        item_mask = _mark_delta_ids(self.items, item_codes, item_names)
        item_mask[:1] = True  # a Dataset needs at least one item
        tag_mask = _mark_delta_ids(self.tags, tag_rows["tag"], tag_names)
        return Dataset(contents=restrict_ids(contents, user_mask, item_mask, tag_mask))

    @cached_property
    def _delta_anonymous_tag_counts(self) -> sparse.csr_array:
        rows = self._convert_keys(self.tag_log.find_rows("user", np.array([NO_USER], np.int32)))
        shape = len(self.items), len(self.tags)
        return build_count_matrix(rows["item"], rows["tag"], shape, rows["count"])

    def _convert_time_unit(self, rows: Columns, batch: Dataset) -> Columns:
        return batch_rows.convert_time_unit(rows, batch.contents.time_unit, self.fitted.timestamps)

    def _build_tagging_rows(self, taggings: Taggings, events: Columns, batch: Dataset) -> Columns:
        """Return the log rows of the `taggings` of `batch`. They and its `events` use keys as ids."""
        rows = self._convert_time_unit(taggings.to_columns(), batch)
        if self.fitted.taggings.time is not None:
            min_time = self.fitted.taggings.latest_time
            rows["time"] = batch_rows.infer_tagging_times(rows, events, min_time)
        user_keys = np.unique(rows["user"])
        logged_rows = self.tag_log.find_rows("user", user_keys)
        existing_rows = concatenate_columns(self._get_fitted_taggings(user_keys), logged_rows)
        rows["count"] = batch_rows.compute_tagging_counts(rows, existing_rows)
        return rows

    def _resolve_tag_names(self, tags: Array) -> Array:
        """Replace normalized `tags` that are the names of known tags by those tags' ids.

        If the known ids are integers, this applies only if every one of `tags` is such a name.
        """
        if not (len(tags) and is_text(tags) and self.tag_ids_by_name):
            return tags
        tag_ids = [self.tag_ids_by_name.get(tag, tag) for tag in tags]
        if is_text(self.tags.sample_ids):
            return np.where(self.tags.get_codes(tags) >= 0, tags, np.array(tag_ids, object))
        if any(isinstance(tag_id, str) for tag_id in tag_ids):
            return tags
        return np.array(tag_ids, np.int64)

    def _get_fitted_taggings(self, users: Ints) -> Columns:
        taggings = self.fitted.taggings
        starts = taggings.user.searchsorted(users)
        stops = taggings.user.searchsorted(users, "right")
        _, indices = concatenate_ranges(starts, stops)
        return take_column_rows(taggings.to_columns(), indices)

    def _find_rows(self, log: RowLog, vocabulary: ExtendedVocabulary, codes: Ints) -> Columns:
        """Return the rows of `log` that contain the `codes` of `vocabulary`, with codes as ids."""
        keys = vocabulary.convert_codes_to_keys(codes)
        return self._convert_keys(log.find_rows(vocabulary.entity_type, keys))

    def _convert_keys(self, rows: Columns) -> Columns:
        """Return a shallow copy of logged `rows`, with codes in place of keys."""
        rows = rows.copy()
        for vocabulary in (self.users, self.items, self.tags):
            name = vocabulary.entity_type
            if name in rows and len(vocabulary.added_ids):
                rows[name] = vocabulary.convert_keys_to_codes(rows[name])
        return rows


def _add_ids(
    vocabulary: ExtendedVocabulary, ids: Array, has_inferred_type: bool
) -> tuple[ExtendedVocabulary, Ints]:
    """As `ExtendedVocabulary.add_ids`, after converting ids of an inferred type to the known type."""
    if has_inferred_type and len(vocabulary):
        ids, _ = vocabulary.resolve_values(ids, True)
    return vocabulary.add_ids(ids)


def _add_names(
    names: ChainMap[Any, str],
    batch_names: Mapping[Any, str],
    batch_vocabulary: Vocabulary,
    vocabulary: ExtendedVocabulary,
    keys: Ints,
) -> ChainMap[Any, str]:
    """Return `names` with `batch_names`, whose ids are converted to the type of `vocabulary`.

    `keys` has the key in `vocabulary` of each id in `batch_vocabulary`.
    """
    if not batch_names:
        return names
    converted_ids = vocabulary.values[vocabulary.convert_keys_to_codes(keys)]
    id_map = dict(zip(batch_vocabulary.values.tolist(), converted_ids.tolist(), strict=True))
    new_names = {id_map.get(batch_id, batch_id): name for batch_id, name in batch_names.items()}
    delta_names, fitted_names = names.maps
    return ChainMap({**delta_names, **new_names}, fitted_names)


def _mark_delta_ids(vocabulary: ExtendedVocabulary, codes: Ints, names: Mapping[Any, str]) -> Mask:
    """Mark the ids of `vocabulary` that were added, are among `codes`, or have `names`."""
    mask = np.arange(len(vocabulary)) >= len(vocabulary.fitted)
    used_codes = np.append(codes, vocabulary.encode_ids(list(names)))
    mask[used_codes[used_codes >= 0]] = True
    return mask
