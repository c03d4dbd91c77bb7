import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from summexp.analysis.comparison import compare
from summexp.analysis.factors import join_types
from summexp.analysis.settings import CompareSettings
from summexp.errors import UserError
from tests.analysis.fakes import LEAD, run, study, sweep, trained

UNTUNED = {"model.name": "gpt2", "model.checkpoint": "hub/gpt2", "task": "evaluate"}


def compared(results, **settings):
    [comparison] = compare(results, CompareSettings(**settings))
    return comparison


def said(results):
    return {verdict.topic: verdict.text for verdict in compared(results).verdicts}


def test_the_losses_get_their_own_verdict_when_t5_leads():
    comparison = compared(study())
    assert {arm.label for arm in comparison.arms} == {"t5", "gpt2/equal", "gpt2/double", "gpt2/summary_only", "lead"}
    assert [pair.gap.family for pair in comparison.pairs] == [10] * 10
    verdicts = said(study())
    assert verdicts["Overall"].startswith("t5 is best")
    assert "no detectable difference" in verdicts["Loss (gpt2)"]
    assert "would have been detected" in verdicts["Loss (gpt2)"]
    assert verdicts["Model (double)"].startswith("t5 beats gpt2/double by 0.")
    assert verdicts["Against the baseline"].endswith("beat lead.")
    assert len(verdicts) == 6
    assert not any("unmeasured" in text or "also differ" in text for text in verdicts.values())


def test_one_seed_is_unmeasured_unless_the_arm_is_deterministic():
    assert all("variation between seeds is unmeasured" in text for text in said(study(seeds=1)).values())
    assert "unmeasured" not in said(sweep([(UNTUNED, 0.1), (LEAD, 0.2)]))["Overall"]
    uneven = sweep([(trained(), 0.3)]) + sweep([(trained("t5"), 0.4)], seeds=1)
    assert "one seed for t5" in said(uneven)["Model"]


def test_repeats_count_once_and_order_does_not_matter():
    runs = study()
    again = [replace(each, run_id="again", lines=each.lines[::-1]) for each in runs[::-1]]
    repeated = compared([*again, *runs, *runs, replace(runs[-1], seed=7)])
    assert [arm.sample.seeds for arm in repeated.arms] == [3, 3, 3, 3, 1]
    assert repeated.verdicts == compared(runs).verdicts


def test_rows_are_paired_by_content():
    scores = np.random.default_rng(0).random(50) / 2
    better = run(trained("t5"), scores + np.linspace(0.005, 0.015, 50))
    [pair] = compared([replace(better, lines=better.lines[::-1]), run(trained(), scores)]).pairs
    assert pair.gap.significant
    assert pair.gap.margin < 0.001


def test_different_rows_are_never_ranked_together():
    first, second, third = (run(trained(weight=weight), [0.1, 0.2]) for weight in (0, 0.5, 1))
    results = [first, replace(second, rows_digest="other"), replace(third, split="validation")]
    assert [len(comparison.arms) for comparison in compare(results, CompareSettings())] == [1, 1, 1]


def test_each_factor_is_judged_with_the_others_fixed():
    arms = [(trained(weight=weight, train__lr=lr), lr * 100) for weight in (1, 0.25) for lr in (0.001, 0.003)]
    verdicts = said(sweep(arms))
    assert set(verdicts) == {
        "Overall",
        "Loss (lr=0.001)",
        "Loss (lr=0.003)",
        "train.lr (equal)",
        "train.lr (doc_weight=0.25)",
    }
    assert verdicts["train.lr (equal)"].startswith("gpt2/equal/lr=0.003 beats gpt2/equal/lr=0.001")
    assert "no detectable difference" in verdicts["Loss (lr=0.001)"]
    assert "scores highest, but with no detectable difference" in verdicts["Overall"]


def test_settings_that_changed_together_are_named():
    verdicts = said(sweep([(trained(), 0.2), (trained(train__lr=0.001, train__epochs=2), 0.3)]))
    assert "also differ in train.lr" in verdicts["train.epochs"]


@pytest.mark.parametrize(
    ("arms", "labels"),
    [
        ([trained(), UNTUNED], ["gpt2", "gpt2/untuned"]),
        ([UNTUNED, LEAD], ["gpt2/untuned", "lead"]),
        ([trained(), trained(code="cd" * 8)], ["gpt2/code=abababab", "gpt2/code=cdcdcdcd"]),
        ([trained(), trained(train__new=2)], ["gpt2/new=unset", "gpt2/new=2"]),
        ([trained(), trained(doc_type="mix")], ["gpt2/mix", "gpt2/mix (2)"]),
        (
            [trained(train__precision=name, eval__precision=name) for name in ("float32", "bfloat16")],
            ["gpt2/precision=float32", "gpt2/precision=bfloat16"],
        ),
    ],
)
def test_labels(arms, labels):
    comparison = compared(sweep(list(zip(arms, (0.4, 0.2), strict=True))))
    assert [arm.label for arm in comparison.arms] == labels
    assert comparison.verdicts[0].detected


def test_transfer_is_also_judged_on_unseen_types_alone():
    def specialist(place):
        return np.where(np.arange(120) % 3 == place, 0.5, 0.2)

    singles = [(trained("t5", doc_type=name), specialist(place)) for place, name in enumerate(("news", "chat"))]
    comparison = compared(sweep([(trained("t5"), 0.3), *singles]))
    gaps = {(pair.second, pair.rows): pair.gap for pair in comparison.pairs if pair.first == "t5/mix"}
    assert gaps["t5/news", "unseen types"].rows == 80
    assert gaps["the average single type", "unseen types"].value == pytest.approx(0.1, abs=0.005)
    assert gaps["the average single type", "all"].value == pytest.approx(0, abs=0.005)
    assert {pair.gap.family for pair in comparison.pairs} == {len(comparison.pairs)}
    verdicts = {verdict.topic: verdict for verdict in comparison.verdicts}
    assert not verdicts["Mix against single types"].detected
    assert "t5/mix beats the average single type by 0." in verdicts["Transfer to other types"].text


def test_a_type_with_a_comma_is_not_unseen_by_the_arm_that_trained_on_it():
    single = trained(doc_type=join_types(["Letter, formal"]))
    comparison = compared(sweep([(trained(), 0.3), (single, 0.3)], types=("Letter, formal", "Letter", "chat")))
    [unseen] = [pair for pair in comparison.pairs if pair.rows == "unseen types"]
    assert (unseen.second, unseen.gap.rows) == ("gpt2/Letter, formal", 80)
    assert join_types(["chat", "news"]) == "chat,news"  # as stored runs have it


def test_a_list_of_files_is_named_by_all_of_them():
    arms = [(trained(data__path=f"data/{name}.csv,data/common.csv"), 0.3) for name in "ab"]
    labels = {arm.label for arm in compared(sweep(arms)).arms}
    assert labels == {"gpt2/path=a.csv+common.csv", "gpt2/path=b.csv+common.csv"}


def test_transfer_without_unseen_rows_says_so():
    results = sweep([(trained(), 0.3), (trained(doc_type="news"), 0.3)], types=("news",))
    assert said(results)["Transfer to other types"].startswith("Not measured")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [([0.9], [0.1], "too few rows"), ([0.0] * 30, [0.0] * 30, "the same on every row")],
)
def test_degenerate_scores_name_no_winner(first, second, expected):
    text = said([run(trained(), first), run(trained("t5"), second)])["Model"]
    assert "no detectable difference" in text
    assert expected in text


def test_the_metric_and_confidence_are_settings():
    results = study()
    for line in results[-1].lines:
        line["rouge2"] += 0.5
    assert compared(results, metric="rouge2").arms[0].label == "lead"
    assert compared(results, confidence=0.99).pairs[0].gap.margin > compared(results).pairs[0].gap.margin


@pytest.mark.parametrize("settings", [{"metric": "bleu"}, {"confidence": 95}, {"confidence": float("nan")}])
def test_bad_settings_are_named(settings):
    with pytest.raises(UserError, match=f"compare.{next(iter(settings))}"):
        CompareSettings(**settings).check()


@pytest.mark.parametrize("kept", [0, 1])
def test_a_damaged_run_is_named(kept):
    whole, other = run(trained(), [0.1, 0.2]), run(trained("t5"), [0.1, 0.2])
    with pytest.raises(UserError, match="hub/t5"):
        compared([whole, replace(other, lines=other.lines[:kept])])


def test_comparing_imports_nothing_slow():
    code = "import sys, summexp.report.comparison; assert not {'nltk', 'scipy.stats'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
