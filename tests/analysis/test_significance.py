import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from summexp.analysis.significance import Sample, estimate_difference


def test_one_seed_is_scipys_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 1, 40))
    gap = estimate_difference(Sample(first), Sample(second), 0.05)
    expected = stats.ttest_rel(first[0], second[0])
    assert gap.p_value == pytest.approx(expected.pvalue)
    assert (gap.low, gap.high) == pytest.approx(tuple(expected.confidence_interval()))
    error = stats.sem(first[0] - second[0])
    assert stats.nct.sf(stats.t.ppf(0.975, 39), 39, gap.detectable / error) == pytest.approx(0.8, abs=0.01)


def test_seeds_alone_against_a_fixed_arm_are_scipys_one_sample_test():
    means = np.array([0.31, 0.36, 0.33])
    fixed = Sample(np.full((1, 10), 0.2), deterministic=True)
    gap = estimate_difference(Sample(np.tile(means[:, None], 10)), fixed, 0.05)
    assert gap.p_value == pytest.approx(stats.ttest_1samp(means, 0.2).pvalue)


@pytest.mark.parametrize(("rows", "found"), [(1, False), (5, False), (6, True)])
def test_a_constant_gap_needs_enough_rows(rows, found):
    gap = estimate_difference(Sample(np.full((3, rows), 0.7)), Sample(np.full((3, rows), 0.1)), 0.05)
    assert gap.significant == found
    assert math.isfinite(gap.margin) == found


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 12), st.integers(1, 200), st.sampled_from([None, 0.0, 1e-3]))
def test_interval_p_value_and_verdict_agree(data, rows, family, typical):
    first, second = (
        Sample(data.draw(arrays(float, (data.draw(st.integers(1, 4)), rows), elements=st.floats(low, low + 0.1))))
        for low in (data.draw(st.sampled_from([0, 0.1, 0.9])), 0)
    )
    gap = estimate_difference(first, second, 0.05, family, typical)
    assert gap.significant == (gap.p_value <= 0.05) == (gap.low > 0 or gap.high < 0)
    assert gap.detectable >= gap.margin
    assert estimate_difference(second, first, 0.05, family, typical).low == pytest.approx(-gap.high)
