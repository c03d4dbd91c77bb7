"""The lines of predictions.jsonl: each summary with its scores."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from summexp.corpus.rows import Row
from summexp.metrics.registry import METRICS
from summexp.metrics.scorers import Scores

Line = dict[str, Any]  # one line of predictions.jsonl

UNTYPED = "untyped"


def prediction_line(row: Row, prediction: str, *scores: Scores) -> Line:
    """The row, its summary, and what each scorer said of it."""
    return {
        "id": row.id,
        "doc_type": row.doc_type,
        "document": row.document,
        "reference": row.summary,
        **({"other_references": list(row.other_summaries)} if row.other_summaries else {}),
        "prediction": prediction,
        **{name: value for each in scores for name, value in each.items()},
    }


def mean_scores(lines: Sequence[Line]) -> dict[str, float]:
    """The plain mean of every metric that all the lines have."""
    return {
        name: fmean(line[name] for line in lines)
        for name in METRICS
        if lines and all(line.get(name) is not None for line in lines)
    }


def doc_type_of(line: Line) -> str:
    return line.get("doc_type") or UNTYPED
