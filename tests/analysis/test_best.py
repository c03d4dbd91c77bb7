import pytest

from summexp.analysis.best import best_place

LUCKY_AND_STEADY = [("lucky", 0, 0.5), ("lucky", 1, 0.1), ("steady", 0, 0.35), ("steady", 1, 0.4)]


@pytest.mark.parametrize(
    ("runs", "higher", "place"),
    [
        (LUCKY_AND_STEADY, True, 3),
        (LUCKY_AND_STEADY, False, 1),
        ([*LUCKY_AND_STEADY, *[("lucky", 0, 0.5)] * 9], True, 3),
        ([("a", 0, float("nan")), ("b", 0, 2.0)], False, 1),
        ([("a", 0, float("nan")), ("a", 1, 0.2)], True, 1),
        ([("a", 0, 0.2), ("b", 0, 0.2)], True, 0),
    ],
)
def test_the_best_arm_is_chosen_before_its_best_seed(runs, higher, place):
    assert best_place(runs, higher) == place
