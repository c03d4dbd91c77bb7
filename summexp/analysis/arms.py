"""Arms: the runs that differ only in seed, and the differences between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from summexp.analysis import factors
from summexp.analysis.results import Line, RunResult
from summexp.analysis.significance import Estimate, Sample, estimate_mean
from summexp.errors import UserError
from summexp.metrics.predictions import mean_scores, mean_scores_by_type


@dataclass(frozen=True, eq=False)
class Arm:
    label: str
    settings: factors.Settings
    runs: list[RunResult]  # one for each seed, in the seeds' order
    lines: list[Line]  # of the first run, in an order that all arms share
    sample: Sample
    mean: Estimate

    @property
    def baseline(self) -> bool:
        return self.runs[0].baseline

    @property
    def interval(self) -> tuple[float, float]:
        """Kept within the range of ROUGE."""
        return max(self.mean.low, 0.0), min(self.mean.high, 1.0)

    @cached_property
    def means(self) -> dict[str, float]:
        return mean_scores([line for run in self.runs for line in run.lines])

    @cached_property
    def means_by_type(self) -> dict[str, dict[str, float]]:
        return mean_scores_by_type([line for run in self.runs for line in run.lines])


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    gap: Estimate  # first minus second
    rows: str = "all"  # which of the scored rows


def ranked_arms(results: Sequence[RunResult], metric: str, alpha: float) -> list[Arm]:
    """Group runs that were scored on the same rows, best first. A repeated seed counts once."""
    groups: dict[frozenset[tuple[str, str]], dict[int | None, RunResult]] = {}
    for run in results:
        _check(run, results[0], metric)
        groups.setdefault(frozenset(run.settings.items()), {}).setdefault(None if run.deterministic else run.seed, run)
    by_arm = [sorted(group.values(), key=lambda run: run.seed) for group in groups.values()]
    settings = factors.complete([runs[0].settings for runs in by_arm])
    arms = []
    for label, arm_settings, runs in zip(factors.labels(settings), settings, by_arm, strict=True):
        lines = [sorted(run.lines, key=_row_content) for run in runs]
        scores = np.array([[line[metric] for line in run_lines] for run_lines in lines], dtype=float)
        sample = Sample(scores, runs[0].deterministic)
        arms.append(Arm(label, arm_settings, runs, lines[0], sample, estimate_mean(sample, alpha)))
    return sorted(arms, key=lambda arm: (-arm.mean.value, arm.label))


def _row_content(line: Line) -> tuple[str, str, str]:
    """Rows are paired by what they hold: ids may repeat, or differ between two copies of the data."""
    return line["document"], line["reference"], str(line["id"])


def _check(run: RunResult, first: RunResult, metric: str) -> None:
    if not run.lines or not all(metric in line for line in run.lines):
        raise UserError(f"Run {run.run_id} has no {metric} scores. Leave it out of compare.runs, or run it again.")
    if len(run.lines) != len(first.lines):
        raise UserError(
            f"Runs {first.run_id} and {run.run_id} were scored on the same rows but hold {len(first.lines)} and "
            f"{len(run.lines)} predictions. Leave the damaged one out of compare.runs, or run it again."
        )
