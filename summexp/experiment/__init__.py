"""A job as three stages (train, predict, score), and sweeps of jobs. Start reading at job.py."""
