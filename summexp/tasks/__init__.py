"""One short module per task: wiring only."""
