"""Suggests the tags that a user would put on an item, with the same ranker as for items."""
