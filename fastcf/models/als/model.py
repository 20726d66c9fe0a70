"""Implicit-feedback ALS (Hu, Koren and Volinsky 2008), with each tag as an additional user row."""

import numpy as np
from scipy import sparse

from fastcf.data.dataset import Dataset
from fastcf.kernels.runtime.blas import limit_blas_threads
from fastcf.kernels.runtime.layout import Floats, get_padded_width
from fastcf.linalg.csr import transpose_csr
from fastcf.linalg.tfidf import compute_idf_weights, compute_tfidf_profiles
from fastcf.models.als import constants as tuned
from fastcf.models.als.objective import AlsObjective
from fastcf.models.als.scorer import AlsScorer, build_embeddings
from fastcf.models.als.training import AlsCheckpoint, AlsSettings, AlsWorker, run_sweeps
from fastcf.models.base import Model
from fastcf.models.parameters import log_range, parameter
from fastcf.models.shards import LocalShard, Shards, sum_shard_results
from fastcf.utils.limits import MAX_RANK, check_memory

PEAK_BYTES_PER_PARAMETER = 12  # three float32 copies of each vector


class TagALS(Model):
    """A fast matrix factorization for top-N ranking, which also fits on a cluster.

    Tags and weights are optional. A parameter that is None is derived from the size and density
    of the data.

    Example:
        >>> len(fastcf.TagALS(rank=32, sweeps=4).fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    rank: int | None = parameter(
        None, "the number of factors", at_least=1, at_most=MAX_RANK, search=[*tuned.RANKS]
    )
    sweeps: int = parameter(
        8, "the number of sweeps; each updates the items and then the users", at_least=1
    )
    background: float | None = parameter(
        None,
        "the weight of an unobserved pair; a typical positive pair has weight 1",
        at_least=1e-6,
        at_most=1000,
        search=log_range(0.002, 0.5),
    )
    penalty: float | None = parameter(
        None,
        "the L2 penalty on a vector, per unit of the total weight of its pairs",
        at_least=1e-8,
        at_most=1000,
        search=log_range(0.0005, 0.05),
    )
    tag_weight: float = parameter(
        2,
        "the weight of an item's tags; 0 ignores them",
        at_least=0,
        at_most=1000,
        search=log_range(0.2, 8),
    )

    def learn(self, data: Dataset) -> AlsScorer:
        return self._learn_from_shards(data, LocalShard(data))

    def _learn_from_shards(self, data: Dataset, shards: Shards) -> AlsScorer:
        item_vectors, objective = self._fit_item_vectors(data, shards)
        shards.call_workers(AlsWorker.update_row_vectors, item_vectors, objective)
        user_vectors = np.concatenate(shards.call_workers(AlsWorker.get_user_vectors))
        rank = len(objective.gram_eigenvalues)
        return AlsScorer(
            build_embeddings(user_vectors, rank),
            build_embeddings(item_vectors, rank),
            objective=objective,
        )

    def _fit_checkpoint(
        self, data: Dataset, checkpoint: AlsCheckpoint | None = None
    ) -> AlsCheckpoint:
        """Run the sweeps from `checkpoint`, which has the ids of `data`, or from random vectors."""
        shard = LocalShard(data)
        item_vectors, objective = self._fit_item_vectors(data, shard, checkpoint)
        [user_vectors] = shard.call_workers(AlsWorker.get_user_vectors)
        return AlsCheckpoint(user_vectors, item_vectors, objective)

    @limit_blas_threads()
    def _fit_item_vectors(
        self, data: Dataset, shards: Shards, checkpoint: AlsCheckpoint | None = None
    ) -> tuple[Floats, AlsObjective]:
        """Return the item vectors, shape (item_count, padded_rank), and the users' objective."""
        tag_rows = self._build_tag_rows(data)
        shards.start_workers(AlsWorker, data.resolve_threshold(self.threshold), tag_rows)
        shard_totals = shards.call_workers(AlsWorker.compute_totals)
        row_count, item_weight_sums = sum_shard_results(shard_totals)
        positive_weight = item_weight_sums.sum() - tag_rows.data.sum(dtype=np.float64)
        settings = self._resolve_settings(
            user_count=max(1, row_count - tag_rows.shape[0]),
            row_count=max(1, row_count),
            item_count=len(item_weight_sums),
            positive_weight=max(1, positive_weight),
        )
        if checkpoint:
            settings = settings._replace(rank=len(checkpoint.objective.gram_eigenvalues))
        parameter_count = (len(data.users) + len(data.items)) * get_padded_width(settings.rank)
        check_memory(PEAK_BYTES_PER_PARAMETER * parameter_count, "TagALS", "lower the rank")
        return run_sweeps(shards, row_count, item_weight_sums, settings, self.seed, checkpoint)

    def _build_tag_rows(self, data: Dataset) -> sparse.csr_array:
        """Return the weighted TF-IDF rows of the tags that have any, shape (row_count, item_count)."""
        tag_counts = data.item_tag_counts
        profiles = compute_tfidf_profiles(tag_counts, compute_idf_weights(tag_counts))
        tag_rows = transpose_csr(profiles) * np.float32(self.tag_weight)
        keep_mask = (np.diff(tag_rows.indptr) > 0) & (self.tag_weight > 0)
        return tag_rows[keep_mask]

    def _resolve_settings(
        self, user_count: int, row_count: int, item_count: int, positive_weight: float
    ) -> AlsSettings:
        """Replace each parameter that is None by its default.

        Args:
            user_count: the number of users with a positive pair.
            row_count: `user_count` plus the number of tag rows.
            item_count: the number of items.
            positive_weight: the total weight of the positive pairs, which approximates their count.
        """
        density = positive_weight / (user_count * item_count)
        default_unobserved_weight = min(
            tuned.UNOBSERVED_WEIGHT_SCALE * density**tuned.UNOBSERVED_WEIGHT_EXPONENT,
            tuned.MAX_UNOBSERVED_WEIGHT,
        )
        default_penalty = min(
            tuned.PENALTY_SCALE / (row_count * item_count) ** 0.5, tuned.MAX_PENALTY
        )
        return AlsSettings(
            rank=int(self.rank or _choose_default_rank(row_count, item_count, positive_weight)),
            sweeps=self.sweeps,
            unobserved_weight=float(self.background or default_unobserved_weight),
            penalty=float(self.penalty or default_penalty),
        )


def _choose_default_rank(row_count: int, item_count: int, positive_weight: float) -> int:
    max_rank = min(
        tuned.MAX_ENTRY_FACTOR_PRODUCT / positive_weight,
        tuned.MAX_PARAMETER_COUNT / (row_count + item_count),
    )
    rank = max((rank for rank in tuned.RANKS if rank <= max_rank), default=tuned.RANKS[0])
    while rank > tuned.MIN_RANK and rank * tuned.MIN_ROWS_PER_FACTOR > min(row_count, item_count):
        rank //= 2
    return rank
