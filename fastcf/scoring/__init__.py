"""Scorers: the immutable results of fits, which score queries. They use codes, never ids."""
