"""The query of an anonymous user, whose history comes with the request."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastcf.data.events import Events
from fastcf.data.incremental.dataset import IncrementalDataset
from fastcf.data.rating_statistics import validate_same_scale
from fastcf.data.times import MAX_TIME
from fastcf.io.schema.frames import parse_number_argument
from fastcf.kernels.runtime.layout import Ints
from fastcf.linalg.csr import build_csr_array
from fastcf.linalg.top_k import find_top_k
from fastcf.scoring.query import Query
from fastcf.serving.arguments import extract_ids
from fastcf.serving.state.model_state import ModelState
from fastcf.serving.tags import find_items_with_tags, find_tags
from fastcf.utils.errors import InputError

ANONYMOUS_USER_IDS = np.zeros(1, np.int64)  # the `user` column of the result
# The number of items that represent the user's tags in the history.
# `Model.recommend_for` documents the value, so it is not tunable.
TYPICAL_ITEM_COUNT = 10


def build_anonymous_query(
    state: ModelState, items: Any, tags: Any, ratings: Any
) -> tuple[Query, Ints | None]:
    """Build a one-user query from the arguments of `Model.recommend_for`.

    Unknown items and tags are ignored. The default rating is the top of the scale.

    Returns:
        The query; and, if the user has known tags but no known item, the sorted codes of the items
        with those tags, to which the result is restricted. Otherwise that is None.
    """
    dataset = state.dataset
    statistics = dataset.rating_statistics
    top_rating = statistics.high if statistics else np.nan
    history = _parse_history(state, items, ratings, top_rating)

    tag_codes = np.empty(0, np.int32)
    typical_items: list[int] = []
    allowed_items = None
    if tags is not None:
        tag_codes = find_tags(dataset, tags)
        tagged_items, probabilities = find_items_with_tags(state.item_statistics, tag_codes)
        if len(tagged_items) and not history:
            allowed_items = tagged_items
        top_items = tagged_items[find_top_k(probabilities, TYPICAL_ITEM_COUNT)]
        typical_items = [item for item in top_items.tolist() if item not in history]
        # They precede the user's items in time, with the most typical one last.
        history = dict.fromkeys(reversed(typical_items), top_rating) | history

    tag_indptr = np.array([0, len(tag_codes)], np.int32)
    tag_counts = np.ones(len(tag_codes), np.float32)
    query = Query(
        users=np.array([-1], np.int32),
        events=_build_events(history, dataset),
        tags=build_csr_array((tag_indptr, tag_codes, tag_counts), (1, len(dataset.tags))),
        threshold=state.threshold,
        sizes=state.fitted.sizes,
        catalogue=state.item_statistics,
        typical_items=np.array(typical_items) if typical_items else None,
    )
    return query, allowed_items


def _parse_history(
    state: ModelState, items: Any, ratings: Any, default_rating: float
) -> dict[int, float]:
    """Return the rating of each known item by its code, in the order of the last occurrences."""
    if isinstance(items, Mapping):
        if ratings is not None:
            raise InputError(
                "ratings must be None if items is a mapping from item to rating; pass one, not both"
            )
        ratings = list(items.values())
        items = list(items)
    item_ids = [] if items is None else extract_ids(items, "item", "items")
    item_codes = state.dataset.items.encode_ids(item_ids).tolist()
    if ratings is None:
        rating_values = [default_rating] * len(item_codes)
    else:
        ratings = parse_number_argument(ratings, "ratings")
        if len(ratings) != len(item_codes):
            raise InputError(
                f"ratings must have one value per item: {len(item_codes)} items cannot be paired "
                f"with {len(ratings)} ratings"
            )
        fitted = state.fitted
        validate_same_scale(
            fitted.data.rating_statistics, fitted.item_statistics.total_rating_count, ratings
        )
        rating_values = ratings.tolist()
    history: dict[int, float] = {}
    for item, rating in zip(item_codes, rating_values, strict=True):
        history.pop(item, None)  # moves a repeated item to the end
        history[item] = rating
    history.pop(-1, None)
    return history


def _build_events(history: dict[int, float], dataset: IncrementalDataset) -> Events:
    """Return `history` with the training events' columns, dated in order after all other events."""
    training_events = dataset.fitted.events
    event_count = len(history)
    items = np.array(list(history), np.int32)
    order = items.argsort().astype(np.int32)
    ratings = np.array(list(history.values()), np.float32)
    weights = None if training_events.weight is None else np.ones(event_count, np.float32)
    times = None
    positions = None
    if training_events.time is not None:
        first_time = min(max(0, dataset.clock.now), MAX_TIME - event_count) + 1
        times = first_time + order.astype(np.int64)
        positions = order
    return Events(
        indptr=np.array([0, event_count], np.int32),
        item=items[order],
        item_count=len(dataset.items),
        rating=ratings[order],
        weight=weights,
        time=times,
        position=positions,
    )
