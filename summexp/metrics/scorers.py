"""The scorers, each of which computes a few metrics. Their libraries and models load when they first score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from summexp.corpus.rows import Row
from summexp.corpus.settings import as_list
from summexp.metrics.descriptive import describe
from summexp.metrics.registry import METRICS, ROUGE
from summexp.metrics.settings import COSTLY, EvalSettings

Scores = dict[str, Any]  # one row's values by metric name, and any text that explains them


class Scorer(ABC):
    """Its results depend only on its version, its identity, the rows and the summaries, so they can be stored."""

    name: str
    metrics: tuple[str, ...]

    @property
    def version(self) -> int:
        """Rises whenever the version of one of its metrics does."""
        return sum(METRICS[name].version for name in self.metrics)

    def identity(self, settings: EvalSettings) -> dict[str, str]:
        """What else decides the results, such as a model's revision."""
        return {}

    @abstractmethod
    def score(self, rows: Sequence[Row], summaries: Sequence[str], settings: EvalSettings) -> list[Scores]:
        """The scores of each row's summary, in order."""


class RougeScorer(Scorer):
    name = "rouge"
    metrics = ROUGE

    def score(self, rows: Sequence[Row], summaries: Sequence[str], settings: EvalSettings) -> list[Scores]:
        from summexp.metrics.rouge import rouge

        return [rouge(row.references, summary) for row, summary in zip(rows, summaries, strict=True)]


class DescriptiveScorer(Scorer):
    name = "descriptive"
    metrics = (
        "copied",
        "length_ratio",
        "repetition",
        "novel_1grams",
        "novel_2grams",
        "unsupported_number",
        "loops",
        "unfinished",
    )

    def score(self, rows: Sequence[Row], summaries: Sequence[str], settings: EvalSettings) -> list[Scores]:
        return [describe(summary, row.document) for row, summary in zip(rows, summaries, strict=True)]


SCORERS: tuple[Scorer, ...] = (RougeScorer(), DescriptiveScorer())


def scorers(settings: EvalSettings) -> list[Scorer]:
    """The cheap scorers, and the costly ones that `eval.metrics` names."""
    return [scorer for scorer in SCORERS if scorer.name not in COSTLY or scorer.name in as_list(settings.metrics)]
