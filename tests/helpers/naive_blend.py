"""`TagBlend`'s features by dense algebra, from the raw rows. It calls nothing in fastcf.

It prunes no matrix, so it is exact only for a catalogue of up to 20 items, with distinct times.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from tests.helpers import naive


class DenseLog(NamedTuple):
    is_positive: np.ndarray  # (user_count, item_count)
    is_negative: np.ndarray  # (user_count, item_count)
    times: np.ndarray  # (user_count, item_count)
    user_tags: np.ndarray  # (user_count, tag_count) counts
    item_tags: np.ndarray  # (item_count, tag_count) counts

    @property
    def counts(self):
        return self.is_positive.sum(0)

    @property
    def degrees(self):
        return np.maximum(1, self.is_positive.sum(1))

    @property
    def sequences(self):
        """Each user's positive items, in time order."""
        rows = zip(self.is_positive, self.times, strict=True)
        return [[item for item in times.argsort() if mask[item]] for mask, times in rows]

    def compute_tfidf(self, tag_counts):
        item_counts = (self.item_tags > 0).sum(0)
        idf = np.sqrt(np.log((1 + len(self.item_tags)) / (1 + item_counts))) * (item_counts >= 2)
        return naive.normalize_row_norms(np.log1p(tag_counts) * idf)


def compute_profiles(log):
    def weight_by_recency(decay, max_age):
        profile = np.zeros(log.is_positive.shape)
        for user, sequence in enumerate(log.sequences):
            for age, item in enumerate(sequence[::-1][:max_age]):
                profile[user, item] = decay**age
        return profile

    return {
        "positive": naive.normalize_row_norms(1.0 * log.is_positive),
        "recent": weight_by_recency(0.8, 20),
        "last": weight_by_recency(0.3, 4),
        "negative": naive.normalize_row_norms(1.0 * log.is_negative),
        "user_tags": log.compute_tfidf(log.user_tags),
    }


def compute_matrices(log):
    counts = log.counts + 1.0
    off_diagonal = 1 - np.eye(len(counts))
    columns = log.is_positive * np.outer(log.degrees**-0.25, counts**-0.5)
    cosines = columns.T @ columns * off_diagonal
    tags = log.compute_tfidf(log.item_tags)
    transitions = naive.compute_transition_matrix(log.sequences, len(counts), 0.65, 8)
    transition_scales = np.outer((counts + 2) ** -0.6, (counts + 2) ** -0.25)
    return {
        "neighbors": cosines,
        "random_walk": cosines * np.outer(counts**-0.5, counts**0.25),
        "slim": solve_slim(columns, counts),
        "ease": solve_weighted_ease(log, tag_weight=0),
        "ease_with_tags": solve_weighted_ease(log, tag_weight=2),
        "tag_neighbors": tags @ tags.T * counts**0.1 * off_diagonal,
        "tag_items": tags.T * np.sqrt(counts),
        "successors": transitions * transition_scales,
        "predecessors": transitions.T * transition_scales,
    }


def solve_slim(columns, counts):
    penalties = 14 * np.square(columns).sum(0).mean() * counts**-0.65
    weights = np.zeros((len(counts), len(counts)))
    for target in range(len(counts)):
        sources = np.arange(len(counts)) != target
        design = np.vstack([columns[:, sources], np.diag(np.sqrt(penalties[sources]))])
        response = np.append(columns[:, target], np.zeros(sources.sum()))
        weights[sources, target] = optimize.nnls(design, response)[0]
    return weights * np.outer(counts**-0.5, counts**0.375)


def solve_weighted_ease(log, tag_weight):
    user_weights = log.degrees**-0.5 * log.degrees.sum() / np.sqrt(log.degrees).sum()
    tags = log.compute_tfidf(log.item_tags) * (log.counts[:, None] + 1.0) ** 0.55
    gram = (log.is_positive.T * user_weights) @ log.is_positive + tag_weight * tags @ tags.T
    diagonal = gram.diagonal() + 0.1
    penalties = 10 * diagonal**0.35 * diagonal.mean() / (diagonal**0.35).mean()
    inverse = np.linalg.inv(gram + np.diag(penalties * min(1, 600 / penalties.mean())))
    return np.eye(len(gram)) - inverse / inverse.diagonal()


def compute_item_statistics(log, factors):
    counts = log.counts
    log_degrees = np.log(log.degrees)
    positive_times = log.times[log.is_positive]
    quantiles = (log.times[:, :, None] > positive_times).mean(2)
    position_sums, last_counts = np.zeros((2, len(counts)))
    for sequence in filter(None, log.sequences):
        position_sums[sequence] += (np.arange(len(sequence)) + 0.5) / len(sequence)
        last_counts[sequence[-1]] += 1
    return {
        "popularity": np.log1p(counts),
        "is_cold": 1.0 * (counts == 0),
        "factor_norm": np.log(np.linalg.norm(factors, axis=1) + 0.01),
        "user_activity": (log_degrees @ log.is_positive + log_degrees.mean()) / (counts + 1),
        "tag_count": np.log1p((log.item_tags > 0).sum(1)),
        "trend": np.log1p((np.exp((quantiles - 1) / 0.05) * log.is_positive).sum(0)),
        "time_quantile": 4 * ((quantiles * log.is_positive).sum(0) + 0.5) / (counts + 1),
        "history_position": 4 * (position_sums + 0.5) / (counts + 1),
        "last_event_rate": 4 * (last_counts + 0.5) / (counts + 4),
    }


def compute_products(log):
    """Return each product's (user_count, item_count) values, before they are clipped."""
    profiles = compute_profiles(log)
    matrices = compute_matrices(log)
    operands = {
        "neighbours": ("positive", "neighbors"),
        "ease": ("positive", "ease"),
        "ease_with_tags": ("positive", "ease_with_tags"),
        "slim": ("positive", "slim"),
        "tag_neighbors": ("positive", "tag_neighbors"),
        "user_tag_items": ("user_tags", "tag_items"),
        "negative_random_walk": ("negative", "random_walk"),
        "recent_random_walk": ("recent", "random_walk"),
        "recent_ease": ("recent", "ease"),
        "last_neighbors": ("last", "neighbors"),
        "last_tag_neighbors": ("last", "tag_neighbors"),
    }
    for matrix in ("successors", "predecessors"):
        operands[matrix] = "positive", matrix
        operands[f"recent_{matrix}"] = "recent", matrix
        operands[f"last_{matrix}"] = "last", matrix
    return {name: profiles[left] @ matrices[right] for name, (left, right) in operands.items()}


def compute_dense_features(log, factors, unobserved_weight, penalty):
    """Return the (user_count, item_count) values of every column but the products and the rating.

    The other arguments are the item factors of `TagALS` and its settings.
    """
    profiles = compute_profiles(log)
    directions = naive.normalize_row_norms(factors)
    tags = log.compute_tfidf(log.item_tags)
    users = naive.solve_als_rows(1.0 * log.is_positive, factors, unobserved_weight, penalty)
    features = {
        "als_score": users @ factors.T,
        "als_cosine": naive.normalize_row_norms(users) @ directions.T,
    }
    prefixes = {"positive": "", "recent": "recent_", "last": "last_"}
    for name, vectors in (("factor_cosine", directions), ("tag_cosine", tags)):
        for profile, prefix in prefixes.items():
            history_vectors = naive.normalize_row_norms(profiles[profile] @ vectors)
            features[prefix + name] = history_vectors @ vectors.T
    features["user_tag_cosine"] = profiles["user_tags"] @ tags.T
    recent = naive.normalize_row_sums(profiles["recent"])
    for name, statistic in compute_item_statistics(log, factors).items():
        features[name] = np.tile(statistic, (len(recent), 1))
        features[f"{name}_distance"] = np.abs(statistic - (recent @ statistic)[:, None])
    return features
