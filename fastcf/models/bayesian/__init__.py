"""BayesianTagRec: its Gibbs sampler, its priors and their features, and its temporal effects.

In this package a "vector" is [bias, factors], and `dimensions` is its length, 1 + rank.
"""
