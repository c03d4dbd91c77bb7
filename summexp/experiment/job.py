"""A job: the path from rows to scores."""

from dataclasses import dataclass

from summexp.corpus.rows import Row
from summexp.experiment.predict import Predictions, System, measure, predict
from summexp.experiment.score import score
from summexp.experiment.stages import Stages
from summexp.experiment.train import Trainer
from summexp.metrics.predictions import Line
from summexp.metrics.settings import EvalSettings


@dataclass(frozen=True)
class Split:
    rows: list[Row]
    evaluation: EvalSettings  # which says the costly metrics to add
    doc_weight: float | None  # of a prompt's tokens in the loss; None measures only the summaries' NLL


@dataclass(frozen=True)
class Job:
    subject: Trainer | System  # a model to train, or something that can summarize already
    splits: dict[str, Split]  # what it is scored on


@dataclass(frozen=True)
class ScoredSplit:
    predictions: Predictions
    lines: list[Line]  # each row with its summary and its scores
    losses: dict[str, float]  # means by token; empty for a system that gives no likelihoods


def run_job(job: Job, stages: Stages) -> dict[str, ScoredSplit]:
    """Each stage is looked up in `stages` by its inputs, and runs only if no finished run holds its result."""
    system = job.subject.train(stages) if isinstance(job.subject, Trainer) else job.subject
    scored = {}
    for name, split in job.splits.items():
        predictions = predict(system, split.rows, stages)
        row_nlls, losses = measure(system, split.rows, split.doc_weight, stages)
        lines = score(split.rows, predictions, row_nlls, split.evaluation, stages)
        scored[name] = ScoredSplit(predictions, lines, losses)
    return scored
