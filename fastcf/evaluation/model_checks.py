"""Checks of the behavior that every model must have, which also run on user-defined models."""

import contextlib
import pickle
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.data.synthetic import synthetic_parts
from fastcf.evaluation.evaluator import evaluate
from fastcf.kernels.runtime.layout import Floats
from fastcf.linalg.top_k import find_top_k
from fastcf.models.base import Model, validate_parameters
from fastcf.models.rating import RatingModel
from fastcf.scoring.query import Query
from fastcf.serialization.loading import load
from fastcf.utils.errors import InputError
from fastcf.utils.records import get_field_values

USER_COUNT = 60
ITEM_COUNT = 50
TAG_COUNT = 8
UNKNOWN_ID = 999  # a user, item or tag id that the data lacks


def check_model(model: Model) -> None:
    """Test a model on small generated data, with ratings, tags and times. No test runner is needed.

    Args:
        model: the model, with parameters that suit 60 users and 50 items. It is not modified.

    Raises:
        AssertionError: naming each check that the model fails, and why.

    Example:
        >>> fastcf.check_model(fastcf.ItemKNN())
    """
    errors: dict[str, Exception] = {}
    for check in CHECKS:
        try:
            check(model.unfitted().set_params(progress=False))
        except Exception as error:
            errors[check.__name__] = error
    if errors:
        lines = [f"{type(model).__name__} fails {len(errors)} of {len(CHECKS)} checks:"]
        lines += [f"- {name}: {type(error).__name__}: {error}" for name, error in errors.items()]
        first_error = next(iter(errors.values()))
        raise AssertionError("\n".join(lines)) from first_error


def check_top_n_lists(model: Model) -> None:
    """Check that lists are full, sorted, free of duplicates and free of seen items."""
    n = 3
    data = _generate_dataset()
    result = model.fit(data).recommend(n=n)
    is_seen = data.weights.toarray() > 0
    expected_lengths = np.minimum(n, (~is_seen).sum(axis=1))
    lengths = np.bincount(result.user, minlength=USER_COUNT)
    _assert_true(np.array_equal(lengths, expected_lengths), f"a list has fewer than n={n} items")
    _assert_true(not is_seen[result.user, result.item].any(), "a list has a seen item")
    pair_keys = result.user * ITEM_COUNT + result.item
    _assert_true(len(np.unique(pair_keys)) == len(result), "a list has an item twice")
    score_steps = np.diff(result.score)[result.position[1:] > 1]
    _assert_true((score_steps <= 0).all(), "a list's scores are not in descending order")


def check_batch_independence(model: Model) -> None:
    """Check that a user's scores do not depend on the other users of the request."""
    all_scores = _score_all_items(model.fit(_generate_dataset()))
    for users in ([7], [9, 3, 8]):
        message = f"the scores of the users {users} depend on the other users of the request"
        _assert_close(_score_all_items(model, users), all_scores[users], message)
    _assert_true(len(model.recommend([])) == 0, "recommend([]) must return no rows")


def check_filters(model: Model) -> None:
    """Check that `candidates` and `exclude` remove items from a list, and change nothing else."""
    user = 4
    ranking = model.fit(_generate_dataset()).recommend(user, ITEM_COUNT).item.tolist()
    _assert_true(len(ranking) > 5, f"the unfiltered list has only {len(ranking)} items")
    seen_item = min(set(range(ITEM_COUNT)) - set(ranking))
    cases: list[tuple[dict[str, Any], list[int]]] = [
        ({"candidates": [seen_item, ranking[5], ranking[5], UNKNOWN_ID]}, ranking[5:6]),
        ({"candidates": []}, []),
        ({"exclude": [ranking[0], UNKNOWN_ID]}, ranking[1:]),
        ({"candidates": {user: ranking[:2:-1]}, "exclude": {user: {ranking[3]}}}, ranking[4:]),
    ]
    for filters, expected in cases:
        actual = model.recommend(user, ITEM_COUNT, **filters).item.tolist()
        _assert_true(actual == expected, f"with {filters}, expected {expected}, got {actual}")


def check_popularity_fallback(model: Model) -> None:
    """Check that an unknown user, and a user without events, get the most popular items."""
    n = 5
    user_without_events = 5
    data = _generate_dataset()
    data = data.select(data.events.deduplicate_pairs().user != user_without_events)
    positive_counts = data.positives(model.threshold).sum(axis=0)
    expected = find_top_k(positive_counts, n).tolist()
    for user in (user_without_events, UNKNOWN_ID):
        result = model.fit(data).recommend(user, n)
        actual = result.item.tolist()
        _assert_true(actual == expected, f"expected the popular items {expected}, got {actual}")
        fractions = positive_counts[result.item] / USER_COUNT
        _assert_close(result.score, fractions, "the scores are not the items' fractions of users")


def check_anonymous_user(model: Model) -> None:
    """Check that an anonymous user is scored by their history, and not by the code -1."""
    history = list(range(0, 20, 2))
    result = model.fit(_generate_dataset()).recommend_for(history, n=ITEM_COUNT)
    unseen_items = set(range(ITEM_COUNT)) - set(history)
    _assert_true(set(result.item) == unseen_items, "recommend_for must list all unseen items")
    query = Query.of(model.data_, model.threshold).take(np.array([4]))

    def build_query(user: int) -> Query:
        return replace(query, users=np.full(1, user, np.int32))

    def score_items(user: int) -> Floats:
        scores = model.scorer_.score(build_query(user))
        return scores.toarray() if sparse.issparse(scores) else np.asarray(scores)

    if model.scorer_.can_score(build_query(-1))[0]:
        _assert_no_wraparound(score_items, -1, USER_COUNT, "an anonymous user")


def check_id_invariance(model: Model) -> None:
    """Check that shifting all ids by a constant changes no score."""
    expected = _score_all_items(model.fit(_generate_dataset()))
    model.fit(_generate_dataset(first_id=UNKNOWN_ID))
    actual = _score_all_items(model, range(UNKNOWN_ID, UNKNOWN_ID + USER_COUNT))
    _assert_close(actual, expected, "other ids in the same order give other scores; use the codes")


def check_similar_items(model: Model) -> None:
    """Check that `similar_items` returns other items, with cosines as scores."""
    result = model.fit(_generate_dataset()).similar_items(n=3)
    _assert_true(len(result) > 0, "similar_items returned no rows")
    _assert_true((result.user != result.item).all(), "an item is listed as similar to itself")
    _assert_true((np.abs(result.score) < 1.001).all(), "a score is not a cosine from -1 to 1")


def check_reproducibility(model: Model) -> None:
    """Check that a fit depends neither on the thread count nor on an earlier fit."""
    single_threaded = model.unfitted().set_params(threads=1)
    expected = _score_all_items(single_threaded.fit(_generate_dataset()))
    model.fit(_generate_dataset(seed=1)).recommend()
    actual = _score_all_items(model.fit(_generate_dataset()))
    _assert_close(actual, expected, "the same seed and data give other scores")


def check_data_unchanged(model: Model) -> None:
    """Check that fitting and serving do not modify the training data."""
    data = _generate_dataset()
    original_bytes = _serialize_arrays(data)
    model.fit(data).recommend()
    message = "an array of the training data was modified; work on a copy"
    _assert_true(_serialize_arrays(data) == original_bytes, message)


def check_fold_in(model: Model) -> None:
    """Check that `fold_in` adds a user and an item, and does not modify the original model."""
    original_scores = _score_all_items(model.fit(_generate_dataset()))
    ratings = [UNKNOWN_ID, UNKNOWN_ID, 3], [1, UNKNOWN_ID, UNKNOWN_ID], [5, 4, 5]
    updated = model.fold_in(Dataset(ratings, tags=([UNKNOWN_ID], [1], [UNKNOWN_ID])))
    new_user_items = set(updated.recommend(UNKNOWN_ID, 2 * ITEM_COUNT).item)
    unseen_items = set(range(ITEM_COUNT)) - {1}
    _assert_true(new_user_items == unseen_items, "a new user's list must have all unseen items")
    known_user_items = updated.recommend(4, 2 * ITEM_COUNT).item
    _assert_true(UNKNOWN_ID in known_user_items, "a new item is never listed")
    _assert_close(_score_all_items(model), original_scores, "fold_in modified the original model")


def check_serialization(model: Model) -> None:
    """Check that a saved or pickled model has the same class, parameters and scores."""
    expected = _score_all_items(model.fit(_generate_dataset()))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.npz")
        model.save(path)
        copies = [load(path)]
    model_class = type(model)
    module = sys.modules.get(model_class.__module__)
    if getattr(module, model_class.__qualname__, None) is model_class:  # as pickle requires
        copies.append(pickle.loads(pickle.dumps(model)))
    for copy in copies:
        is_same_model = type(copy) is model_class and repr(copy) == repr(model)
        _assert_true(is_same_model, f"expected {model!r} after loading, got {copy!r}")
        _assert_close(_score_all_items(copy), expected, "the scores differ after loading")


def check_evaluation(model: Model) -> None:
    """Check that `evaluate` gives finite metrics, and that predictions agree with the lists."""
    train, test = _generate_dataset().split()
    metrics = evaluate(model.fit(train), test, at=5)
    _assert_true(len(metrics) > 0, "evaluate returned no metrics")
    _assert_true(np.isfinite(list(metrics.values())).all(), f"a metric is not finite: {metrics}")
    if not isinstance(model, RatingModel):
        return
    result = model.recommend(4)
    _assert_true(len(result) > 0, "recommend returned no rows")
    predictions = model.predict(4, result.item)
    _assert_close(predictions, result.score, "a list's scores differ from the predictions")
    users = np.arange(USER_COUNT)
    items = np.arange(ITEM_COUNT)
    _assert_no_wraparound(
        lambda user: model.predict(user, items), UNKNOWN_ID, USER_COUNT, "an unknown user"
    )
    _assert_no_wraparound(
        lambda item: model.predict(users, item), UNKNOWN_ID, ITEM_COUNT, "an unknown item"
    )


def check_search_space_bounds(model: Model) -> None:
    """Check that the model fits and scores at both ends of its parameters' search spaces."""
    first_values = {}
    last_values = {}
    for name, spec in model.parameter_specs.items():
        if spec.search:
            values = spec.search if isinstance(spec.search, list) else spec.search[:2]
            first_values[name] = values[0]
            last_values[name] = values[-1]
    if not first_values:
        return
    for parameters in (first_values, last_values):
        validate_parameters(model.set_params(**parameters))
        with contextlib.suppress(InputError):  # `tune` skips a trial that the model rejects
            _score_all_items(model.fit(_generate_dataset()))


CHECKS = (
    check_top_n_lists,
    check_batch_independence,
    check_filters,
    check_popularity_fallback,
    check_anonymous_user,
    check_id_invariance,
    check_similar_items,
    check_reproducibility,
    check_data_unchanged,
    check_fold_in,
    check_serialization,
    check_evaluation,
    check_search_space_bounds,
)


def _generate_dataset(seed: int = 0, first_id: int = 0) -> Dataset:
    """Generate data in which an id is `first_id` plus its code. A tenth of the events repeat."""
    ratings, taggings = next(synthetic_parts(USER_COUNT, ITEM_COUNT, 700, TAG_COUNT, 900, seed))
    users, items, values = ratings
    # One more rating per user makes every user and item occur.
    all_users = np.arange(USER_COUNT)
    users = np.append(users, all_users)
    items = np.append(items, all_users % ITEM_COUNT)
    values = np.append(values, 3 + all_users % 3)
    rows = np.resize(np.arange(len(users)), len(users) * 11 // 10)
    times = 10**9 + np.arange(len(rows))
    tagging_users, tagged_items, tags = taggings
    return Dataset(
        ratings=(users[rows] + first_id, items[rows] + first_id, values[rows], times),
        tags=(tagging_users + first_id, tagged_items + first_id, tags),
    )


def _serialize_arrays(data: Dataset) -> bytes:
    """Return the bytes of all the arrays of `data` that a model can reach."""
    arrays = [*get_field_values(data.events).values(), *get_field_values(data.taggings).values()]
    matrices = data.pairs, data.ratings, data.weights, data.user_tag_counts, data.item_tag_counts
    for matrix in matrices:
        arrays += [matrix.indptr, matrix.indices, matrix.data]
    return b"".join(np.asarray(array).tobytes() for array in arrays if array is not None)


def _score_all_items(model: Model, users: Sequence[int] = range(USER_COUNT)) -> Floats:
    """Return the (len(users), ITEM_COUNT) scores, with the columns in the order of the item ids."""
    result = model.recommend(users, ITEM_COUNT, exclude_seen=False)
    expected_count = len(users) * ITEM_COUNT
    message = f"recommend must return {expected_count} rows, got {len(result)}"
    _assert_true(len(result) == expected_count, message)
    order = np.argsort(result.item.reshape(-1, ITEM_COUNT), axis=1)
    return np.take_along_axis(result.score.reshape(-1, ITEM_COUNT), order, axis=1)


def _assert_true(condition: bool | np.bool_, message: str) -> None:
    """Raise AssertionError unless `condition` is true, even under `python -O`."""
    if not condition:
        raise AssertionError(message)


def _assert_close(actual: Floats, expected: Floats, message: str) -> None:
    """Compare with a tolerance, since BLAS rounds differently by batch size and thread count."""
    _assert_true(actual.shape == expected.shape, message)
    tolerance = 1e-4 * np.abs(expected).max()
    _assert_true(np.allclose(actual, expected, rtol=1e-3, atol=tolerance), message)


def _assert_no_wraparound(
    compute_scores: Callable[[int], Floats], unknown_id: int, id_count: int, description: str
) -> None:
    """Raise AssertionError if the code -1 is used as an index, which selects the last row.

    That is assumed if `unknown_id` gets the scores of the last id, and the first three ids do not.
    """
    last_scores = compute_scores(id_count - 1)
    matches_last = np.array_equal(compute_scores(unknown_id), last_scores)
    others_match = any(np.array_equal(compute_scores(code), last_scores) for code in range(3))
    message = f"{description} has the code -1, which was used as the index of the last row"
    _assert_true(others_match or not matches_last, message)
