"""Readers of the released formats 1 and 2."""
