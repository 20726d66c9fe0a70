"""Candidate retrieval, ranking features, and scoring fused with top-N selection."""
