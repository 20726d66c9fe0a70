"""Model files and pickles. Only migrations/ holds the names of earlier formats."""
