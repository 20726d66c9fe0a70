"""Stores the rows that `fold_in` adds separately, so that an update copies no fitted data."""
