"""Serves requests with a fitted scorer. `recommender.Recommender` is the entry point."""
