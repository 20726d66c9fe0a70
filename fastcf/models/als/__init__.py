"""TagALS: implicit-feedback matrix factorization, with each tag as an additional user row."""
