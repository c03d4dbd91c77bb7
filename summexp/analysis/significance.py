"""Intervals and tests for scores that vary over both examples and seeds. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special  # scipy.stats has the same functions, and takes a second longer to import

POWER = 0.8
_LEVELS = (np.arange(100) + 0.5) / 100
_ROUNDING = 1e-12  # anything smaller is floating-point noise
_ENOUGH_TO_SHARE = 3  # seeds in an arm, and such arms in a comparison
_SHARED_DF = 0.5  # a whole degree of freedom lets false alarms pass 6% when some arms are far less steady than the rest


@dataclass(frozen=True)
class Sample:
    scores: np.ndarray  # (seeds, rows)
    deterministic: bool = False

    @property
    def seeds(self) -> int:
        return len(self.scores)

    @property
    def seeds_unmeasured(self) -> bool:
        return self.seeds == 1 and not self.deterministic

    @cached_property
    def run_variance(self) -> float:
        """Of one run's mean, from seed to seed."""
        return float(self.scores.mean(axis=1).var(ddof=1))

    @cached_property
    def residual_variance(self) -> float:
        """The part of `run_variance` that is expected from each seed's noise on each row."""
        rows = self.scores.shape[1]
        centred = self.scores - self.scores.mean(axis=1, keepdims=True)
        return float(centred.var(axis=0, ddof=1).sum()) / (rows - 1) / rows


@dataclass(frozen=True)
class _Error:
    """A standard error and its degrees of freedom."""

    size: float
    df: float

    def critical(self, alpha: float) -> float:
        return -float(special.stdtrit(self.df, alpha / 2))

    def p_value(self, value: float) -> float:
        return 2 * float(special.stdtr(self.df, -abs(value) / self.size))

    def margins(self, alpha: float) -> np.ndarray:
        """Quantiles of the margin over repeats of the experiment, each of which would estimate `size` anew."""
        spread = np.sqrt(special.chdtri(self.df, _LEVELS) / special.chdtri(self.df, 0.5))  # the seen size is the median
        return self.critical(alpha) * self.size * spread


@dataclass(frozen=True)
class Estimate:
    """A mean or a difference, as one of `family` estimates whose intervals hold together."""

    value: float
    rows: int
    alpha: float
    family: int
    errors: tuple[_Error, ...]  # the value must stand out against each; none when nothing varied

    @cached_property
    def margin(self) -> float:
        """Half the interval's width; infinite when the rows are too few to say."""
        if not self.errors:
            return 0.0 if self._sign_test <= self.alpha / self.family else math.inf
        return max(error.critical(self.alpha / self.family) * error.size for error in self.errors)

    @property
    def significant(self) -> bool:
        return abs(self.value) > self.margin

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def p_value(self) -> float:
        """Corrected for the family, so it is below `alpha` exactly when the interval excludes 0."""
        single = max((error.p_value(self.value) for error in self.errors), default=self._sign_test)
        return min(1.0, single * self.family) if self.value else 1.0

    @cached_property
    def detectable(self) -> float:
        """The true gap that would be called real with probability POWER: a quantile of margin minus noise."""
        if not self.errors:
            return self.margin
        margins = np.max([error.margins(self.alpha / self.family) for error in self.errors], axis=0)
        noise = max(error.size for error in self.errors) * special.ndtri(_LEVELS)
        return float(np.quantile(np.subtract.outer(margins, noise), POWER))

    @property
    def _sign_test(self) -> float:
        """With no variance there is no t test; what remains is the chance that every row leans the same way."""
        return 2.0 ** (1 - self.rows)


def estimate_mean(sample: Sample, alpha: float) -> Estimate:
    return _estimate(sample.scores.mean(axis=0), [sample], alpha, family=1, typical=None)


def estimate_difference(
    first: Sample, second: Sample, alpha: float, family: int = 1, typical: float | None = None
) -> Estimate:
    """First minus second, paired by row, with Bonferroni's correction for `family` differences.

    `typical` is the `typical_run_variance` of all the arms that were scored on these rows.
    """
    return _estimate(first.scores.mean(axis=0) - second.scores.mean(axis=0), [first, second], alpha, family, typical)


def typical_run_variance(samples: Sequence[Sample]) -> float | None:
    """The median arm's, which one diverging arm cannot move. None when too few arms have measured theirs."""
    variances = [sample.run_variance for sample in samples if sample.seeds >= _ENOUGH_TO_SHARE]
    return float(np.median(variances)) if len(variances) >= _ENOUGH_TO_SHARE else None


def _estimate(
    by_row: np.ndarray, samples: Sequence[Sample], alpha: float, family: int, typical: float | None
) -> Estimate:
    value = float(by_row.mean())
    errors = _errors(by_row, samples, typical) if len(by_row) > 1 else []
    return Estimate(value if abs(value) > _ROUNDING else 0.0, len(by_row), alpha, family, tuple(errors))


def _errors(by_row: np.ndarray, samples: Sequence[Sample], typical: float | None) -> list[_Error]:
    rows = len(by_row)
    unmeasured = sum(sample.seeds_unmeasured for sample in samples)
    runs, residuals, dfs = [], [], []
    for sample in samples:
        if sample.seeds == 1:
            continue
        variance, df = sample.run_variance, sample.seeds - 1.0
        if typical is not None and sample.seeds >= _ENOUGH_TO_SHARE:
            # Seeds that agree by luck do less harm once no arm counts as steadier than the typical one.
            variance, df = max(variance, typical), df + _SHARED_DF
        # A rival that ran once is taken to vary between seeds as much as this arm does.
        weight = 1 / sample.seeds + unmeasured
        runs.append(weight * variance)
        residuals.append(weight * sample.residual_variance)
        dfs.append(df)

    # Noise of a seed on a row shows both between rows and between runs; it must count once.
    examples = max(float(by_row.var(ddof=1)) / rows - sum(residuals), 0.0)
    seeds = [max(run, residual) for run, residual in zip(runs, residuals, strict=True)]
    total = examples + sum(seeds)
    errors = []
    if total > _ROUNDING**2:
        spread = sum(part**2 / df for part, df in zip([examples, *seeds], [rows - 1, *dfs], strict=True))
        errors.append(_Error(math.sqrt(total), total**2 / spread))

    # Satterthwaite's formula trusts a few seeds too much when they happen to agree, so the runs' means are also
    # tested alone. Each arm's df over its share of the variance is a little below Welch's, which errs with three runs.
    if sum(runs) > _ROUNDING**2:
        df_of_runs = min(df * sum(runs) / run for run, df in zip(runs, dfs, strict=True) if run)
        errors.append(_Error(math.sqrt(sum(runs)), df_of_runs))
    return errors
