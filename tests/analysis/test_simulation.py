"""Error rates on simulated scores, in few enough trials to be quick. worlds.py makes the larger run."""

from dataclasses import replace

import pytest

from summexp.analysis.planning import what_it_takes
from tests.analysis.worlds import PLANTED, STEADY, USUAL, WILD, World

TRIALS = 500


@pytest.mark.parametrize(("name", "most"), [*((name, 0.06) for name in STEADY), *((name, 0.085) for name in WILD)])
def test_equal_arms_are_rarely_called_different(name, most):
    assert (STEADY | WILD)[name].false_alarms(TRIALS) <= most


@pytest.mark.parametrize(("planted", "least"), [(0.02, 0.55), (0.03, 0.85)])
def test_a_planted_gap_is_found(planted, least):
    assert USUAL.power(planted, TRIALS) >= least


def test_a_wild_arm_does_not_hide_a_gap_between_two_others():
    assert PLANTED["a third arm with deviation 0.05"].power(0.05, 100) >= 0.7


def test_the_detectable_gap_is_found_about_four_times_in_five():
    assert 0.72 <= USUAL.power(USUAL.stated_gap(), TRIALS) <= 0.9


def test_the_advised_seeds_or_rows_find_the_gap():
    typical = sorted((gaps[0] for gaps in USUAL.trials(21)), key=lambda gap: gap.detectable)[10]
    need = what_it_takes(replace(typical, value=0.016), seeds=3)
    assert replace(USUAL, seeds=(need.seeds,) * 3).power(need.gap, 100) >= 0.7


@pytest.mark.parametrize("deviation", [0.003, 0.03])
def test_an_arms_interval_covers_its_true_mean(deviation):
    assert 0.93 <= World(seeds=(3,), arm_by_seed=deviation).coverage(2 * TRIALS) <= 0.99
