"""`fastcf.evaluate`."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.data.events import Events
from fastcf.data.taggings import Taggings
from fastcf.evaluation.evaluation_result import Evaluation, merge_evaluations
from fastcf.evaluation.external_lists import encode_external_lists, read_external_lists
from fastcf.evaluation.held_out_pairs import HeldOutPairs, PartialEvaluation
from fastcf.evaluation.list_evaluation import (
    TopNLists,
    choose_relevance_threshold,
    evaluate_lists,
)
from fastcf.evaluation.metrics import (
    DEFAULT_LIST_METRICS,
    HIT_METRICS,
    ITEM_METRICS,
    LIST_METRICS,
    RATING_METRICS,
    TAG_METRICS,
    MetricRequest,
)
from fastcf.evaluation.rating_evaluation import evaluate_ratings
from fastcf.evaluation.tag_evaluation import evaluate_tag_suggestions
from fastcf.io.schema.options import ColumnChoices
from fastcf.kernels.runtime.launch import use_threads
from fastcf.kernels.runtime.layout import Ints
from fastcf.models.base import Model, get_recommender, validate_dataset_type
from fastcf.scoring.query import Query
from fastcf.serving.request import ItemRequest
from fastcf.utils.errors import InputError
from fastcf.utils.rules import FINITE_NUMBER, POSITIVE_INTEGER, Rule, build_choice_rule

DEFAULT_CUTOFF = 10
DEFAULT_TAG_CUTOFF = 5
CUTOFFS_RULE = Rule(
    lambda cutoffs: len(cutoffs) > 0 and all(map(POSITIVE_INTEGER.is_valid, cutoffs)),
    "one or more integers >= 1",
)


def evaluate(
    model: Any,
    test: Dataset,
    metrics: str | Sequence[str] | None = None,
    at: int | Sequence[int] | None = None,
    threshold: float | None = None,
    *,
    train: Dataset | None = None,
    columns: ColumnChoices = None,
    exclude_seen: bool = True,
    tag_method: str = "blend",
) -> Evaluation:
    """Evaluate a fitted model, or another system's lists, on test data, including unknown ids.

    Test pairs that were trained on are left out, and counted under "pairs_left_out". If all test
    ratings were trained on, rmse and mae are the training errors.

    Args:
        model: a fitted model. Or else lists: a frame or a file of user, item, and position or
            score; `Recommendations`; or a mapping from each user to their items, best first.
        test: the held-out rows.
        metrics: the rating metrics rmse and mae; the list metrics precision, recall, f1, rankscore,
            ndcg, map, hit_rate, mrr, coverage, novelty, popularity_bias and tag_diversity; the tag
            metrics tag_precision, tag_recall, tag_f1 and tag_mrr. By default, a model that predicts
            ratings gets the rating metrics; a ranking model, or a call with `at`, gets the list
            metrics except tag_diversity.
        at: one cutoff or several; by default 10, and 5 for tags. A metric name may include its
            cutoff, as in "mrr@20".
        threshold: a test rating at or below it is not a hit; by default the model's, or `train`'s.
        train: for lists, the other system's training data. Without it, there are no warm and cold
            groups, and no coverage, novelty, popularity_bias or tag_diversity.
        columns: for lists, as for `Dataset`.
        exclude_seen: False allows a user's training items in the lists, and makes a repeat a hit.
        tag_method: the `method` of `suggest_tags`. Its baselines work with any model.

    Returns:
        A dict of metric values, with keys such as "rmse" and "ndcg@10". It also has their confidence
        intervals, and the values for warm and cold users and items; `print` shows all of these.

    Example:
        >>> train, test = fastcf.synthetic().split(per_user=True)
        >>> model = fastcf.Popular().fit(train)
        >>> list(fastcf.evaluate(model, test, "recall", at=[5, 20]))
        ['recall@5', 'recall@20']
        >>> lists = model.recommend().to_polars()
        >>> fastcf.evaluate(lists, test, train=train) == fastcf.evaluate(model, test)
        True
    """
    validate_dataset_type(test, "evaluate")
    if train is not None:
        validate_dataset_type(train, "train=")
    build_choice_rule(True, False).validate_arguments(exclude_seen=exclude_seen)
    if not len(test.events):
        raise InputError(
            "the test data has no (user, item) pairs; if it comes from a split, lower train (a "
            "per-user split trains on at least one event of each user, and rounds the fraction)"
        )
    FINITE_NUMBER.allow_none().validate_arguments(threshold=threshold)
    metric_names = _list_metric_names(metrics)

    if isinstance(model, Model):
        requests = _parse_metrics(metric_names or _choose_default_metrics(model, test, at), at)
        with use_threads(model.threads):
            return _evaluate_model(model, test, requests, threshold, exclude_seen, tag_method)
    default_names = tuple(HIT_METRICS) if train is None else DEFAULT_LIST_METRICS
    requests = _parse_metrics(metric_names or default_names, at)
    return _evaluate_external_lists(model, columns, test, train, requests, threshold, exclude_seen)


def _list_metric_names(metrics: object) -> list[str]:
    """Return the `metrics` argument of `evaluate` as a list of lowercase names."""
    if metrics is None:
        return []
    if isinstance(metrics, Iterable) and not isinstance(metrics, str):
        return [str(metric).lower() for metric in metrics]
    return [str(metrics).lower()]


def _choose_default_metrics(
    model: Model, test: Dataset, at: int | Sequence[int] | None
) -> list[str]:
    has_rating_metrics = test.n_ratings > 0 and getattr(
        model.scorer_, "has_ratings", not model.is_ranking_model
    )
    if not has_rating_metrics:
        return [*DEFAULT_LIST_METRICS]
    if model.is_ranking_model or at is not None:
        return [*RATING_METRICS, *DEFAULT_LIST_METRICS]
    return [*RATING_METRICS]


def _parse_metrics(names: Sequence[str], at: int | Sequence[int] | None) -> list[MetricRequest]:
    """Return a request for each name and, unless the name includes a cutoff, each cutoff of `at`."""
    if at is None:
        list_cutoffs = [DEFAULT_CUTOFF]
        tag_cutoffs = [DEFAULT_TAG_CUTOFF]
    else:
        list_cutoffs = tag_cutoffs = list(at) if isinstance(at, Iterable) else [at]
        CUTOFFS_RULE.validate_arguments(at=list_cutoffs)

    top_n_metrics = (*LIST_METRICS, *TAG_METRICS)
    requests = []
    for name in names:
        metric, _, cutoff_text = name.partition("@")
        if name in RATING_METRICS:
            requests.append(MetricRequest(name))
        elif name in top_n_metrics:
            cutoffs = tag_cutoffs if name in TAG_METRICS else list_cutoffs
            requests += [MetricRequest(name, int(cutoff)) for cutoff in cutoffs]
        elif metric in top_n_metrics and re.fullmatch("[1-9][0-9]*", cutoff_text):
            requests.append(MetricRequest(metric, int(cutoff_text)))
        else:
            choices = ", ".join([*RATING_METRICS, *top_n_metrics])
            raise InputError(f"there is no metric {name!r}; metrics must be among {choices}")
    return requests


def _evaluate_model(
    model: Model,
    test: Dataset,
    requests: list[MetricRequest],
    threshold: float | None,
    exclude_seen: bool,
    tag_method: str,
) -> Evaluation:
    recommender = get_recommender(model)
    state = recommender.state
    train = state.dataset.merged_dataset
    held_out = HeldOutPairs.from_datasets(
        test, train, state.item_statistics, state.fitted.missing_history_mask
    )

    def build_lists(users: Ints, max_length: int) -> TopNLists:
        request = ItemRequest(users, held_out.train_user_codes[users], max_length, exclude_seen)
        items, _ = recommender.select_top_items(request)
        shared_items = np.flatnonzero(held_out.train_item_codes >= 0)
        test_item_codes = np.full(len(train.items) + 1, -1, np.int32)  # the last is for the code -1
        test_item_codes[held_out.train_item_codes[shared_items]] = shared_items
        return TopNLists(items, test_item_codes[items])

    rating_requests = [request for request in requests if request.metric in RATING_METRICS]
    tag_requests = [request for request in requests if request.metric in TAG_METRICS]
    list_requests = [request for request in requests if request.metric in LIST_METRICS]
    results = {}
    if rating_requests:
        results["ratings"] = evaluate_ratings(model, held_out, rating_requests)
    if tag_requests:
        results["posts"] = evaluate_tag_suggestions(recommender, held_out, tag_requests, tag_method)
    if list_requests:
        if threshold is None:
            threshold = choose_relevance_threshold(model.threshold, train, test)
        results["pairs"] = evaluate_lists(
            build_lists, held_out, state.item_statistics, list_requests, threshold, exclude_seen
        )
    return _merge_results(results, requests)


def _evaluate_external_lists(
    lists: Any,
    columns: ColumnChoices,
    test: Dataset,
    train: Dataset | None,
    requests: list[MetricRequest],
    threshold: float | None,
    exclude_seen: bool,
) -> Evaluation:
    table = read_external_lists(lists, columns)
    has_train = train is not None
    for request in requests:
        if request.metric not in LIST_METRICS:
            raise InputError(
                f"{request.key} requires a model: lists predict no ratings and suggest no tags"
            )
        if request.metric in ITEM_METRICS and not has_train:
            raise InputError(f"{request.key} requires the training data; pass it as train=")
    if train is None:
        no_events = Events.create_empty(test.events.shape)
        train = test.replace(events=no_events, taggings=Taggings.create_empty())

    item_statistics = Query.of(train, threshold).catalogue
    result = evaluate_lists(
        functools.partial(encode_external_lists, table, test, train),
        HeldOutPairs.from_datasets(test, train, item_statistics),
        item_statistics,
        requests,
        choose_relevance_threshold(threshold, train, test),
        exclude_seen,
    )
    if not has_train:
        result.evaluation.groups = {}
    return _merge_results({"pairs": result}, requests)


def _merge_results(
    results: dict[str, PartialEvaluation], requests: list[MetricRequest]
) -> Evaluation:
    """Merge `results`. The last provides the counts; each other adds its pair count under its key."""
    *other_names, main_name = results
    evaluation, excluded_pair_count = results[main_name]
    keys = [request.key for request in requests]
    for name in other_names:
        evaluation = merge_evaluations(evaluation, results[name].evaluation, name, keys)
    if excluded_pair_count:
        evaluation["pairs_left_out"] = excluded_pair_count
    return evaluation
