"""The simple models, and the baselines of the TagRec and CFUI papers."""
