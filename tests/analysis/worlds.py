"""Simulated scores with known truth. `python tests/analysis/worlds.py` prints the tables of docs/statistics.md."""

from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean, median

import numpy as np

from summexp.analysis.seeds import Sample
from summexp.analysis.significance import estimate_gaps, estimate_mean

ALPHA = 0.05


@dataclass(frozen=True)
class World:
    """Standard deviations of each part of a score. The defaults are about those of ROUGE-L in a real sweep."""

    seeds: tuple[int, ...] = (3, 3, 3)  # for each arm; 0 is a deterministic arm
    seed: float = 0.007  # in all arms alike
    arm_by_seed: float | tuple[float, ...] = 0.003
    arm_by_row: float = 0.03
    noise: float = 0.07
    shared_noise: float = 0.0  # of a seed on a row, in all arms alike
    rows: int = 200
    skewed: bool = False

    def draw(self, rng, gap=0.0):
        arms, seeds = len(self.seeds), max(self.seeds)
        fixed = 0.3 + rng.normal(0, 0.1, self.rows) + rng.normal(0, self.arm_by_row, (arms, 1, self.rows))
        fixed[0] += gap
        noisy = (
            fixed
            + rng.normal(0, self.seed, (seeds, 1))
            + np.reshape(self.arm_by_seed, (-1, 1, 1)) * rng.normal(size=(arms, seeds, 1))
            + rng.normal(0, self.noise, (arms, seeds, self.rows))
            + (rng.normal(0, self.shared_noise, (seeds, self.rows)) if self.shared_noise else 0)
        )
        if self.skewed:
            noisy = np.clip(noisy, 0.3, 1) - 0.3  # half of the scores are 0
        return [
            Sample(noisy[arm, :count] if count else fixed[arm], tuple(range(count)))
            for arm, count in enumerate(self.seeds)
        ]

    def trials(self, count, gap=0.0):
        """The gaps of all pairs in each trial. The first arm is better than the others by `gap`."""
        rng = np.random.default_rng(0)
        pairs = list(combinations(range(len(self.seeds)), 2))
        return [estimate_gaps(self.draw(rng, gap), pairs, ALPHA) for _ in range(count)]

    def false_alarms(self, trials):
        return fmean(any(gap.significant for gap in gaps) for gaps in self.trials(trials))

    def power(self, gap, trials):
        return fmean(gaps[0].low > 0 for gaps in self.trials(trials, gap))

    def stated_gap(self):
        return median(gaps[0].detectable for gaps in self.trials(100))

    def coverage(self, trials):
        rng = np.random.default_rng(0)
        means = (estimate_mean(self.draw(rng)[0], ALPHA) for _ in range(trials))
        return fmean(mean.low <= 0.3 <= mean.high for mean in means)


USUAL = World()
UNPAIRED = World(seeds=(3, 3, 3, 3), seed=0, arm_by_seed=0.005, arm_by_row=0.04, noise=0.05)
TWO = replace(UNPAIRED, seeds=(3, 3))
STEADY = {
    "usual": USUAL,
    "usual, half of the scores 0": replace(USUAL, skewed=True),
    "usual, 2 arms and 2 seeds": replace(USUAL, seeds=(2, 2), arm_by_seed=0.01),
    "unpaired": UNPAIRED,
    "unpaired, 2 arms": TWO,
    "unpaired, with a deterministic arm": replace(UNPAIRED, seeds=(3, 3, 3, 3, 0)),
    "unpaired, no seed effect": replace(UNPAIRED, arm_by_seed=0),
    "unpaired, seed deviation 0.03": replace(UNPAIRED, arm_by_seed=0.03),
    "unpaired, 2 arms, seed deviation 0.03": replace(TWO, arm_by_seed=0.03),
    "unpaired, 1, 2, 3 and 5 seeds, deviation 0.02": replace(UNPAIRED, seeds=(1, 2, 3, 5), arm_by_seed=0.02),
    "unpaired, 1 seed, no seed effect": replace(UNPAIRED, seeds=(1, 1, 1, 1), arm_by_seed=0),
    "unpaired, 20 rows, half of the scores 0": replace(UNPAIRED, rows=20, skewed=True),
    "unpaired, two arms with deviation 0.05": replace(UNPAIRED, arm_by_seed=(0.05, 0.05, 0.005, 0.005)),
    "unpaired, 2 arms, one with deviation 0.05": replace(TWO, arm_by_seed=(0.05, 0.005)),
    "correlated 0.7, deviation 0.02": replace(UNPAIRED, seed=0.017, arm_by_seed=0.011, noise=0.027, shared_noise=0.042),
}
WILD = {
    "usual, one arm with deviation 0.015": replace(USUAL, arm_by_seed=(0.015, 0.003, 0.003)),
    "usual, one arm with deviation 0.03": replace(USUAL, arm_by_seed=(0.03, 0.003, 0.003)),
    "unpaired, one arm with deviation 0.05": replace(UNPAIRED, arm_by_seed=(0.05, 0.005, 0.005, 0.005)),
}
PLANTED = {
    "usual": USUAL,
    "1 seed": replace(USUAL, seeds=(1, 1, 1)),
    "2 seeds": replace(USUAL, seeds=(2, 2, 2)),
    "5 seeds": replace(USUAL, seeds=(5, 5, 5)),
    "a third arm with deviation 0.05": replace(USUAL, arm_by_seed=(0.003, 0.003, 0.05)),
    "unpaired": UNPAIRED,
}

if __name__ == "__main__":
    TRIALS = 4000
    for name, world in (STEADY | WILD).items():
        print(f"False alarms, {name}: {world.false_alarms(TRIALS):.1%}", flush=True)
    for name, world in PLANTED.items():
        found = (f"{gap:.3f} in {world.power(gap, TRIALS):.0%}" for gap in (0.02, 0.03, world.stated_gap()))
        print(f"Found, {name}: {', '.join(found)}", flush=True)
    for deviation in (0.003, 0.03):
        print(f"Covered, deviation {deviation}: {World(seeds=(3,), arm_by_seed=deviation).coverage(TRIALS):.1%}")
