"""The second stage: a system's summaries of the scored rows, and a model's likelihood of their references."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from summexp.corpus.rows import Row
from summexp.engine.summarizer import Likelihood, Summarizer, Summary
from summexp.experiment.stages import StageInputs, Stages, digest
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.model import Model


@dataclass(frozen=True)
class Predictions:
    summaries: list[Summary]
    seconds: float


@dataclass(frozen=True)
class _ModelInputs(StageInputs):
    weights: str
    template: str
    max_tokens: int
    precision: str
    device: str
    rows: str  # a digest of the texts that are read


@dataclass(frozen=True)
class PredictInputs(_ModelInputs):
    VERSION = 1

    decode: dict[str, Any]


@dataclass(frozen=True)
class MeasureInputs(_ModelInputs):
    VERSION = 1

    scores_prompt: bool


class System(ABC):
    """Anything that gives a summary for each row."""

    @abstractmethod
    def summarize(self, rows: Sequence[Row]) -> list[Summary]: ...

    @property
    def settings(self) -> dict[str, Any]:
        """What tells it from others of its name in a comparison."""
        return {}


@dataclass(frozen=True)
class ModelSystem(System):
    """Its weights are fetched and loaded only if a stage has to run."""

    model: Model
    weights: str  # their revision
    precision: str
    device: str
    find_folder: Callable[[], Path] | None = None  # for weights other than the model's own

    def with_weights(self, weights: str, find_folder: Callable[[], Path]) -> "ModelSystem":
        return replace(self, weights=weights, find_folder=find_folder)

    @cached_property
    def summarizer(self) -> Summarizer:
        checkpoint = resolve_checkpoint(self.find_folder()) if self.find_folder else self.model.checkpoint
        return Summarizer(replace(self.model, checkpoint=checkpoint), self.precision)

    def summarize(self, rows: Sequence[Row]) -> list[Summary]:
        return self.summarizer.summarize(row.document for row in rows)

    def inputs(self, texts: Sequence[Any]) -> dict[str, Any]:
        """The fields that the keys of predicting and of measuring share."""
        template, context = self.model.manifest.template, self.model.manifest.max_tokens
        return asdict(_ModelInputs(self.weights, template, context, self.precision, self.device, digest(texts)))


def predict(system: System, rows: Sequence[Row], stages: Stages) -> Predictions:
    def compute() -> dict[str, Any]:
        if isinstance(system, ModelSystem):
            system.summarizer  # noqa: B018  (loading is no part of the time)
        started = time.perf_counter()
        summaries = [astuple(summary) for summary in system.summarize(rows)]
        return {"summaries": summaries, "seconds": time.perf_counter() - started}

    if isinstance(system, ModelSystem):
        manifest = system.model.manifest
        decode = replace(manifest.decode, name="", precision=None, max_new_tokens=manifest.cap(manifest.decode))
        inputs = PredictInputs(**system.inputs([row.document for row in rows]), decode=asdict(decode))
        result = stages.result(inputs, compute)
    else:
        result = compute()  # the others take no time, or keep a journal of their own
    return Predictions([Summary(*fields) for fields in result["summaries"]], result["seconds"])


def measure(
    system: System, rows: Sequence[Row], doc_weight: float | None, stages: Stages
) -> tuple[list[float | None], dict[str, float]]:
    """Each reference's NLL per token, and over all rows the summary NLL and, given a `doc_weight`, the loss."""
    if not isinstance(system, ModelSystem) or system.precision == "int8":
        return [], {}
    inputs = MeasureInputs(
        **system.inputs([(row.document, row.summary) for row in rows]), scores_prompt=bool(doc_weight)
    )
    result = stages.result(
        inputs, lambda: [each and astuple(each) for each in system.summarizer.measure(rows, bool(doc_weight))]
    )
    by_row = [Likelihood(*fields) if fields else None for fields in result]
    measured = [each for each in by_row if each]

    def mean(weight: float) -> float:
        tokens = sum(weight * each.prompt_tokens + each.summary_tokens for each in measured)
        return sum(weight * each.prompt_nll + each.summary_nll for each in measured) / tokens if tokens else math.nan

    losses = {"summary_nll": mean(0)} | ({} if doc_weight is None else {"loss": mean(doc_weight)})
    return [each.summary_nll / each.summary_tokens if each else None for each in by_row], losses
