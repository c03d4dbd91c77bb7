"""The third stage: each scorer's values for each summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from summexp.corpus.rows import Row
from summexp.experiment.predict import Predictions
from summexp.experiment.stages import StageInputs, Stages, digest
from summexp.metrics.predictions import Line, prediction_line
from summexp.metrics.scorers import scorers
from summexp.metrics.settings import EvalSettings


@dataclass(frozen=True)
class ScoreInputs(StageInputs):
    VERSION = 1

    scorer: str
    scorer_version: int
    identity: dict[str, str]
    texts: str  # a digest of the documents, the references and the summaries


def score(
    rows: Sequence[Row], predictions: Predictions, nlls: Sequence[float | None], settings: EvalSettings, stages: Stages
) -> list[Line]:
    """Each scorer is a stage of its own, so adding one leaves the others' results in place."""
    summaries = [summary.text for summary in predictions.summaries]
    texts = digest((row.document, row.references, summary) for row, summary in zip(rows, summaries, strict=True))
    columns = [
        stages.result(
            ScoreInputs(scorer.name, scorer.version, scorer.identity(settings), texts),
            partial(scorer.score, rows, summaries, settings),
        )
        for scorer in scorers(settings)
    ]
    columns.append(
        [{"capped": float(each.capped), "shortened": float(each.in_parts)} for each in predictions.summaries]
    )
    if nlls:
        columns.append([{"summary_nll": nll} for nll in nlls])
    return [prediction_line(*parts) for parts in zip(rows, summaries, *columns, strict=True)]
