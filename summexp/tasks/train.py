"""Fine-tune a model, then score it on held-out rows."""

from summexp.experiment.entry import run

__all__ = ["run"]
