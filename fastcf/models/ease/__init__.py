"""TagEASE: its features, its regression solvers and its hyperparameter search."""
