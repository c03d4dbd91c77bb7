"""Intervals and tests for scores that vary over both examples and seeds. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special  # scipy.stats has the same functions, and takes a second longer to import

POWER = 0.8
_ROUNDING = 1e-12  # anything smaller is floating-point noise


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


@dataclass(frozen=True)
class _Error:
    """A standard error and its degrees of freedom."""

    size: float
    df: float

    def critical(self, alpha: float) -> float:
        return -float(special.stdtrit(self.df, alpha / 2))

    def p_value(self, value: float) -> float:
        return 2 * float(special.stdtr(self.df, -abs(value) / self.size))

    def detectable(self, alpha: float) -> float:
        """The true gap that the t test finds with probability POWER.

        The test succeeds when gap / size > critical * spread - noise, so this is a quantile of the right side.
        SciPy's own inverse of the noncentral t does not return for the huge critical values of two seeds.
        """
        levels = (np.arange(100) + 0.5) / 100
        spread = np.sqrt(special.chdtri(self.df, levels) / self.df)
        hurdles = np.subtract.outer(self.critical(alpha) * spread, special.ndtri(levels))
        return self.size * float(np.quantile(hurdles, POWER))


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
        """The smallest true gap that would be called real with probability POWER."""
        return max((error.detectable(self.alpha / self.family) for error in self.errors), default=self.margin)

    @property
    def _sign_test(self) -> float:
        """With no variance there is no t test; what remains is the chance that every row leans the same way."""
        return 2.0 ** (1 - self.rows)


def estimate_mean(sample: Sample, alpha: float) -> Estimate:
    return _estimate(sample.scores.mean(axis=0), [sample], alpha, family=1)


def estimate_difference(first: Sample, second: Sample, alpha: float, family: int = 1) -> Estimate:
    """First minus second, paired by row, with Bonferroni's correction for `family` differences."""
    return _estimate(first.scores.mean(axis=0) - second.scores.mean(axis=0), [first, second], alpha, family)


def _estimate(by_row: np.ndarray, samples: Sequence[Sample], alpha: float, family: int) -> Estimate:
    value = float(by_row.mean())
    errors = _errors(by_row, samples) if len(by_row) > 1 else []
    return Estimate(
        value=value if abs(value) > _ROUNDING else 0.0,
        rows=len(by_row),
        alpha=alpha,
        family=family,
        errors=tuple(errors),
    )


def _errors(by_row: np.ndarray, samples: Sequence[Sample]) -> list[_Error]:
    rows = len(by_row)
    unmeasured = sum(sample.seeds_unmeasured for sample in samples)
    runs, residuals, dfs = [], [], []
    for sample in samples:
        if sample.seeds > 1:
            # A rival that ran once is taken to vary between seeds as much as this arm does.
            weight = 1 / sample.seeds + unmeasured
            run_means = sample.scores.mean(axis=1)
            residual = (sample.scores - run_means[:, None]).var(axis=0, ddof=1).sum() / (rows - 1)
            runs.append(weight * float(run_means.var(ddof=1)))
            residuals.append(weight * float(residual) / rows)
            dfs.append(sample.seeds - 1)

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
