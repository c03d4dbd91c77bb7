"""Runs, sweeps and reuse: the only MLflow code."""
