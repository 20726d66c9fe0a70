"""Reproductions of the experiments in the TagRec and CFUI papers, with their reports."""
