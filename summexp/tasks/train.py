"""Fine-tune a model, then score it on held-out rows."""

from summexp.tasks.jobs.entry import run

__all__ = ["run"]
