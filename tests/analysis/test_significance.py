import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import summexp
from summexp.errors import UserError


def test_one_seed_is_scipys_paired_t_test():
    first, second = np.random.default_rng(0).random((2, 1, 40))
    [pair] = summexp.compare({"a": first, "b": second})
    expected = stats.ttest_rel(first[0], second[0])
    assert (pair.first, pair.second, pair.over_seeds) == ("a", "b", False)
    assert pair.p_value == pytest.approx(expected.pvalue)
    assert (pair.low, pair.high) == pytest.approx(tuple(expected.confidence_interval()))
    error = stats.sem(first[0] - second[0])
    assert stats.nct.sf(stats.t.ppf(0.975, 39), 39, pair.detectable / error) == pytest.approx(0.8, abs=0.01)


def test_seeds_alone_against_a_fixed_arm_are_scipys_one_sample_test():
    means = np.array([0.31, 0.36, 0.33])
    [pair] = summexp.compare({"model": np.tile(means[:, None], 20), "fixed": np.full(20, 0.2)})
    assert pair.p_value == pytest.approx(stats.ttest_1samp(means, 0.2).pvalue)


def test_seeds_alone_are_a_randomized_block_design():
    means = np.array([[0.30, 0.36, 0.33], [0.27, 0.32, 0.30], [0.25, 0.33, 0.27]])  # arms by seeds
    pairs = summexp.compare({arm: np.tile(row[:, None], 20) for arm, row in enumerate(means)})
    residuals = means - means.mean(axis=0) - means.mean(axis=1, keepdims=True) + means.mean()
    pooled, own = 2 * (residuals**2).sum() / 4, np.var(means[1] - means[2], ddof=1)
    margins = [stats.t.ppf(1 - 0.025 / 3, 4) * math.sqrt(variance / 3) for variance in (pooled, own)]
    assert [pair.high - pair.gap for pair in pairs[::2]] == pytest.approx(margins)


def test_what_a_seed_does_to_all_arms_alike_changes_nothing():
    scores = np.random.default_rng(0).random((2, 3, 50))
    plain, shifted = (summexp.compare(dict(enumerate(scores + shift)))[0] for shift in (0, [[0], [5], [-2]]))
    assert (shifted.low, shifted.high) == pytest.approx((plain.low, plain.high))


@pytest.mark.parametrize(("rows", "found"), [(1, False), (5, False), (6, True)])
def test_a_constant_gap_needs_enough_rows(rows, found):
    [pair] = summexp.compare({"a": np.full((3, rows), 0.7), "b": np.full((3, rows), 0.1)})
    assert pair.significant == found == math.isfinite(pair.high)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.data(), st.integers(1, 12), st.lists(st.integers(0, 4), min_size=2, max_size=4))
def test_interval_p_value_and_verdict_agree(data, rows, seeds):
    scores = {}
    for arm, count in enumerate(seeds):
        low = data.draw(st.sampled_from([0, 0.1, 0.9]))
        scores[arm] = data.draw(arrays(float, (count, rows) if count else rows, elements=st.floats(low, low + 0.1)))
    turned = {(pair.second, pair.first): pair for pair in summexp.compare(dict(reversed(scores.items())))}
    for pair in summexp.compare(scores):
        assert pair.significant == (pair.p_value <= 0.05) == (pair.low > 0 or pair.high < 0)
        assert pair.low <= pair.low_as_trained <= pair.gap <= pair.high_as_trained <= pair.high
        assert turned[pair.first, pair.second].low == pytest.approx(-pair.high, abs=1e-6)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[0.1], [0.2]], "a dict of two or more"),
        ({"a": [0.1]}, "a dict of two or more"),
        ({"a": [0.1], "b": [[0.1, 0.2], [0.1]]}, "'b' are not a table"),
        ({"a": [0.1], "b": ["good"]}, "'b' are not a table"),
        ({"a": [0.1], "b": 0.1}, r"shape \(\)"),
        ({"a": [], "b": []}, r"shape \(0,\)"),
        ({"a": [0.1], "b": [None]}, "'b' has a score that is missing"),
        ({"a": np.ones((3, 5)), "b": np.ones((5, 3))}, "5 rows and 'b' for 3"),
    ],
)
def test_bad_scores_are_named(scores, message):
    with pytest.raises(UserError, match=message):
        summexp.compare(scores)


def test_comparing_imports_nothing_slow():
    code = "import sys, summexp; summexp.compare; import summexp.analysis.comparison; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"nltk", "scipy.stats", "mlflow", "tensorflow", "matplotlib"} & set(modules)
