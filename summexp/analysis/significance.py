"""Intervals and tests for scores that vary over both rows and seeds. docs/statistics.md gives the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special  # scipy.stats has the same functions, and takes a second longer to import

from summexp.analysis.seeds import Pool, Sample, SeedVariance

POWER = 0.8
_ROUNDING = 1e-12  # anything smaller is floating-point noise
_SMALLEST_P = 1e-15
_LEVELS = (np.arange(25) + 0.5) / 25


@dataclass(frozen=True)
class Estimate:
    """A mean or a gap, as one of `family` estimates whose intervals hold together."""

    value: float
    rows: int
    alpha: float
    family: int
    over_rows: float  # the value's variance if the same models were scored on other rows
    over_seeds: tuple[SeedVariance, ...] = ()  # what training with other seeds would add; none if that is unmeasured

    @cached_property
    def as_trained(self) -> "Estimate":
        """The same value as a claim about these trained models alone. Its interval is never the wider one."""
        return replace(self, over_seeds=())

    @cached_property
    def margin(self) -> float:
        """Half the interval's width; infinite when the rows are too few to say."""
        return self._half_width(self.alpha / self.family)

    @property
    def significant(self) -> bool:
        return abs(self.value) > self.margin

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @cached_property
    def p_value(self) -> float:
        """Corrected for the family: the level at which the interval just reaches 0."""
        low, high = _SMALLEST_P, 1.0
        for _ in range(30):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if abs(self.value) > self._half_width(middle / self.family) else (middle, high)
        return high

    @cached_property
    def detectable(self) -> float:
        """The true gap that would be called real with probability POWER, if the experiment were repeated."""
        error = math.sqrt(self.over_rows + sum(part.component for part in self.over_seeds))
        if not self.over_seeds or math.isinf(self.margin):
            return self.margin + error * float(special.ndtri(POWER))
        # Each repeat would estimate the seed variance anew; the one that was seen is taken as their median.
        margins = [
            replace(self, over_seeds=tuple(part.redrawn(level) for part in self.over_seeds)).margin for level in _LEVELS
        ]
        return float(np.quantile(np.add.outer(margins, error * special.ndtri(_LEVELS)), POWER))

    def __neg__(self) -> "Estimate":
        return replace(self, value=0.0 - self.value)

    def _half_width(self, level: float) -> float:
        """Each source of variation gives a t margin with its own degrees of freedom; they are squared and added."""
        # Where every row shows the same value there is no t test, only the chance that all rows lean one way.
        if self.rows < 2 or (self.over_rows < _ROUNDING**2 and 2.0 ** (1 - self.rows) > level):
            return math.inf
        parts = [(self.over_rows, self.rows - 1), *((part.component, part.df) for part in self.over_seeds)]
        return math.sqrt(sum(variance * special.stdtrit(df, level / 2) ** 2 for variance, df in parts if variance))


def estimate_mean(sample: Sample, alpha: float) -> Estimate:
    return _estimate(sample.scores.mean(axis=0), alpha, 1, Pool([sample]).of_mean(sample))


def estimate_gaps(
    samples: Sequence[Sample], pairs: Sequence[tuple[int, int]], alpha: float, rows: Sequence[np.ndarray] = ()
) -> list[Estimate]:
    """First minus second for each pair of positions, with Bonferroni's correction for all of them.

    `rows` may give each pair a mask of the rows that count for it.
    """
    pools = {seeds: Pool([s for s in samples if s.seeds == seeds]) for seeds in {sample.seeds for sample in samples}}
    gaps = []
    for place, pair in enumerate(pairs):
        first, second = (samples[side].on(rows[place]) if rows else samples[side] for side in pair)
        if first.seeds == second.seeds:
            over_seeds = pools[first.seeds].of_gap(first, second)
        else:
            over_seeds = pools[first.seeds].of_mean(first, second) + pools[second.seeds].of_mean(second, first)
        gaps.append(_estimate(first.scores.mean(axis=0) - second.scores.mean(axis=0), alpha, len(pairs), over_seeds))
    return gaps


def _estimate(by_row: np.ndarray, alpha: float, family: int, over_seeds: Sequence[SeedVariance]) -> Estimate:
    value, rows = float(by_row.mean()), len(by_row)
    over_rows = float(by_row.var(ddof=1)) / rows if rows > 1 else 0.0
    return Estimate(value if abs(value) > _ROUNDING else 0.0, rows, alpha, family, over_rows, tuple(over_seeds))
