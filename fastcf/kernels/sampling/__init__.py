"""The steps of a Gibbs sampler."""
