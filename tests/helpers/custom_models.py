"""Models and scorers that are written as a user would, with only the public API."""

import numpy as np

import fastcf
from fastcf import parameter


class ProductScorer(fastcf.Scorer):
    weights: object

    def score(self, query):
        return query.positives @ self.weights


class Cooccurrence(fastcf.Model):
    """Counts the users that two items have in common."""

    power: float = parameter(1, "of the counts", above=0, search=(1, 2))
    form: str = parameter("dense", choices=["dense", "sparse", "fused"])

    def learn(self, data):
        positives = data.positives(self.threshold)
        counts = (positives.T @ positives).power(self.power)
        if self.form == "fused":
            return fastcf.LinearScorer(counts.toarray())
        return ProductScorer(counts.toarray() if self.form == "dense" else counts)


class ItemMeanScorer(fastcf.Scorer):
    item_means: np.ndarray  # (item_count + 1,) the last is the global mean, for the code -1

    def score(self, query):
        return np.tile(self.item_means[:-1], (len(query), 1))

    def predict(self, users, items):
        return self.item_means[items]


class DampedItemMean(fastcf.RatingModel):
    def learn(self, data):
        ratings = data.ratings
        global_mean = ratings.data.mean()
        counts = np.bincount(ratings.indices, minlength=len(data.items))
        item_means = (ratings.sum(axis=0) + global_mean) / (counts + 1)
        return ItemMeanScorer(np.append(item_means, global_mean))


class ConstantScorer(fastcf.Scorer):
    item_scores: object

    def score(self, query):
        return np.tile(self.item_scores, (len(query), 1))


class StubModel(fastcf.Model):
    """Returns its parameter `scorer` from `learn`."""

    scorer: object = None

    def learn(self, data):
        return self.scorer
