"""The scorers, each of which computes a few metrics. Their libraries and models load when they first score."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from summexp.corpus.rows import Row
from summexp.corpus.settings import as_list
from summexp.metrics.descriptive import describe
from summexp.metrics.registry import METRICS, ROUGE
from summexp.metrics.settings import COSTLY, DEFAULT_ENCODER, DEFAULT_JUDGE, EvalSettings
from summexp.text import is_mostly_latin

log = logging.getLogger(__name__)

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


class FaithfulnessScorer(Scorer):
    """Also gives `least_supported`, a sentence, and `unsupported_sentences`, a list. Both quote the summary exactly."""

    name = "faithfulness"
    metrics = ("faithfulness",)

    def identity(self, settings: EvalSettings) -> dict[str, str]:
        from summexp.metrics.faithfulness import open_judge

        return {"judge": settings.judge, "revision": open_judge(settings.judge).revision}

    def score(self, rows: Sequence[Row], summaries: Sequence[str], settings: EvalSettings) -> list[Scores]:
        from summexp.metrics.encoder import in_threads
        from summexp.metrics.faithfulness import Judge, open_judge

        if settings.judge == DEFAULT_JUDGE:
            _warn_of_other_scripts(summaries, self.name, "eval.judge")
        judge = Judge(open_judge(settings.judge))
        return in_threads(judge.judge, summaries, [row.document for row in rows], "Judging faithfulness")


class SemanticScorer(Scorer):
    name = "semantic"
    metrics = ("semantic",)

    def identity(self, settings: EvalSettings) -> dict[str, str]:
        from summexp.metrics.semantic import open_embedder

        return {"encoder": settings.encoder, "revision": open_embedder(settings.encoder).revision}

    def score(self, rows: Sequence[Row], summaries: Sequence[str], settings: EvalSettings) -> list[Scores]:
        from summexp.metrics.encoder import in_threads
        from summexp.metrics.semantic import Embedder, open_embedder

        if settings.encoder == DEFAULT_ENCODER:
            _warn_of_other_scripts(summaries, self.name, "eval.encoder")
        embedder = Embedder(open_embedder(settings.encoder))
        values = in_threads(embedder.similarity, summaries, [row.references for row in rows], "Comparing meaning")
        return [{"semantic": value} for value in values]


SCORERS: tuple[Scorer, ...] = (RougeScorer(), DescriptiveScorer(), FaithfulnessScorer(), SemanticScorer())


def scorers(settings: EvalSettings) -> list[Scorer]:
    """The cheap scorers, and the costly ones that `eval.metrics` names."""
    return [scorer for scorer in SCORERS if scorer.name not in COSTLY or scorer.name in as_list(settings.metrics)]


def _warn_of_other_scripts(summaries: Sequence[str], metric: str, setting: str) -> None:
    if count := sum(not is_mostly_latin(summary) for summary in summaries):
        log.warning(
            f"{count:,} of {len(summaries):,} summaries are not in the Latin alphabet, and the default model for "
            f"{metric} was trained on English. Set {setting} to a multilingual model before you rely on their scores."
        )
