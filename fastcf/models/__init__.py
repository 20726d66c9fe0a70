"""Each model is its parameters and a way to learn a scorer. `base.py` holds what all share."""
