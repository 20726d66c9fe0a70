"""The immutable state that requests read: the fit, the folded-in rows and the removed ids."""
