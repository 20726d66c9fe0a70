"""`TagBlend`: candidate retrieval, features and a ranker."""
