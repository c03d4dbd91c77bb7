"""Whether training on a mix of document types generalises better than training on one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from summexp.analysis import factors
from summexp.analysis.arms import Arm
from summexp.analysis.significance import Sample
from summexp.metrics.predictions import doc_type_of

UNSEEN = "unseen types"


@dataclass(frozen=True)
class Contrast:
    """The mix and a rival on some of the rows, before the test."""

    rival: str
    rows: str
    mix_sample: Sample
    rival_sample: Sample


@dataclass(frozen=True)
class Transfer:
    mix: Arm
    singles: list[Arm]
    rival: str  # stands for the single types together
    contrasts: list[Contrast]  # beyond the ordinary pairs of arms


def plan_transfer(group: Sequence[Arm]) -> Transfer | None:
    """For arms that differ in their training types; None unless one is the mix."""
    mix = next((arm for arm in group if arm.settings[factors.DOC_TYPE] == factors.ALL_TYPES), None)
    if mix is None:
        return None
    singles = [arm for arm in group if arm is not mix]
    types = np.array([doc_type_of(line) for line in mix.lines])
    unseen = np.array([~np.isin(types, list(factors.trained_types(arm.settings))) for arm in singles])
    contrasts = [
        _contrast(mix, arm.label, [arm], mask[None], UNSEEN) for arm, mask in zip(singles, unseen, strict=True)
    ]
    rival = singles[0].label
    if len(singles) > 1:
        rival = "the average single type"
        contrasts.append(_contrast(mix, rival, singles, np.ones_like(unseen), "all"))
        contrasts.append(_contrast(mix, rival, singles, unseen, UNSEEN))
    return Transfer(mix, singles, rival, [contrast for contrast in contrasts if contrast])


def _contrast(mix: Arm, name: str, rivals: Sequence[Arm], counted: np.ndarray, rows: str) -> Contrast | None:
    """On each row, average the rivals that count there. `counted` is (rivals, rows).

    The average is taken seed by seed, so that whatever the rivals share through a seed stays in its variance.
    """
    seeds = set.intersection(*({run.seed for run in arm.runs} for arm in rivals))
    kept = counted.any(axis=0)
    if not seeds or not kept.any():
        return None
    scores = np.array([arm.sample.scores[[run.seed in seeds for run in arm.runs]] for arm in rivals])
    average = (scores * counted[:, None]).sum(axis=0)[:, kept] / counted.sum(axis=0)[kept]
    return Contrast(name, rows, Sample(mix.sample.scores[:, kept]), Sample(average))
