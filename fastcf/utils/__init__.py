"""General-purpose modules that know nothing of recommendation."""
