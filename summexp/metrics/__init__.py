"""Scores of summaries, one for each row."""
