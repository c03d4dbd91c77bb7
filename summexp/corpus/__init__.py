"""Rows: reading, splitting, duplicates, statistics and the starter set."""
