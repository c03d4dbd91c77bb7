"""How many seeds or rows it would take to find a gap that a comparison could not."""

import math
from dataclasses import dataclass, replace

from summexp.analysis.seeds import SeedVariance
from summexp.analysis.significance import Estimate

_SEEDS = (3, 4, 5, 6, 8, 10, 15, 20)
_ROW_FACTORS = (1.5, 2, 3, 4, 6, 8, 12, 16, 25, 50)


@dataclass(frozen=True)
class Need:
    """What would find a true gap of size `gap` about four times in five. None is what no practical number would."""

    gap: float
    seeds: int | None
    rows: int | None
    together: bool = False  # whether it takes both; otherwise either is enough


def what_it_takes(gap: Estimate, seeds: int) -> Need | None:
    """For the gap that was seen, or for half the detectable one if that is larger. None if nothing can be said."""
    if not 0 < gap.detectable < math.inf:
        return None
    target = max(abs(gap.value), gap.detectable / 2)
    more_seeds = [count for count in _SEEDS if count > seeds] if gap.over_seeds else []
    more_rows = [_rounded_up(gap.rows * factor) for factor in _ROW_FACTORS]

    def enough(count: int, rows: int) -> bool:
        return projected(gap, seeds, count, rows).detectable <= target

    by_seeds = next((count for count in more_seeds if enough(count, gap.rows)), None)
    by_rows = next((rows for rows in more_rows if enough(seeds, rows)), None)
    if by_seeds or by_rows:
        return Need(target, by_seeds, by_rows)
    plans = sorted(((count, rows) for count in more_seeds for rows in more_rows), key=math.prod)
    return next((Need(target, *plan, together=True) for plan in plans if enough(*plan)), None)


def projected(gap: Estimate, seeds: int, new_seeds: int, new_rows: int) -> Estimate:
    """The estimate that other numbers of seeds and rows would give, if each source of variation kept its size."""
    times_seeds, times_rows = new_seeds / seeds, new_rows / gap.rows
    noise = min(sum(part.noise for part in gap.over_seeds), gap.over_rows)
    over_seeds = tuple(
        SeedVariance(
            total=(max(part.total - part.noise, 0.0) + part.noise / times_rows) / times_seeds,
            noise=part.noise / times_rows / times_seeds,
            df=part.df * (new_seeds - 1) / (seeds - 1),
        )
        for part in gap.over_seeds
    )
    over_rows = (gap.over_rows - noise + noise / times_seeds) / times_rows
    return replace(gap, rows=new_rows, over_rows=over_rows, over_seeds=over_seeds)


def _rounded_up(count: float) -> int:
    step = 10 ** max(len(str(int(count))) - 2, 0)
    return math.ceil(count / step) * step
