"""What `train`, `evaluate` and `compare` share: planning a job, running it, and the sweep around it."""
