"""Input and output: reading and writing tables, known data sets, and downloads."""
