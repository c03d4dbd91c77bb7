import re

import pytest

from summexp.experiment import duration
from tests.commands import GPT2, T5


@pytest.fixture
def estimate(summexp, monkeypatch):
    """The hours that a sweep announces on a machine that is absurdly slow."""
    monkeypatch.setattr(duration, "_TOO_FEW_OPERATIONS", 0)
    monkeypatch.setattr(duration, "_product_rate", lambda: 100.0)

    def stop(configs):
        duration.announce_duration(configs)
        raise duration.UserError("Enough.")

    monkeypatch.setattr("summexp.experiment.sweep.announce_duration", stop)

    def announced(*settings):
        outcome = summexp("-m", *settings, ok=False)
        return float(re.search(r"roughly ([\d.]+) hours", outcome.err + outcome.out)[1])

    return announced


def test_the_estimate_grows_with_the_work_that_jobs_do_not_share(estimate):
    assert estimate(*GPT2, "seed=0,1") == pytest.approx(2 * estimate(*GPT2), rel=0.01)
    assert estimate(*T5, "loss=equal,double") == estimate(*T5)
