"""Arms: the runs that differ only in their seed, with their scores lined up row by row."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from summexp.analysis import factors
from summexp.analysis.results import FIXED_FAMILIES, RunResult
from summexp.analysis.seeds import Sample
from summexp.errors import UserError
from summexp.metrics.predictions import Line, doc_type_of
from summexp.metrics.registry import METRICS, Metric

NLL = "summary_nll"  # per token, so it compares only arms with one tokenizer


@dataclass(frozen=True, eq=False)
class Arm:
    label: str
    parts: list[str]  # of the label
    settings: factors.Settings
    runs: list[RunResult]  # one for each seed, in the seeds' order; their lines are in an order that all arms share
    scores: dict[str, np.ndarray]  # (seeds, rows) by metric; NaN on a row that any comparable arm has no score for

    @property
    def baseline(self) -> bool:
        return self.runs[0].baseline

    @property
    def family(self) -> str:
        return self.runs[0].family

    @property
    def is_model(self) -> bool:
        return not self.baseline and self.family not in FIXED_FAMILIES

    @property
    def seeds(self) -> tuple[int, ...]:
        """None at all for a deterministic arm."""
        return () if self.runs[0].deterministic else tuple(run.seed for run in self.runs)

    @property
    def tokenizer(self) -> str:
        return self.runs[0].tokenizer or self.settings.get("model.checkpoint", "")

    @property
    def train_rows(self) -> float:
        """How many rows it was trained on, as far as is known; no limit counts as more than any."""
        limit = self.settings.get(factors.TRAIN_ROWS, "")
        return self.runs[0].train_rows or (int(limit) if limit.isdigit() else math.inf)

    @property
    def chosen(self) -> RunResult | None:
        return next((run for run in self.runs if run.chosen), None)

    @property
    def shown(self) -> RunResult:
        """The run that stands for the arm where only one can."""
        return self.chosen or self.runs[0]

    @cached_property
    def types(self) -> np.ndarray:
        return np.array([doc_type_of(line) for line in self.runs[0].lines], dtype=object)

    @cached_property
    def means(self) -> dict[str, float]:
        return {name: float(np.nanmean(scores)) for name, scores in self.scores.items()}

    @cached_property
    def means_by_type(self) -> dict[str, dict[str, float]]:
        labels, places = np.unique(self.types, return_inverse=True)
        means: dict[str, dict[str, float]] = {label: {} for label in labels}
        for name, scores in self.scores.items():
            kept = self.scored_rows(name)
            sums, counts = np.bincount(places[kept], scores.mean(axis=0)[kept]), np.bincount(places[kept])
            for place in np.flatnonzero(counts):
                means[labels[place]][name] = float(sums[place] / counts[place])
        return means

    def scored_rows(self, metric: str) -> np.ndarray:
        return np.isfinite(self.scores[metric]).all(axis=0)

    def sample(self, metric: str) -> Sample:
        """One score for each document, since rows that share a document are not independent.

        A document's rows add their distances from the mean, which keeps the mean and gives the cluster-robust variance.
        """
        scores, starts = self.scores[metric][:, self.scored_rows(metric)], self._document_starts(metric)
        if len(starts) < scores.shape[1]:
            means = scores.mean(axis=1, keepdims=True)
            scores = means + np.add.reduceat(scores - means, starts, axis=1) * len(starts) / scores.shape[1]
        return Sample(scores, self.seeds)

    def sample_types(self, metric: str) -> np.ndarray:
        return self.types[self.scored_rows(metric)][self._document_starts(metric)]

    def _document_starts(self, metric: str) -> np.ndarray:
        """Among the scored rows, which are sorted by document."""
        documents = self._documents[self.scored_rows(metric)]
        return np.flatnonzero(np.append(True, documents[1:] != documents[:-1]))

    @cached_property
    def _documents(self) -> np.ndarray:
        return np.array([line["document"] for line in self.runs[0].lines], dtype=object)

    def validation(self, metric: str) -> float | None:
        """The mean over seeds on the validation rows."""
        means = [run.validation_scores[metric] for run in self.runs if metric in run.validation_scores]
        return float(np.mean(means)) if len(means) == len(self.runs) else None


def sign(metric: Metric) -> int:
    """What turns a score into one for which higher ranks first."""
    return -1 if metric.higher_is_better is False else 1


def shared_label(arms: Sequence[Arm]) -> str:
    """The parts that all of their labels have."""
    return "/".join(part for part in arms[0].parts if all(part in arm.parts for arm in arms))


def swept_keys(runs: Sequence[RunResult]) -> list[str]:
    return list(dict.fromkeys(key for run in runs for key in run.axes))


def group_arms(results: Sequence[RunResult]) -> list[Arm]:
    """The arms of runs that were scored on the same rows."""
    for run in results:
        _check(run, results[0])
    groups = _group([replace(run, lines=sorted(run.lines, key=_row_content)) for run in results])
    settings = factors.complete([settings for settings, _ in groups])
    seen: Counter[str] = Counter()
    arms = []
    for own, (_, runs) in zip(settings, groups, strict=True):
        parts = factors.label_parts(own, settings, swept_keys(results), runs[0].family)
        name = "/".join(parts) or "run"
        seen[name] += 1
        arms.append(Arm(name if seen[name] == 1 else f"{name} ({seen[name]})", parts, own, runs, _scores(runs)))
    for metric in METRICS:
        for group in comparable(arms, metric):
            _keep_shared_rows(group, metric)
    return arms


def comparable(arms: Sequence[Arm], metric: str) -> list[list[Arm]]:
    """The sets of arms that a metric can rank against each other."""
    groups = defaultdict(list)
    for arm in arms:
        if metric in arm.scores:
            groups[arm.tokenizer if metric == NLL else ""].append(arm)
    return list(groups.values())


def _group(results: Sequence[RunResult]) -> list[tuple[factors.Settings, list[RunResult]]]:
    """A run that repeats another counts once. One with the same settings and seed but other results joins a new arm."""
    slots: dict[frozenset, dict[int, dict[tuple, RunResult]]] = defaultdict(lambda: defaultdict(dict))
    baselines: dict[tuple, factors.Settings] = {}  # those that wrote the same are one, whatever they stood beside
    for run in sorted(results, key=lambda run: run.started):
        outcome = (run.weights, *(line["prediction"] for line in run.lines))
        own = baselines.setdefault(outcome, run.settings) if run.baseline else run.settings
        outcomes = slots[frozenset(own.items())][0 if run.deterministic else run.seed]
        known = outcomes.get(outcome, run)
        # A later copy may have been given more metrics.
        fuller = max(known, run, key=lambda each: len(each.lines[0]))
        chosen = next((each for each in (known, run) if each.chosen), None)
        outcomes[outcome] = replace(chosen, lines=fuller.lines) if chosen else fuller
    groups: list[tuple[factors.Settings, list[RunResult]]] = []
    for settings, by_seed in slots.items():
        repeats = [list(by_seed[seed].values()) for seed in sorted(by_seed)]
        count = max(map(len, repeats))
        for place in range(count):
            number = {factors.REPEAT: str(place + 1)} if count > 1 else {}
            groups.append((dict(sorted(settings)) | number, [runs[place] for runs in repeats if place < len(runs)]))
    return groups


def _row_content(line: Line) -> tuple[str, str, str]:
    """Rows are paired by what they hold: ids may repeat, or differ between two copies of the data."""
    return line["document"], line["reference"], str(line["id"])


def _scores(runs: Sequence[RunResult]) -> dict[str, np.ndarray]:
    table = np.array([[list(map(line.get, METRICS)) for line in run.lines] for run in runs], dtype=float)
    columns = zip(METRICS, np.moveaxis(table, 2, 0), strict=True)
    return {name: scores.copy() for name, scores in columns if np.isfinite(scores).any(axis=1).all()}


def _keep_shared_rows(arms: Sequence[Arm], metric: str) -> None:
    """Means over different rows could not be compared."""
    shared = np.all([arm.scored_rows(metric) for arm in arms], axis=0)
    for arm in arms:
        arm.scores[metric][:, ~shared] = np.nan
        if not shared.any():
            del arm.scores[metric]


def _check(run: RunResult, first: RunResult) -> None:
    if not run.lines:
        raise UserError(f"Run {run.run_id} has no predictions. Leave it out of compare.runs, or run it again.")
    if len(run.lines) != len(first.lines):
        raise UserError(
            f"Runs {first.run_id} and {run.run_id} were scored on the same rows but hold {len(first.lines)} and "
            f"{len(run.lines)} predictions. Leave the damaged one out of compare.runs, or run it again."
        )
