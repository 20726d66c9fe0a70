"""Hybrid PLSA (Wetzker, Umbrath and Said 2009), for users u, tags t, items i and topics z."""

from dataclasses import field

import numpy as np

from fastcf.data.dataset import Dataset
from fastcf.kernels.arrays.sparse import expand_indptr
from fastcf.kernels.factorization.objective import ObjectiveTerm
from fastcf.kernels.runtime.layout import Floats, Mask, get_csr_arrays
from fastcf.linalg.csr import compute_reciprocal, sum_row_entries, transpose_csr, vstack_csr
from fastcf.models.base import Model
from fastcf.models.parameters import declare_min_tag_count, declare_rank, parameter
from fastcf.models.tag_selection import get_frequent_tag_mask
from fastcf.scoring.base import Attributions, Contributions
from fastcf.scoring.embeddings import Embeddings
from fastcf.scoring.factors import FactorScorer
from fastcf.scoring.query import Query, VocabularySizes
from fastcf.utils.limits import check_memory
from fastcf.utils.progress import track_steps
from fastcf.utils.validation import validate_field

FOLD_IN_ITERATIONS = 15  # of EM, for a user who is not in the fit
MIN_PROBABILITY = 1e-20  # smaller ones become 0, since subnormal numbers are slow


class MixtureScorer(FactorScorer, stored_as="mixture_scorer"):
    """The user factors are p(z|u), and the item factors are p(i|z). The biases are 0."""

    annealing: float
    fold_in_iterations: int = field(default=FOLD_IN_ITERATIONS, kw_only=True)

    def check_shapes(self, sizes: VocabularySizes) -> None:
        super().check_shapes(sizes)
        validate_field(0 < self.annealing <= 1, "annealing", "in (0, 1]", self.annealing)

    def can_score(self, query: Query) -> Mask:
        return self.get_user_embeddings(query).factors.sum(1) != 0

    def encode_users(self, query: Query) -> Embeddings:
        """Run EM on p(z|u), with p(i|z) fixed."""
        indptr, items, _ = get_csr_arrays(query.positives)
        users = expand_indptr(indptr)
        item_weights = self.items.factors[items] ** self.annealing
        topic_counts = np.ones((len(query), self.items.rank))
        for _ in range(self.fold_in_iterations):
            user_weights = topic_counts[users] ** self.annealing
            responsibilities = _compute_responsibilities(user_weights, item_weights)
            topic_counts = sum_row_entries(indptr, responsibilities)
        topic_given_user = _normalize_probabilities(topic_counts.astype(np.float32), axis=1)
        return Embeddings.from_factors(topic_given_user)

    def explain_score(self, query: Query, item: int) -> Attributions:
        """Use that p(z|u) is the mean of p(z|u,j) over the items j of the user's history."""
        history_items = query.positives.indices
        user_weights = self.get_user_embeddings(query).factors ** self.annealing
        item_weights = self.items.factors[history_items] ** self.annealing
        responsibilities = _compute_responsibilities(user_weights, item_weights)
        terms = responsibilities @ self.items.factors[item] / max(1, len(history_items))
        return Attributions(Contributions(history_items, terms))


class PLSA(Model):
    """Users and tags are both mixtures of topics, which share p(i|z). Scores are p(i|u).

    Example:
        >>> len(fastcf.PLSA(rank=8).fit(fastcf.synthetic()).recommend(1, n=3))
        3
    """

    rank: int = declare_rank(32, "the number of topics")
    mix: float = parameter(
        0.3,
        "the weight of the user-item likelihood, against the tag-item one; 1 ignores tags",
        at_least=0,
        at_most=1,
        search=(0.05, 1),
    )
    annealing: float = parameter(
        0.7,
        "the exponent in the E step; below 1 it reduces overfitting",
        above=0,
        at_most=1,
        search=(0.55, 1),
    )
    iterations: int = parameter(50, "the number of EM steps", at_least=0)
    min_tag_count: int = declare_min_tag_count()

    def learn(self, data: Dataset) -> MixtureScorer:
        tag_mask = get_frequent_tag_mask(data.item_tag_counts, self.min_tag_count)
        tag_items = transpose_csr(data.item_tag_counts)[tag_mask]
        # One row per user, followed by one per tag.
        counts = vstack_csr(self.mix * data.positives(self.threshold), (1 - self.mix) * tag_items)
        check_memory(20 * sum(counts.shape) * self.rank + 28 * counts.nnz, "PLSA", "lower the rank")
        likelihood = ObjectiveTerm(get_csr_arrays(counts), counts.shape[1], 1.0, likelihood=True)
        row_factors, item_factors = self._initialize_factors(*counts.shape)
        training_curve = []
        for _ in track_steps(range(self.iterations)):
            row_factors = row_factors**self.annealing
            item_factors = item_factors**self.annealing
            # An expected count of EM is a probability times the likelihood's gradient by it.
            row_gradients = np.zeros_like(row_factors)
            item_gradients = np.zeros_like(item_factors)
            value = likelihood.add_gradients(
                row_factors, item_factors, row_gradients, item_gradients
            )
            training_curve.append({"tempered_likelihood": value})
            row_factors = _normalize_probabilities(row_factors * row_gradients, axis=1)
            item_factors = _normalize_probabilities(item_factors * item_gradients, axis=0)
        unknown_row_padding = (0, 1), (0, 0)
        users = Embeddings.from_factors(np.pad(row_factors[: len(data.users)], unknown_row_padding))
        items = Embeddings.from_factors(np.pad(item_factors, unknown_row_padding))
        return MixtureScorer(users, items, self.annealing, training_curve=training_curve)

    def _initialize_factors(self, row_count: int, item_count: int) -> tuple[Floats, Floats]:
        """Return random (row_count, rank) p(z|u) and p(z|t), and (item_count, rank) p(i|z)."""
        rng = np.random.default_rng(self.seed)
        item_draws = rng.random((item_count, self.rank), np.float32) + np.float32(0.01)
        row_draws = rng.random((row_count, self.rank), np.float32) + np.float32(0.01)
        row_factors = _normalize_probabilities(row_draws, axis=1)
        return row_factors, _normalize_probabilities(item_draws, axis=0)


def _compute_responsibilities(user_weights: Floats, item_weights: Floats) -> Floats:
    """Return the (pair_count, rank) p(z|u,i), from two arrays that broadcast to that shape."""
    joint_weights = user_weights * item_weights
    return joint_weights / (joint_weights.sum(1, keepdims=True) + 1e-30)


def _normalize_probabilities(weights: Floats, axis: int) -> Floats:
    """Zero the negligible entries of the 2-D `weights` in place, and return them normalized."""
    weights[weights < MIN_PROBABILITY] = 0
    sums = weights.sum(axis, np.float64, keepdims=True)
    return weights * compute_reciprocal(sums).astype(np.float32)
