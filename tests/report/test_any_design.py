"""Whatever mix of runs is compared, every one is reported."""

import random
from dataclasses import replace

import pytest

from summexp.analysis.comparison import compare_runs
from summexp.analysis.settings import CompareSettings
from summexp.report.description import markdown_description
from summexp.report.terminal import comparison_text
from tests.analysis.fakes import LEAD, TEACHER, column, run, trained, with_nll

AXES = ("model.name", "task", "loss.doc_weight", "data.doc_type", "data.max_train_rows", "train.lr")


def any_runs(rng):
    """A ragged joint report: arms from several sweeps, with lost seeds, tied scores and missing likelihoods."""
    choices = {
        "model": ("gpt2", "t5"),
        "weight": (0.0, 0.3, 1.0),
        "doc_type": ("all", "news", "chat"),
        "data__max_train_rows": (None, 10, 200),
        "train__lr": (1e-4, 1e-3),
    }
    choices = {key: rng.sample(values, rng.choice((1, 1, 2, len(values)))) for key, values in choices.items()}
    arms = [trained(**{key: rng.choice(values) for key, values in choices.items()}) for _ in range(rng.randint(1, 9))]
    untuned = {"model.name": "gpt2", "model.checkpoint": "hub/gpt2", "task": "evaluate"}
    arms += rng.sample([LEAD, TEACHER, column("a"), column("b"), untuned], rng.randint(0, 5))
    rows, seeds, step = rng.choice((1, 2, 12)), rng.choice((1, 2, 3)), rng.choice((0, 0.01, 0.1))
    results = []
    for settings in {frozenset(arm.items()): arm for arm in arms}.values():
        level, axes = rng.random() / 2, tuple(rng.sample(AXES, rng.choice((0, 2))))
        for seed in rng.sample(range(3), rng.choice((seeds, seeds, 1)) if "train.lr" in settings else 1):
            results.append(run(settings, [level + step * rng.randint(0, 3) for _ in range(rows)], seed, axes=axes))
    results = with_nll(results)
    if rows > 1:
        results[0].lines[0]["summary_nll"] = None
    return [replace(each, validation_scores={"rougeL": 0.2}, chosen=not place) for place, each in enumerate(results)]


@pytest.mark.parametrize("seed", range(20))
def test_every_run_is_in_one_arm_and_every_topic_has_one_verdict(seed):
    rng = random.Random(seed)
    results = any_runs(rng)
    [comparison] = compare_runs(results, CompareSettings(rng.choice(("rougeL", "summary_nll", "repetition"))))
    assert sorted(each.run_id for arm in comparison.arms for each in arm.runs) == sorted(r.run_id for r in results)
    assert len({arm.label for arm in comparison.arms}) == len(comparison.arms)
    assert len({verdict.topic for verdict in comparison.verdicts}) == len(comparison.verdicts) > 0
    assert "nan" not in (comparison_text([comparison]) + markdown_description([comparison])).split()
