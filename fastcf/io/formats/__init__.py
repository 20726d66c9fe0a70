"""Converts between the bytes of each file format and columns. Most modules import Polars."""
