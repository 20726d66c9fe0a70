"""Metrics, `evaluate`, `compare` and `tune`."""
