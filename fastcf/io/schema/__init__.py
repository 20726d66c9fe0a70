"""Role assignment and column parsing, for frames and files alike."""
