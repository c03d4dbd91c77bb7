"""Score `run`, or the pretrained checkpoint, on held-out rows: a job whose plan has no training in it."""

from summexp.experiment.entry import run

__all__ = ["run"]
