"""Error rates on simulated scores. `pytest -s` prints the figures in docs/statistics.md."""

from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median

import numpy as np
import pytest

from summexp.analysis.significance import Sample, estimate_difference, estimate_mean, typical_run_variance

TRIALS = 1000
ALPHA = 0.05


@dataclass(frozen=True)
class World:
    """Standard deviations of each part of a score."""

    seeds: tuple[int, ...] = (3, 3, 3, 3)  # for each arm; 0 is a deterministic arm
    seed: float | tuple[float, ...] = 0.005
    shared: float = 0.0  # correlation between arms of all that a seed causes
    arm_by_row: float = 0.04
    seed_by_row: float = 0.05
    rows: int = 200
    skewed: bool = False

    def draw(self, rng, gap=0.0):
        def by_seed(columns):
            own, common = (rng.normal(size=(count, max(self.seeds), columns)) for count in (len(self.seeds), 1))
            return np.sqrt(1 - self.shared) * own + np.sqrt(self.shared) * common

        fixed = 0.3 + rng.normal(0, 0.1, self.rows) + rng.normal(0, self.arm_by_row, (len(self.seeds), 1, self.rows))
        fixed[0] += gap
        noisy = fixed + np.reshape(self.seed, (-1, 1, 1)) * by_seed(1) + self.seed_by_row * by_seed(self.rows)
        if self.skewed:
            noisy = np.clip(noisy, 0.3, 1) - 0.3  # half of the scores are 0
        return [
            Sample(noisy[arm, :count]) if count else Sample(fixed[arm], deterministic=True)
            for arm, count in enumerate(self.seeds)
        ]

    def gaps(self, rng, gap=0.0):
        samples = self.draw(rng, gap)
        pairs = list(combinations(samples, 2))
        typical = typical_run_variance(samples)
        return [estimate_difference(first, second, ALPHA, len(pairs), typical) for first, second in pairs]


WORLDS = {
    "4 arms": World(),
    "2 arms": World(seeds=(3, 3)),
    "4 arms and a baseline": World(seeds=(3, 3, 3, 3, 0)),
    "no seed effect": World(seed=0),
    "large seed effect": World(seed=0.03),
    "2 arms, large seed effect": World(seeds=(3, 3), seed=0.03),
    "seeds correlated 0.7 across arms": World(seed=0.02, shared=0.7),
    "one unsteady arm": World(seed=(0.05, 0.005, 0.005, 0.005)),
    "two unsteady arms": World(seed=(0.05, 0.05, 0.005, 0.005)),
    "2 arms, one unsteady": World(seeds=(3, 3), seed=(0.05, 0.005)),
    "1, 2, 3 and 5 seeds": World(seeds=(1, 2, 3, 5), seed=0.02),
    "20 rows, half scoring 0": World(rows=20, skewed=True),
    "1 seed, no seed effect": World(seeds=(1, 1, 1, 1), seed=0),
}


@pytest.mark.parametrize("name", WORLDS)
def test_equal_arms_are_rarely_called_different(name):
    rng = np.random.default_rng(0)
    rate = fmean(any(gap.significant for gap in WORLDS[name].gaps(rng)) for _ in range(TRIALS))
    print(f"{name}: {rate:.1%}")
    assert rate <= 0.06


@pytest.mark.parametrize(("planted", "least"), [(0.03, 0.5), (0.05, 0.95)])
def test_a_planted_gap_is_found(planted, least):
    rng = np.random.default_rng(0)
    rate = fmean(World().gaps(rng, planted)[0].low > 0 for _ in range(TRIALS))
    print(f"gap {planted}: {rate:.1%}")
    assert rate >= least


@pytest.mark.parametrize("name", ["4 arms", "2 arms", "large seed effect"])
def test_the_detectable_gap_is_found_about_four_times_in_five(name):
    rng = np.random.default_rng(0)
    stated = median(WORLDS[name].gaps(rng)[0].detectable for _ in range(100))
    rate = fmean(WORLDS[name].gaps(rng, stated)[0].significant for _ in range(TRIALS))
    print(f"{name}: {stated:.3f} is found in {rate:.1%}")
    assert 0.75 <= rate <= 0.9


@pytest.mark.parametrize("seed", [0.005, 0.03])
def test_an_arms_interval_covers_its_true_mean(seed):
    rng = np.random.default_rng(0)
    means = (estimate_mean(World(seeds=(3,), seed=seed).draw(rng)[0], ALPHA) for _ in range(5 * TRIALS))
    rate = fmean(mean.low <= 0.3 <= mean.high for mean in means)
    print(f"seed deviation {seed}: {rate:.1%} covered")
    assert 0.94 <= rate <= 0.99
