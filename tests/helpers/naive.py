"""Dense float64 transcriptions of the papers and their baselines: the oracle of the tests.

This module imports nothing from fastcf. It uses the symbols of docs/algorithms.md:

    A        the binary user-item matrix, shape (user_count, item_count)
    ratings  the same shape, with NaN for a missing rating
    UT, IT   tag counts, shapes (user_count, tag_count) and (item_count, tag_count)
    U, V, T  the factors of the users, items and tags, each of shape (row_count, rank)

Scores and predictions have shape (user_count, item_count).
"""

import numpy as np

# Matrix operations


def compute_logistic(values):
    return 1 / (1 + np.exp(-values))


def count_pairs(rows, columns, shape):
    """Return the matrix of `shape` with the number of occurrences of each (row, column) pair."""
    counts = np.zeros(shape)
    np.add.at(counts, (rows, columns), 1)
    return counts


def normalize_row_sums(matrix):
    """Scale each row to a sum of 1. A row of zeros is unchanged."""
    sums = matrix.sum(1, keepdims=True)
    return matrix / np.where(sums > 0, sums, 1)


def normalize_row_norms(matrix):
    """Scale each row to an L2 norm of 1. A row of zeros is unchanged."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=-1, keepdims=True), 1e-30)


def select_top_n(scores, excluded_mask, n):
    """Return each row's `n` best columns outside `excluded_mask`. Ties go to the lower index."""
    top_columns = []
    for row_scores, is_excluded in zip(scores, excluded_mask, strict=True):
        order = np.argsort(-row_scores, kind="stable")
        top_columns.append([column for column in order if not is_excluded[column]][:n])
    return top_columns


def compute_top_k_cosines(matrix, k):
    """Return the rows' cosine similarities, with 0 outside each row's `k` nearest other rows."""
    unit_rows = np.sqrt(normalize_row_sums(matrix**2))
    # Without rounding, ties would depend on the BLAS implementation.
    cosines = (unit_rows @ unit_rows.T).round(12)
    top_cosines = np.zeros(cosines.shape)
    for row, neighbors in enumerate(select_top_n(cosines, np.eye(len(cosines), dtype=bool), k)):
        top_cosines[row, neighbors] = cosines[row, neighbors]
    return top_cosines


# Rating models


def compute_tagrec_objective(ratings, UT, IT, U, V, T, theta_c, theta_d, theta, binary=False):
    """Return E, dE/dU, dE/dV and dE/dT, by equations 11 to 14. `binary` sets tag targets to 1."""
    low = np.nanmin(ratings)
    high = np.nanmax(ratings)
    R = np.nan_to_num((ratings - low) / (high - low))
    C = np.ones_like(UT) if binary else compute_logistic(UT)
    D = np.ones_like(IT) if binary else compute_logistic(IT)
    loss_R, gradient_R = _compute_logistic_loss(R, ~np.isnan(ratings), U @ V.T)
    loss_C, gradient_C = _compute_logistic_loss(C, theta_c * (UT > 0), U @ T.T)
    loss_D, gradient_D = _compute_logistic_loss(D, theta_d * (IT > 0), V @ T.T)
    penalty = theta / 2 * ((U**2).sum() + (V**2).sum() + (T**2).sum())
    return (
        loss_R + loss_C + loss_D + penalty,
        gradient_R @ V + gradient_C @ T + theta * U,
        gradient_R.T @ U + gradient_D @ T + theta * V,
        gradient_C.T @ U + gradient_D.T @ V + theta * T,
    )


def _compute_logistic_loss(targets, weights, logits):
    """Return sum(weights * (g(logits) - targets)^2) / 2, and its gradient in `logits`."""
    predictions = compute_logistic(logits)
    errors = predictions - targets
    return (weights * errors**2).sum() / 2, weights * errors * predictions * (1 - predictions)


def predict_biases(ratings, damping):
    """Return mean + b_u + b_i, with the biases from the normal equations."""
    user_count, item_count = ratings.shape
    users, items = np.nonzero(~np.isnan(ratings))
    design_matrix = np.hstack([np.eye(user_count)[users], np.eye(item_count)[items]])
    mean = np.nanmean(ratings)
    gram = design_matrix.T @ design_matrix + damping * np.eye(user_count + item_count)
    biases = np.linalg.solve(gram, design_matrix.T @ (ratings[users, items] - mean))
    return mean + biases[:user_count, None] + biases[user_count:]


def predict_funk_svd(ratings, rank, epochs, step, penalty, damping=25):
    """Train one factor at a time on ratings from 1 to 5, in order of user and then item."""
    is_rated = ~np.isnan(ratings)
    mean = np.nanmean(ratings)
    item_means = (damping * mean + np.nansum(ratings, 0)) / (damping + is_rated.sum(0))
    user_offsets = np.nansum(ratings - item_means, 1) / (damping + is_rated.sum(1))
    predictions = item_means + user_offsets[:, None]
    for _ in range(rank):
        user_factors = np.full(ratings.shape[0], 0.1)
        item_factors = np.full(ratings.shape[1], 0.1)
        for _ in range(epochs):
            for user, item in zip(*np.nonzero(is_rated), strict=True):
                user_factor = user_factors[user]
                item_factor = item_factors[item]
                prediction = np.clip(predictions[user, item] + user_factor * item_factor, 1, 5)
                error = ratings[user, item] - prediction
                user_factors[user] += step * (error * item_factor - penalty * user_factor)
                item_factors[item] += step * (error * user_factor - penalty * item_factor)
        predictions = np.clip(predictions + np.outer(user_factors, item_factors), 1, 5)
    return predictions


def compute_tagicofi_gradients(ratings, UT, U, V, penalty, smoothing):
    """Return the gradients of TagiCoFi's objective in U and V."""
    has_tag = UT > 0
    tfidf = normalize_row_sums(UT) * np.log2(len(UT) / has_tag.sum(0))
    # The cosine of two users is computed over their common tags only.
    norms = np.sqrt((tfidf**2 @ has_tag.T) * (has_tag @ tfidf.T**2))
    similarities = tfidf @ tfidf.T / np.where(norms > 0, norms, 1)
    laplacian = np.diag(similarities.sum(1)) - similarities
    errors = np.nan_to_num(U @ V.T - ratings)
    return errors @ V + penalty * U + smoothing * laplacian @ U, errors.T @ U + penalty * V


# Topic models


def _run_e_step(counts, topic_given_row, item_given_topic, annealing):
    """Return counts * p(topic|row, item), shape (row_count, item_count, topic_count).

    The arguments have shapes (row_count, item_count), (row_count, topic_count) and
    (topic_count, item_count).
    """
    joint = (topic_given_row[:, None, :] * item_given_topic.T[None, :, :]) ** annealing
    posterior = normalize_row_sums(joint.reshape(-1, joint.shape[2])).reshape(joint.shape)
    return counts[:, :, None] * posterior


def _run_damped_m_step(expected_counts, initial, weight):
    """Interpolate the normalized counts with `initial`. A row without counts stays `initial`."""
    interpolated = weight * normalize_row_sums(expected_counts) + (1 - weight) * initial
    return np.where(expected_counts.any(1)[:, None], interpolated, initial)


def fit_tsa(pair_weights, IT, alpha, beta, annealing, iterations, UT=None):
    """Return p(i|u) and the log-likelihood. p(t|u) starts from `UT`, or else from equation 2."""
    if UT is None:
        UT = normalize_row_sums(pair_weights) @ normalize_row_sums(IT)
    initial_tag_given_user = normalize_row_sums(UT)
    initial_item_given_tag = normalize_row_sums(IT.T)
    tag_given_user = initial_tag_given_user
    item_given_tag = initial_item_given_tag
    for _ in range(iterations):
        expected_counts = _run_e_step(pair_weights, tag_given_user, item_given_tag, annealing)
        tag_given_user = _run_damped_m_step(expected_counts.sum(1), initial_tag_given_user, alpha)
        item_given_tag = _run_damped_m_step(expected_counts.sum(0).T, initial_item_given_tag, beta)
    probabilities = tag_given_user @ item_given_tag
    is_positive = probabilities > 0
    return probabilities, (pair_weights[is_positive] * np.log(probabilities[is_positive])).sum()


def cap_weights(weights):
    """Redistribute the excess above 1 evenly to the weights below 1, until none exceeds 1."""
    weights = weights.copy()
    while (weights > 1 + 1e-12).any():
        excess = (weights - 1)[weights > 1].sum()
        weights = np.minimum(weights, 1)
        is_below_cap = weights < 1
        weights[is_below_cap] += excess / max(1, is_below_cap.sum())
    return weights


def fit_cfui(A, IT, list_length, epsilon, eta, workset_factor, rounds, **tsa_parameters):
    """Run the algorithm of figure 2.

    Returns:
        The workset weights divided by `epsilon`, the final p(i|u), and each round's log-likelihood.
    """
    probabilities, _ = fit_tsa(A, IT, **tsa_parameters)
    excluded_mask = (A > 0) | (probabilities == 0)
    worksets = select_top_n(probabilities, excluded_mask, workset_factor * list_length)
    weights = np.zeros(A.shape)
    for user, items in enumerate(worksets):
        weights[user, items] = min(list_length, len(items)) / max(1, len(items))
    log_likelihoods = []
    while len(log_likelihoods) < rounds and not (np.diff(log_likelihoods) <= 0).any():
        for user, items in enumerate(worksets):
            total_weight = min(list_length, len(items))
            targets = total_weight * probabilities[user, items] / probabilities[user, items].sum()
            weights[user, items] = cap_weights((1 - eta) * weights[user, items] + eta * targets)
        probabilities, log_likelihood = fit_tsa(A + epsilon * weights, IT, **tsa_parameters)
        log_likelihoods.append(log_likelihood)
    return weights, probabilities, log_likelihoods


def score_plsa(counts, topic_given_row, item_given_topic, annealing, iterations):
    """Run tempered EM and return p(item|row).

    The arguments have shapes (row_count, item_count), (row_count, topic_count) and
    (item_count, topic_count).
    """
    item_given_topic = item_given_topic.T
    for _ in range(iterations):
        expected_counts = _run_e_step(counts, topic_given_row, item_given_topic, annealing)
        topic_given_row = normalize_row_sums(expected_counts.sum(1))
        item_given_topic = normalize_row_sums(expected_counts.sum(0).T)
    return topic_given_row @ item_given_topic


def score_topic_based(UT, IT):
    return normalize_row_sums(UT) @ normalize_row_sums(IT.T)


# Neighborhood and linear models


def score_diffusion(A, IT, mix):
    """Return two-step diffusion through the users (weight `mix`) and through the tags."""
    has_tag = (IT > 0).astype(float)
    user_scores = A @ normalize_row_sums(A.T) @ normalize_row_sums(A)
    tag_scores = A @ normalize_row_sums(has_tag) @ normalize_row_sums(has_tag.T)
    return mix * user_scores + (1 - mix) * tag_scores


def score_fusion(A, UT, IT, neighbor_count, mix):
    """Return user-based votes (weight `mix`) plus item-based similarity, over unseen items."""
    is_user_neighbor = compute_top_k_cosines(np.hstack([A, UT > 0]), neighbor_count) > 0
    user_based = normalize_row_sums(is_user_neighbor.astype(float)) @ A
    item_based = A @ compute_top_k_cosines(np.hstack([A.T, IT > 0]), neighbor_count).T
    user_based = normalize_row_sums(user_based * (A == 0))
    item_based = normalize_row_sums(item_based * (A == 0))
    return mix * user_based + (1 - mix) * item_based


def solve_ease(matrix, penalty):
    """Regress each column of `matrix` on all the others. Column j of the result predicts column j."""
    item_count = matrix.shape[1]
    weights = np.zeros((item_count, item_count))
    for item in range(item_count):
        is_other = np.arange(item_count) != item
        inputs = matrix[:, is_other]
        gram = inputs.T @ inputs + penalty * np.eye(item_count - 1)
        weights[is_other, item] = np.linalg.solve(gram, inputs.T @ matrix[:, item])
    return weights


def solve_als_rows(weights, fixed_vectors, unobserved_weight, penalty):
    """Return the exact minimizer of each row of implicit ALS, shape (row_count, rank).

    Args:
        weights: shape (row_count, column_count), with 0 for an unobserved cell.
        fixed_vectors: shape (column_count, rank).
        unobserved_weight, penalty: as in `AlsObjective`.
    """
    fixed_vector_count = np.count_nonzero(fixed_vectors.any(1))
    identity = np.eye(fixed_vectors.shape[1])
    vectors = []
    for row_weights in weights:
        ridge_penalty = penalty * (row_weights.sum() + unobserved_weight * fixed_vector_count)
        gram = (fixed_vectors.T * (row_weights + unobserved_weight)) @ fixed_vectors
        vectors.append(
            np.linalg.solve(gram + ridge_penalty * identity, row_weights @ fixed_vectors)
        )
    return np.array(vectors)


def compute_transition_matrix(sequences, item_count, decay, max_lag):
    """Return the sum of decay ** lag over the times that the column's item follows the row's."""
    transitions = np.zeros((item_count, item_count))
    for sequence in sequences:
        for position, item in enumerate(sequence):
            successors = sequence[position + 1 : position + 1 + max_lag]
            for lag, successor in enumerate(successors, 1):
                if successor != item:
                    transitions[item, successor] += decay**lag
    return transitions
