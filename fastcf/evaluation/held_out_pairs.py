"""The test pairs in relation to the training data: which were seen, and which are cold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.evaluation.evaluation_result import Evaluation
from fastcf.evaluation.metrics import ITEM_METRICS, Estimate, MetricRequest
from fastcf.kernels.arrays.columns import take_values
from fastcf.kernels.arrays.sparse import expand_indptr, locate_entries
from fastcf.kernels.runtime.layout import Ints, Mask, get_csr_arrays
from fastcf.linalg.csr import filter_entries
from fastcf.scoring.item_statistics import ItemStatistics
from fastcf.utils.errors import InputError


class PartialEvaluation(NamedTuple):
    """The result of one family of metrics: rating, tag or list metrics."""

    evaluation: Evaluation
    excluded_pair_count: int  # the test pairs that were left out, because they were trained on


class HeldOutPairs(NamedTuple):
    """The (user, item) pairs of `test`, in the order of the entries of `test.pairs`."""

    test: Dataset
    train_user_codes: Ints  # (test users,) the code in the training data, or -1
    train_item_codes: Ints  # (test items,)
    warm_user_mask: Mask  # (test users,)
    warm_item_mask: Mask  # (test items,)
    warm_train_user_count: int
    pair_users: Ints  # (test pairs,) codes of the test data
    pair_items: Ints  # (test pairs,)
    seen_mask: Mask  # (test pairs,) whether the training data has the pair
    rated_in_train_mask: Mask  # (test pairs,) whether the training data has a rating of the pair

    @classmethod
    def from_datasets(
        cls,
        test: Dataset,
        train: Dataset,
        item_statistics: ItemStatistics,
        missing_history_mask: Mask | None = None,
    ) -> Self:
        """Match the ids and pairs of `test` with those of `train`.

        Args:
            item_statistics: those of `train`.
            missing_history_mask: (fitted users,) the warm users whose rows stayed on a cluster.
        """
        has_inferred_types = test.contents.has_inferred_id_types
        train_user_codes = train.users.map_vocabulary(test.users, has_inferred_types)
        train_item_codes = train.items.map_vocabulary(test.items, has_inferred_types)
        test_indptr, pair_items, _ = get_csr_arrays(test.pairs)
        pair_users = expand_indptr(test_indptr)
        users = take_values(train_user_codes, pair_users)
        items = take_values(train_item_codes, pair_items)
        if users.max() < 0 and items.max() < 0:
            raise InputError(
                "the test data shares no user and no item with the model; "
                "check that its ids have the same format, and that its columns are not swapped"
            )

        train_indptr, train_items, _ = get_csr_arrays(train.pairs)
        train_entries, seen_mask = locate_entries(train_indptr, train_items, users, items)
        rated_in_train_mask = seen_mask.copy()
        rated_in_train_mask[seen_mask] = ~np.isnan(train.pairs.data[train_entries[seen_mask]])

        histories = filter_entries(train.pairs, train.events.informative_mask)
        is_warm_user = np.diff(histories.indptr) > 0
        if missing_history_mask is not None:
            is_warm_user[: len(missing_history_mask)] |= missing_history_mask
        is_warm_item = item_statistics.positive_counts > 0
        if train.rating_statistics:
            is_warm_item |= item_statistics.rating_counts > 0

        return cls(
            test=test,
            train_user_codes=train_user_codes,
            train_item_codes=train_item_codes,
            # The code -1 selects the appended False.
            warm_user_mask=np.append(is_warm_user, False)[train_user_codes],
            warm_item_mask=np.append(is_warm_item, False)[train_item_codes],
            warm_train_user_count=int(is_warm_user.sum()),
            pair_users=pair_users,
            pair_items=pair_items,
            seen_mask=seen_mask,
            rated_in_train_mask=rated_in_train_mask,
        )

    def evaluate_groups(
        self,
        pair_mask: Mask,
        requests: Sequence[MetricRequest],
        compute_estimates: Callable[[Mask, Sequence[MetricRequest]], dict[str, Estimate]],
    ) -> Evaluation:
        """Evaluate the selected pairs, overall and for warm and cold users and items.

        Args:
            pair_mask: (test pairs,) the pairs to evaluate.
            requests: the metrics.
            compute_estimates: maps a subset of `pair_mask` and of `requests` to estimates by key.
        """
        overall_estimates = compute_estimates(pair_mask, requests)
        evaluation = self._build_evaluation(pair_mask, overall_estimates)

        has_warm_user = self.warm_user_mask[self.pair_users]
        has_warm_item = self.warm_item_mask[self.pair_items]
        # Beyond-accuracy metrics describe users' lists, so a group of items has none.
        item_group_requests = [
            request for request in requests if request.metric not in ITEM_METRICS
        ]
        groups = (
            ("warm users", pair_mask & has_warm_user, requests),
            ("cold users", pair_mask & ~has_warm_user, requests),
            ("warm items", pair_mask & has_warm_item, item_group_requests),
            ("cold items", pair_mask & ~has_warm_item, item_group_requests),
        )
        for name, group_mask, group_requests in groups:
            if np.array_equal(group_mask, pair_mask):
                estimates = {
                    request.key: overall_estimates[request.key] for request in group_requests
                }
            elif group_mask.any():
                estimates = compute_estimates(group_mask, group_requests)
            else:
                estimates = {}
            evaluation.groups[name] = self._build_evaluation(group_mask, estimates)
        return evaluation

    def _build_evaluation(self, pair_mask: Mask, estimates: dict[str, Estimate]) -> Evaluation:
        users = self.pair_users[pair_mask]
        items = self.pair_items[pair_mask]
        counts = {
            "users": int(np.count_nonzero(np.bincount(users))),
            "items": int(np.count_nonzero(np.bincount(items))),
            "pairs": len(users),
        }
        return Evaluation(estimates, counts)
