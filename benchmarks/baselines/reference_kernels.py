"""Straightforward Numba and SciPy implementations of two of fastcf's kernels."""

import numpy as np
from numba import njit, prange
from scipy import sparse


@njit(parallel=True, fastmath=True)
def compute_rating_loss_and_gradients(
    users, items, targets, user_factors, item_factors, chunk_count
):
    """Compute the rating term of the TagRec paper's equation 11 in a loop over COO entries.

    Args:
        users, items, targets: shape (rating_count,), sorted by user. `targets` is in [0, 1].
        user_factors, item_factors: shapes (user_count, rank) and (item_count, rank).
        chunk_count: the number of parallel chunks, each with private gradients.

    Returns:
        The loss, and its gradients with respect to `user_factors` and `item_factors`.
    """
    rank = user_factors.shape[1]
    user_gradients = np.zeros((chunk_count, len(user_factors), rank), np.float32)
    item_gradients = np.zeros((chunk_count, len(item_factors), rank), np.float32)
    one = np.float32(1)
    loss = 0.0
    for chunk in prange(chunk_count):
        start = chunk * len(users) // chunk_count
        stop = (chunk + 1) * len(users) // chunk_count
        for entry in range(start, stop):
            user = users[entry]
            item = items[entry]
            product = np.float32(0)
            for factor in range(rank):
                product += user_factors[user, factor] * item_factors[item, factor]
            prediction = one / (one + np.exp(-product))
            loss += (prediction - targets[entry]) ** 2
            derivative = (prediction - targets[entry]) * prediction * (one - prediction)
            for factor in range(rank):
                user_gradients[chunk, user, factor] += derivative * item_factors[item, factor]
                item_gradients[chunk, item, factor] += derivative * user_factors[user, factor]
    return loss / 2, user_gradients.sum(0), item_gradients.sum(0)


def compute_em_sums(
    positives: sparse.csr_array,
    tag_given_user: np.ndarray,
    item_given_tag: sparse.csr_array,
    annealing: float,
) -> sparse.csr_array:
    """Return the sums of one EM step for p(i|t), with shape (item_count, tag_count).

    Args:
        positives: shape (user_count, item_count).
        tag_given_user: p(t|u), with shape (user_count, tag_count).
        item_given_tag: p(i|t), with shape (item_count, tag_count).
        annealing: the exponent of both probabilities.
    """
    entries = positives.tocoo()
    user_terms = tag_given_user**annealing
    item_terms = item_given_tag.power(annealing)[entries.col]  # a row for each entry
    term_users = np.repeat(entries.row, np.diff(item_terms.indptr))
    joint_values = item_terms.data * user_terms[term_users, item_terms.indices]
    joint = sparse.csr_array(
        (joint_values, item_terms.indices, item_terms.indptr), item_terms.shape
    )
    evidence = joint.sum(axis=1)
    normalizers = np.divide(1, evidence, out=np.zeros_like(evidence), where=evidence > 0)
    sum_by_item = sparse.csr_array(
        (normalizers, (entries.col, np.arange(positives.nnz))), (positives.shape[1], positives.nnz)
    )
    return sum_by_item @ joint
