"""The rule behind `run=best`."""

import math
from collections.abc import Hashable, Sequence
from statistics import fmean


def best_place(runs: Sequence[tuple[Hashable, int, float]], higher_is_better: bool) -> int:
    """The position of the best of one or more runs, each given as (arm, seed, validation mean).

    The arm is chosen first, by its mean over seeds, so that one lucky seed cannot carry a worse recipe. Then comes
    that arm's best seed. A repeated seed counts once, a mean that is not finite is the worst, and ties go to the first.
    """
    sign = 1 if higher_is_better else -1
    merits = [sign * mean if math.isfinite(mean) else -math.inf for _, _, mean in runs]
    arms: dict[Hashable, dict[int, int]] = {}
    for place, (arm, seed, _) in enumerate(runs):
        arms.setdefault(arm, {}).setdefault(seed, place)
    best = max(arms.values(), key=lambda places: fmean(merits[place] for place in places.values()))
    return max(best.values(), key=merits.__getitem__)
