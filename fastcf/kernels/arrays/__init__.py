"""Sorting, searching and scanning of 1-D arrays, CSR matrices and text."""
