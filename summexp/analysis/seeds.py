"""How much scores vary from seed to seed, by an analysis of variance with seeds and rows as blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy import special

_WILD_LEVEL = 0.05  # of Cochran's test


@dataclass(frozen=True, eq=False)
class Sample:
    scores: np.ndarray  # (seeds, rows); one line for a deterministic system
    seeds: tuple[int, ...]  # of the lines; none for a deterministic system

    def on(self, rows: np.ndarray) -> "Sample":
        return replace(self, scores=self.scores[:, rows])


@dataclass(frozen=True)
class SeedVariance:
    """Two mean squares of a table of seeds by rows, scaled to the variance of a mean."""

    total: float  # between the runs' means
    noise: float  # the part that the scatter of single scores explains, which the variance over rows holds too
    df: float

    @classmethod
    def of_one_run(cls, scores: np.ndarray) -> "SeedVariance":
        seeds, rows = scores.shape
        means = scores.mean(axis=1, keepdims=True)
        residual = float((scores - means).var(axis=0, ddof=1).sum()) / max(rows - 1, 1)
        return cls(float(means.var(ddof=1)), residual / rows, seeds - 1)

    @property
    def component(self) -> float:
        """What the seed itself adds. Few runs often agree by luck, so the noise is taken out in full only from 4 df."""
        return max(self.total - self.noise * min((self.df - 1) / 3, 1.0), 0.0)

    def times(self, factor: float) -> "SeedVariance":
        return SeedVariance(self.total * factor, self.noise * factor, self.df)

    def redrawn(self, level: float) -> "SeedVariance":
        """A quantile of what a repeat of the experiment would estimate, if this estimate is the median."""
        factor = special.chdtri(self.df, level) / special.chdtri(self.df, 0.5)
        return replace(self, total=max(self.total, self.noise) * float(factor))


class Pool:
    """Arms with the same seeds. They share an estimate of the seed variance, unless one of them is wild."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._arms, self._seeds = len(samples), len(samples[0].seeds)

    def of_gap(self, first: Sample, second: Sample) -> list[SeedVariance]:
        """Of the gap between two of the arms, paired by seed. With one seed there is no estimate."""
        if self._seeds < 2:
            return []
        pooled = self._parts[1].times(2 * self._arms / (self._arms - 1))
        return [self._guarded(first.scores - second.scores, pooled).times(1 / self._seeds)]

    def of_mean(self, sample: Sample, rival: Sample | None = None) -> list[SeedVariance]:
        """Of one arm's mean. A rival that was trained once is taken to vary as much, and its share is added."""
        if self._seeds < 2:
            return []
        lone_runs = int(rival is not None and len(rival.seeds) == 1)
        return [self._guarded(sample.scores, self._of_run).times(1 / self._seeds + lone_runs)]

    def _guarded(self, scores: np.ndarray, pooled: SeedVariance) -> SeedVariance:
        own = SeedVariance.of_one_run(scores)
        if self._has_wild_arm:
            return replace(own, noise=0.0)
        return max(replace(own, df=pooled.df), pooled, key=lambda variance: variance.component)

    @cached_property
    def _parts(self) -> tuple[SeedVariance, SeedVariance]:
        """A seed's effect on all the arms alike, and its effect on one arm beyond that."""
        average = np.mean([sample.scores for sample in self._samples], axis=0)
        each = [SeedVariance.of_one_run(sample.scores - average) for sample in self._samples]
        df = (self._arms - 1) * (self._seeds - 1)
        beyond = SeedVariance(fmean(part.total for part in each), fmean(part.noise for part in each), df)
        return SeedVariance.of_one_run(average), beyond

    @cached_property
    def _of_run(self) -> SeedVariance:
        """The sum of the two parts, with Satterthwaite's degrees of freedom."""
        shared, beyond = self._parts
        total = shared.total + beyond.total
        squares = sum(part.total**2 / part.df for part in self._parts if part.df)
        df = max(total**2 / squares, shared.df) if squares else shared.df
        return SeedVariance(total, shared.noise + beyond.noise, df)

    @cached_property
    def _has_wild_arm(self) -> bool:
        """Whether one arm's runs vary far more than the others', by Cochran's C test."""
        if self._arms < 3:
            return False
        variances = [sample.scores.mean(axis=1).var(ddof=1) for sample in self._samples]
        ratio = special.fdtri(self._seeds - 1, self._parts[1].df, 1 - _WILD_LEVEL / self._arms)
        return bool(max(variances) > sum(variances) / (1 + (self._arms - 1) / ratio))
