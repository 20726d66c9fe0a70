"""Collaborative filtering with unlabeled items (Peng, Zeng, Liu and Zhao 2010, figure 2)."""

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.layout import Floats, Ints
from fastcf.models.cfui.scorer import WorksetScorer, build_topics
from fastcf.models.cfui.tsa import TSA
from fastcf.models.cfui.workers import WorksetWorker, sort_items_by_probability
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import Shards
from fastcf.utils.limits import check_memory
from fastcf.utils.progress import track_steps

PEAK_BYTES_PER_WORKSET_ITEM = 26


class CFUI(TSA):
    """TSA, retrained with each user's most probable unseen items, which are ranked by their weights.

    A workset item at zero-based position p scores 2 - p / (k * N). Other items score p(i|u).

    Example:
        >>> fastcf.CFUI().fit(fastcf.synthetic()).recommend(1, n=3).score
        array([2.  , 1.99, 1.98], dtype=float32)
    """

    list_length: int = parameter(
        10, "the paper's N; each user's workset weights sum to epsilon * N", at_least=1
    )
    epsilon: float = parameter(
        0.4,
        "the maximum weight of a workset item; a seen item has weight 1",
        at_least=0,
        at_most=1,
        search=(0.05, 1),
    )
    eta: float = parameter(
        0.5, "the learning rate of equation 3", at_least=0, at_most=1, search=(0.2, 1)
    )
    workset_factor: int = parameter(
        10, "the paper's k; a workset holds k * N items", at_least=1, search=log_range(2, 30)
    )
    rounds: int = parameter(
        3,
        "the maximum number of rounds; the fit stops when the likelihood does not increase",
        at_least=1,
    )

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> WorksetScorer:
        workset_size = min(self.workset_factor * self.list_length, len(data.items))
        required_bytes = PEAK_BYTES_PER_WORKSET_ITEM * len(data.users) * workset_size
        check_memory(required_bytes, "CFUI's workset", "lower workset_factor")

        topic_tags, topic_counts = self._start_workers(data, shards, WorksetWorker)
        estimates = self._run_em(shards, topic_counts)
        topics = build_topics(topic_counts, self.alpha, self.annealing)
        item_order = sort_items_by_probability(topics, estimates)
        shards.call_workers(
            WorksetWorker.select_worksets, estimates, workset_size, item_order, self.list_length
        )

        estimates_by_run = [estimates]
        log_likelihoods = []
        for _ in track_steps(range(self.rounds)):
            shards.call_workers(
                WorksetWorker.update_weights, self.list_length, self.epsilon, self.eta
            )
            estimates = self._run_em(shards, topic_counts)
            estimates_by_run.append(estimates)
            log_likelihoods.append(
                sum(shards.call_workers(WorksetWorker.compute_log_likelihood, estimates))
            )
            if len(log_likelihoods) > 1 and log_likelihoods[-1] <= log_likelihoods[-2]:
                break

        shard_worksets = shards.call_workers(WorksetWorker.sort_worksets)
        return WorksetScorer(
            topic_tags,
            topic_counts,
            np.array(estimates_by_run),
            self.alpha,
            self.annealing,
            self.generalise,
            np.concatenate([worksets.items for worksets in shard_worksets]),
            np.concatenate([worksets.relative_weights for worksets in shard_worksets]),
            self.list_length,
            self.epsilon,
            self.eta,
            training_curve=[{"likelihood": value} for value in log_likelihoods],
        )

    @property
    def workset_(self) -> Ints:
        """Each user's items as indices into `item_ids`, best first and padded with -1: (users, k * N)."""
        return self.scorer_.workset

    @property
    def workset_weights_(self) -> Floats:
        """The weights of the items in `workset_`, with the same shape."""
        return np.float32(self.epsilon) * self.scorer_.workset_fractions

    @property
    def likelihoods_(self) -> list[float]:
        """Each round's sum of w log p(i|u), over the seen items and the workset."""
        return [row["likelihood"] for row in self.history_]
