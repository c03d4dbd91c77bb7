"""Arms, tests and verdicts."""
