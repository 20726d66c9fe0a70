"""Tag-based semantic analysis (Peng, Zeng, Liu and Zhao 2010, section 3): PLSA with tags as topics.

    E:  p(t|u,i) ~ [p(t|u) p(i|t)] ** lambda
    M:  p(t|u) = alpha * (~ sum over i of w_ui p(t|u,i)) + (1 - alpha) * initial p(t|u)
        p(i|t) = beta  * (~ sum over u of w_ui p(t|u,i)) + (1 - beta)  * initial p(i|t)

`~` normalizes. p(i|t) is initialized from the item-tag counts, and p(t|u) by equation 2.
"""

from typing import Any

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.launch import get_thread_count
from fastcf.kernels.runtime.layout import LANES, Floats, Ints
from fastcf.models.base import Model, get_recommender
from fastcf.models.cfui.scorer import TopicScorer, build_topics, normalize_by_topic
from fastcf.models.cfui.workers import TopicWorker
from fastcf.models.parameters import declare_min_tag_count, parameter
from fastcf.models.shards import LocalShard, Shards
from fastcf.models.tag_selection import get_frequent_tag_mask, validate_frequent_tags
from fastcf.scoring.query import restrict_to_fitted_ids
from fastcf.serving.arguments import extract_ids
from fastcf.utils.limits import check_memory
from fastcf.utils.progress import track_steps


class TSA(Model):
    """A topic model that scores p(i|u), the sum over tags of p(t|u) p(i|t). It requires tags.

    Example:
        >>> len(fastcf.TSA().fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    alpha: float = parameter(
        0.0,
        "the weight of the EM update of p(t|u); 0 keeps its initial value, and 1 is standard EM",
        at_least=0,
        at_most=1,
        search=(0, 0.6),
    )
    beta: float = parameter(
        0.5, "the weight of the EM update of p(i|t)", at_least=0, at_most=1, search=(0, 1)
    )
    annealing: float = parameter(
        0.7,
        "the exponent of the tempered E step (the paper's lambda)",
        above=0,
        at_most=1,
        search=(0.4, 1),
    )
    iterations: int = parameter(1, "the number of EM iterations", at_least=0, search=(1, 4))
    min_tag_count: int = declare_min_tag_count()
    generalise: bool = parameter(
        True,
        "initialize p(t|u) from the tags of the user's items (equation 2); False uses the user's tags",
    )

    def learn(self, data: Dataset) -> TopicScorer:
        return self._learn_from_shards(data, LocalShard(data))

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> TopicScorer:
        topic_tags, topic_counts = self._start_workers(data, shards, TopicWorker)
        estimates = self._run_em(shards, topic_counts)
        log_likelihood = sum(shards.call_workers(TopicWorker.compute_log_likelihood, estimates))
        return TopicScorer(
            topic_tags,
            topic_counts,
            estimates[None],
            self.alpha,
            self.annealing,
            self.generalise,
            training_curve=[{"likelihood": log_likelihood}],
        )

    @property
    def topic_tags_(self) -> Ints:
        """Each topic's index in `tag_ids`, shape (topic_count,)."""
        return self.scorer_.topic_tags

    @property
    def item_given_tag_(self) -> sparse.csr_array:
        """p(i|t), shape (item_count, topic_count)."""
        return self.scorer_.item_given_tag

    def tag_given_user(self, users: Any) -> Floats:
        """Compute p(t|u).

        Args:
            users: one id or several.

        Returns:
            Probabilities of shape (user_count, topic_count). The row of an unknown user is 0.

        Example:
            >>> fastcf.TSA().fit(fastcf.synthetic()).tag_given_user([1, -1]).sum(1).round(3)
            array([1., 0.], dtype=float32)
        """
        state = get_recommender(self).state
        user_codes = state.dataset.users.encode_ids(extract_ids(users, "user", "users"))
        state.validate_histories(user_codes)
        unique_codes, inverse_indices = np.unique(user_codes.clip(0), return_inverse=True)
        query = restrict_to_fitted_ids(state.build_query(unique_codes), state.fitted.sizes)
        probabilities = self.scorer_.compute_tag_given_user(query)[inverse_indices]
        probabilities[user_codes < 0] = 0
        return probabilities

    def _start_workers(
        self, data: Dataset, shards: Shards, worker_class: type[TopicWorker]
    ) -> tuple[Ints, sparse.csr_array]:
        """Select the frequent tags as topics, and start a `worker_class` on each shard.

        Returns:
            Each topic's tag code, shape (topic_count,), and the tag counts of the topics, shape
            (item_count, topic_count).
        """
        model_name = type(self).__name__
        validate_frequent_tags(data.item_tag_counts, self.min_tag_count, model_name)
        is_topic = get_frequent_tag_mask(data.item_tag_counts, self.min_tag_count)
        topic_tags = np.flatnonzero(is_topic).astype(np.int32)
        topic_counts = data.item_tag_counts[:, is_topic]

        scratch_bytes = get_thread_count() * LANES * (6 * len(data.items) + 16 * len(topic_tags))
        required_bytes = 128 * topic_counts.nnz + 10 * data.n_pairs + scratch_bytes
        check_memory(required_bytes, model_name, "raise min_tag_count")

        topics = build_topics(topic_counts, self.alpha, self.annealing)
        initial_tags = None if self.generalise else topic_tags
        shards.start_workers(worker_class.from_shard, self.threshold, topics, initial_tags)
        return topic_tags, topic_counts

    def _run_em(self, shards: Shards, topic_counts: sparse.csr_array) -> Floats:
        """Run `iterations` EM steps from the initial p(i|t).

        Returns:
            Shape (step_count, topic_counts.nnz): the tempered p(i|t) of each step that updated
            p(t|u), followed by the final p(i|t).
        """
        entry_topics = topic_counts.indices
        initial_probabilities = normalize_by_topic(topic_counts.data, entry_topics)
        probabilities = initial_probabilities
        # The workers recompute p(t|u) from these steps. With alpha = 0 it is constant.
        user_update_steps: list[Floats] = []
        for _ in track_steps(range(self.iterations)):
            tempered = (probabilities**self.annealing).astype(np.float32)
            tempered_steps = np.array([*user_update_steps, tempered])
            if self.alpha:
                user_update_steps.append(tempered)
            expected_counts = np.sum(
                shards.call_workers(TopicWorker.run_em_pass, tempered_steps), 0
            )
            em_probabilities = normalize_by_topic(expected_counts, entry_topics)
            interpolated = self.beta * em_probabilities + (1 - self.beta) * initial_probabilities
            has_mass = np.bincount(entry_topics, expected_counts)[entry_topics] > 0
            probabilities = np.where(has_mass, interpolated, initial_probabilities)
        return np.array([*user_update_steps, probabilities], np.float32)
