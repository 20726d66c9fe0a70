"""Matrix factorization: ALS, SGD, gradients, dense products and matrix inversion."""
