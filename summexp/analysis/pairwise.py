"""The comparison's tests on any scores: `summexp.compare`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from summexp.analysis.seeds import Sample
from summexp.analysis.significance import estimate_gaps
from summexp.errors import UserError

_LARGEST = 1e50  # fourth powers of the scores must stay finite


@dataclass(frozen=True)
class Difference:
    """The mean score of `first` minus that of `second`, corrected for the number of pairs."""

    first: Hashable
    second: Hashable
    gap: float
    low: float  # the interval covers other rows and, if `over_seeds`, other seeds
    high: float
    significant: bool  # whether the interval excludes 0
    p_value: float
    detectable: float  # a true gap of this size would be found about 80% of the time
    over_seeds: bool  # whether variation between seeds was measured, for one of the arms at least
    low_as_trained: float  # the interval for these very runs, over other rows alone
    high_as_trained: float


def compare(scores: Mapping[Hashable, ArrayLike], confidence: float = 0.95) -> list[Difference]:
    """Test every pair of arms, in the order in which they are given.

    Each arm has an array of shape (seeds, rows), where seed i and row j mean the same in every arm. Arms may have
    different numbers of seeds. A deterministic system has a flat array with one score for each row.
    """
    if not isinstance(scores, Mapping) or len(scores) < 2:
        raise UserError("compare needs a dict of two or more arms, each with its scores of shape (seeds, rows).")
    if not isinstance(confidence, int | float) or not 0.5 <= confidence < 1:
        raise UserError(f"A confidence of {confidence!r} is out of range. Give at least 0.5 and below 1, such as 0.95.")
    names = list(scores)
    samples = [_sample(name, values) for name, values in scores.items()]
    for name, sample in zip(names, samples, strict=True):
        if (rows := sample.scores.shape[1]) != (expected := samples[0].scores.shape[1]):
            raise UserError(
                f"{names[0]!r} has scores for {expected} rows and {name!r} for {rows}. "
                "Score every arm on the same rows, and give the seeds as the first axis."
            )
    pairs = list(combinations(range(len(names)), 2))
    return [
        Difference(
            first=names[first],
            second=names[second],
            gap=gap.value,
            low=gap.low,
            high=gap.high,
            significant=gap.significant,
            p_value=gap.p_value,
            detectable=gap.detectable,
            over_seeds=bool(gap.over_seeds),
            low_as_trained=gap.as_trained.low,
            high_as_trained=gap.as_trained.high,
        )
        for (first, second), gap in zip(pairs, estimate_gaps(samples, pairs, 1 - confidence), strict=True)
    ]


def _sample(name: Hashable, values: ArrayLike) -> Sample:
    try:
        scores = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise UserError(f"The scores of {name!r} are not a table of numbers. Give one for each seed and row.") from None
    if scores.ndim not in (1, 2) or not scores.size:
        raise UserError(f"The scores of {name!r} have shape {scores.shape}. Give (seeds, rows), or (rows,).")
    if not (np.abs(scores) < _LARGEST).all():
        raise UserError(f"{name!r} has a score that is missing, infinite or huge. Leave that row out of every arm.")
    return Sample(np.atleast_2d(scores), tuple(range(len(scores))) if scores.ndim == 2 else ())
