"""Numbers and lists as they read in a sentence or a table."""

import math
from collections.abc import Sequence

from summexp.analysis.significance import Estimate
from summexp.metrics.registry import Metric

MOST_NAMES = 4


def number(value: float, sign: str = "") -> str:
    """Three decimals, or more where those would show a value that is not zero as zero."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    decimals = 3 if not value or abs(value) >= 0.001 else 1 - math.floor(math.log10(abs(value)))
    return f"{value:{sign}.{decimals}f}"


def score_text(value: float | None, metric: Metric) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if metric.is_share and math.isfinite(value) else number(value)


def gap_text(value: float, metric: Metric, sign: str = "") -> str:
    """A gap between shares is given in percentage points."""
    return f"{100 * value:{sign}.1f} points" if metric.is_share and math.isfinite(value) else number(value, sign)


def mean_bounds(mean: Estimate, metric: Metric) -> tuple[float, float]:
    """The interval, kept within the metric's range."""
    return max(mean.low, metric.low), min(mean.high, metric.high)


def gap_bounds(gap: Estimate, metric: Metric) -> tuple[float, float]:
    widest = metric.high - metric.low
    return max(gap.low, -widest), min(gap.high, widest)


def mean_interval(mean: Estimate, metric: Metric) -> str:
    return " to ".join(score_text(end, metric) for end in mean_bounds(mean, metric))


def gap_interval(gap: Estimate, metric: Metric, sign: str = "") -> str:
    low, high = (gap_text(end, metric, sign) for end in gap_bounds(gap, metric))
    return f"{low.removesuffix(' points')} to {high}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > MOST_NAMES:
        names = [*names[: MOST_NAMES - 1], f"{len(names) - MOST_NAMES + 1} others"]
    return f" {joint} ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
