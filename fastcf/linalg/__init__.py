"""Linear algebra on arrays and CSR matrices: row operations, top-k, ridge regression and TF-IDF."""
