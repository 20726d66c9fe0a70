"""The one class that serves requests, for `Model`, evaluation and the commands."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.times import Timestamps, convert_to_fitted_unit
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.serving import explanations, pairs, predictions, similar_items, tag_suggestions, top_n
from fastcf.serving.anonymous_users import ANONYMOUS_USER_IDS, build_anonymous_query
from fastcf.serving.arguments import extract_ids, parse_pair_times, parse_pairs
from fastcf.serving.filters import parse_filters
from fastcf.serving.request import RESULT_BATCH_SIZE, ItemRequest, TagRequest
from fastcf.serving.results import (
    Explanation,
    Reason,
    Recommendations,
    TagSuggestions,
    build_recommendations,
    build_tag_suggestions,
)
from fastcf.serving.state.fitted import EncodedQuery, FittedState
from fastcf.serving.state.model_state import ModelState
from fastcf.serving.tags import find_items_with_tags, find_tags, find_tags_by_prefix
from fastcf.serving.vectors import Vectors, build_vectors
from fastcf.utils.progress import track_steps


class Recommender:
    """Converts a request's ids to codes, runs the scorer on `state`, and converts the result back.

    It is immutable: `fold_in`, `remove_ids` and `attach_rows` return a new instance. The methods of
    `Model` that delegate to it document the arguments.
    """

    def __init__(self, state: ModelState) -> None:
        self.state = state

    @classmethod
    def from_fitted_state(cls, fitted: FittedState, delta: Dataset | None = None) -> Self:
        """Create the recommender of a fit. `delta` has folded-in rows that are validated already."""
        return cls(ModelState.from_fitted_state(fitted, delta))

    # Requests with ids

    def recommend(
        self,
        users: Any,
        n: int,
        exclude_seen: bool,
        candidates: Any,
        exclude: Any,
        tags: Any,
        diversity: float,
        with_tags: int,
    ) -> Recommendations:
        """Return the top `n` items of each of `users`."""
        request = self._parse_request(
            users, n, exclude_seen, candidates, exclude, tags, diversity, with_tags
        )
        return self._serve_request(request)

    def recommend_in_batches(
        self, users: Any, n: int, options: dict[str, Any], threads: int | None
    ) -> Iterator[Recommendations]:
        """Yield the rows of `recommend` in one or more batches of about RESULT_BATCH_SIZE.

        Args:
            users, n: as for `recommend`.
            options: its other arguments, by name.
            threads: the thread limit. It is set per batch, so it does not apply to the consumer.
        """
        with use_threads(threads):
            request = self._parse_request(users, n, **options)
        batch_size = max(1, RESULT_BATCH_SIZE // top_n.clip_list_length(self.state, n))
        for offset in track_steps(range(0, max(1, len(request.users)), batch_size)):
            batch = request.select_users(slice(offset, offset + batch_size))
            with use_threads(threads):
                recommendations = self._serve_request(batch)
            yield recommendations

    def recommend_for_anonymous_user(
        self,
        items: Any,
        tags: Any,
        n: int,
        ratings: Any,
        candidates: Any,
        exclude: Any,
        diversity: float,
        with_tags: int,
    ) -> Recommendations:
        """Return the top `n` items of a user whose history is `items`, `ratings` and `tags`."""
        state = self.state
        query, tagged_items = build_anonymous_query(state, items, tags, ratings)
        excluded_items, allowed_items = parse_filters(
            candidates,
            exclude,
            tagged_items,
            ANONYMOUS_USER_IDS,
            state.dataset.users,
            state.dataset.items,
        )
        request = ItemRequest(
            user_ids=ANONYMOUS_USER_IDS,
            users=np.zeros(1, np.int32),  # the only row of `query`
            n=n,
            excluded_items=excluded_items,
            allowed_items=allowed_items,
            diversity=diversity,
            with_tags=with_tags,
        )
        return self._serve_request(request, state.encode_query(query))

    def score_pairs(self, users: Any, items: Any) -> Floats:
        """Return the (pair_count,) scores that the items have in their users' top-N lists."""
        user_codes, item_codes = self._encode_pairs(users, items)
        return pairs.score_pairs(self.state, user_codes, item_codes)

    def predict(self, users: Any, items: Any, times: Any = None) -> Floats:
        """Return the (pair_count,) predicted ratings. `times` is one time, or one per pair."""
        user_codes, item_codes = self._encode_pairs(users, items)
        if times is not None:
            times = parse_pair_times(times, len(user_codes), self.state.fitted.data.timestamps)
        return predictions.predict_ratings(self.state, user_codes, item_codes, times)

    def predict_std(self, users: Any, items: Any) -> Floats:
        """Return the (pair_count,) standard deviations of the predicted ratings."""
        user_codes, item_codes = self._encode_pairs(users, items)
        return predictions.predict_std(self.state, user_codes, item_codes)

    def find_similar_items(
        self, items: Any, n: int, candidates: Any, exclude: Any, tags: Any
    ) -> Recommendations:
        """Return the `n` most similar items of each of `items`."""
        state = self.state
        vocabulary = state.dataset.items
        n = top_n.clip_list_length(state, n)
        if items is None:
            query_items = state.active_items
        else:
            query_items = vocabulary.encode_known_ids(extract_ids(items, "item", "items"))
        query_ids = vocabulary.values[query_items]
        tagged_items = None if tags is None else self._find_tagged_items(tags)
        excluded_items, allowed_items = parse_filters(
            candidates, exclude, tagged_items, query_ids, vocabulary, vocabulary
        )
        top_items, scores = similar_items.select_similar_items(
            state, query_items, n, excluded_items, allowed_items
        )
        return build_recommendations(
            query_ids, vocabulary.values, top_items, scores, state.dataset.item_names
        )

    def suggest_tags(
        self, users: Any, items: Any, n: int, given: Any, prefix: str | None, method: str
    ) -> TagSuggestions:
        """Return the top `n` tags of each (user, item) pair; see `TagBlend.suggest_tags`."""
        dataset = self.state.dataset
        user_column, item_column = parse_pairs(users, items)
        user_ids, user_codes = dataset.users.resolve_ids(user_column)
        item_ids, item_codes = dataset.items.resolve_ids(item_column)
        selected_tags = None
        if given is not None:
            selected_tags = tag_suggestions.parse_selected_tags(dataset, given, len(user_codes))
        allowed_tags = None if prefix is None else find_tags_by_prefix(dataset, prefix)
        request = TagRequest(user_codes, item_codes, n, method, selected_tags, allowed_tags)
        tags, scores = tag_suggestions.select_top_tags(self.state, request)
        return build_tag_suggestions(user_ids, item_ids, tags, scores, dataset)

    def explain_score(self, user: Any, item: Any, n: int) -> Explanation:
        """Return the score of one pair, with its `n` largest item and tag attributions."""
        return explanations.explain_score(self.state, user, item, n)

    def find_top_tags(self, item: Any, user: Any, n: int) -> list[Reason]:
        """Return the `n` most frequent tags of either `item` or `user`."""
        return explanations.find_top_tags(self.state, item, user, n)

    def build_vectors(self, model_name: str) -> Vectors:
        """Return the vectors of all users and items. `model_name` is for the error message."""
        return build_vectors(self.state, model_name)

    # Requests with codes, where -1 is an unknown id

    def select_top_items(self, request: ItemRequest) -> tuple[Ints, Floats]:
        """Return the (batch_size, n) item codes, padded with -1, and their scores."""
        return top_n.select_top_items(self.state, request)

    def select_top_tags(self, request: TagRequest) -> tuple[Ints, Floats]:
        """Return the (post_count, n) tag codes, padded with -1, and their scores."""
        return tag_suggestions.select_top_tags(self.state, request)

    def predict_codes(
        self, users: Ints, items: Ints, timestamps: Timestamps | None = None
    ) -> Floats:
        """Return the predicted ratings of (pair_count,) codes, at `timestamps` in any unit."""
        times = None
        if timestamps is not None:
            times = convert_to_fitted_unit(timestamps, self.state.fitted.data.timestamps)
        return predictions.predict_ratings(self.state, users, items, times)

    def predict_std_codes(self, users: Ints, items: Ints) -> Floats:
        """Return the standard deviations of the predicted ratings of (pair_count,) codes."""
        return predictions.predict_std(self.state, users, items)

    def warm_up(self) -> None:
        """Compile the kernels of a top-N request, by serving one for an unknown user."""
        self.select_top_items(ItemRequest(ANONYMOUS_USER_IDS, np.full(1, -1, np.int32), n=1))

    # Updates

    def fold_in(self, batch: Dataset) -> Self:
        """Return a recommender that also has the rows of `batch`."""
        return type(self)(self.state.fold_in(batch))

    def remove_ids(self, users: Any, items: Any) -> Self:
        """Return a recommender without `users` and `items`, each of which is known ids or None."""
        dataset = self.state.dataset
        user_ids = [] if users is None else extract_ids(users, "user", "users")
        user_codes = np.unique(dataset.users.encode_known_ids(user_ids))
        item_ids = [] if items is None else extract_ids(items, "item", "items")
        item_codes = np.unique(dataset.items.encode_known_ids(item_ids))
        return type(self)(self.state.remove_ids(user_codes, item_codes))

    def attach_rows(self, data: Dataset) -> Self:
        """Return a recommender with the training rows in `data`, or `self` after a local fit."""
        fitted = self.state.fitted.attach_rows(data)
        if fitted is self.state.fitted:
            return self
        return self.from_fitted_state(fitted, self.state.delta)

    def _parse_request(
        self,
        users: Any,
        n: int,
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
        tags: Any = None,
        diversity: float = 0,
        with_tags: int = 0,
    ) -> ItemRequest:
        dataset = self.state.dataset
        if users is None:
            user_codes = self.state.active_users
            user_ids = dataset.users.values[user_codes]
        else:
            user_ids, user_codes = dataset.users.resolve_ids(extract_ids(users, "user", "users"))
        tagged_items = None if tags is None else self._find_tagged_items(tags)
        excluded_items, allowed_items = parse_filters(
            candidates, exclude, tagged_items, user_ids, dataset.users, dataset.items
        )
        return ItemRequest(
            user_ids,
            user_codes,
            n,
            exclude_seen,
            excluded_items,
            allowed_items,
            diversity,
            with_tags,
        )

    def _serve_request(
        self, request: ItemRequest, anonymous_query: EncodedQuery | None = None
    ) -> Recommendations:
        state = self.state
        dataset = state.dataset
        items, scores = top_n.select_top_items(state, request, anonymous_query)
        recommendations = build_recommendations(
            request.user_ids, dataset.items.values, items, scores, dataset.item_names
        )
        if request.with_tags == 0:
            return recommendations
        users = request.users if anonymous_query is None else np.full_like(request.users, -1)
        return tag_suggestions.add_suggested_tags(
            state, recommendations, users, items, request.with_tags
        )

    def _encode_pairs(self, users: Any, items: Any) -> tuple[Ints, Ints]:
        dataset = self.state.dataset
        user_column, item_column = parse_pairs(users, items)
        return dataset.users.encode_ids(user_column), dataset.items.encode_ids(item_column)

    def _find_tagged_items(self, tags: Any) -> Ints:
        tag_codes = find_tags(self.state.dataset, tags)
        items, _ = find_items_with_tags(self.state.item_statistics, tag_codes)
        return items
