from dataclasses import replace

import numpy as np
import pytest

from summexp.analysis.comparison import compare_runs
from summexp.analysis.factors import join_types
from summexp.analysis.settings import CompareSettings
from summexp.analysis.verdicts import Finding
from summexp.errors import UserError
from tests.analysis.fakes import LEAD, TEACHER, column, run, study, sweep, trained, with_nll

UNTUNED = {"model.name": "gpt2", "model.checkpoint": "hub/gpt2", "task": "evaluate"}


def compared(results, **settings):
    [comparison] = compare_runs(results, CompareSettings(**settings))
    return comparison


def said(results, **settings):
    return {verdict.topic: verdict.text for verdict in compared(results, **settings).verdicts}


def test_each_question_is_corrected_on_its_own():
    comparison = compared(study())
    assert {arm.label for arm in comparison.arms} == {"t5", "gpt2/equal", "gpt2/double", "gpt2/summary_only", "lead"}
    families = {pair.topic: pair.gap.family for pair in comparison.pairs}
    assert families == {"Model": 1, "Loss": 3, "Overall": 6, "Against the baseline": 4}
    verdicts = said(study())
    assert verdicts["Model"].startswith("Averaged over loss, t5 beats gpt2 by 0.")
    assert verdicts["Model"].endswith("holds over seeds. These arms also differ in train.lr, which may play a part.")
    assert "no detectable difference" in verdicts["Loss"]
    assert " beat lead by between 0." in verdicts["Against the baseline"]
    assert verdicts["Loss"] == said([each for each in study() if each.family == "gpt2"])["Loss"]
    assert not comparison.caveats


def test_rows_that_share_a_document_add_no_evidence():
    def with_copies(copies):
        return [replace(each, lines=[*each.lines, *each.lines[:copies], *each.lines[:copies]]) for each in study()]

    once, thrice, uneven = (compared(with_copies(copies)) for copies in (0, 120, 30))
    assert [pair.gap.low for pair in thrice.pairs] == pytest.approx([pair.gap.low for pair in once.pairs])
    for arm in uneven.arms:
        assert arm.sample("rougeL").scores.mean() == pytest.approx(arm.means["rougeL"])


def test_a_gap_between_the_trained_models_is_told_from_one_between_recipes():
    arms = [(trained(), 0.3), (trained(weight=0), 0.34)]
    findings = [
        compared(sweep(arms, seeds, spread=spread)).verdicts[0] for seeds, spread in ((1, 0), (3, 0.04), (3, 0))
    ]
    assert [verdict.finding for verdict in findings] == [Finding.AS_TRAINED, Finding.AS_TRAINED, Finding.RECIPE]
    assert "as trained; whether that holds over seeds is open" in findings[1].text


def test_an_open_question_says_what_would_settle_it():
    rows_vary = [(trained(weight=weight), 0.3 + np.resize([0.1, -0.1], 120) * weight) for weight in (0, 1)]
    [verdict] = compared(sweep(rows_vary)).verdicts
    assert f"{verdict.need.rows} scored rows; more seeds alone would not do it" in verdict.text
    [verdict] = compared(sweep([(trained(), 0.3), (trained(weight=0), 0.3)], rows=1200, spread=0.05)).verdicts
    assert f"{verdict.need.seeds} seeds; more rows alone would not do it" in verdict.text


def test_one_seed_is_unmeasured_unless_the_arm_is_deterministic():
    [caveat] = compared(study(seeds=1)).caveats
    assert caveat.startswith("With one seed, variation")
    fixed = compared(sweep([(UNTUNED, 0.1), (LEAD, 0.2)]))
    assert (fixed.caveats, fixed.verdicts[0].finding) == ([], Finding.FIXED)
    uneven = compared(sweep([(trained(), 0.3)]) + sweep([(trained("t5"), 0.4)], seeds=1))
    assert "one seed for t5" in uneven.caveats[0]
    assert uneven.verdicts[0].finding is Finding.AS_TRAINED


def test_repeats_count_once_and_order_does_not_matter():
    runs = study()
    again = [replace(each, run_id="again", lines=each.lines[::-1]) for each in runs[::-1]]
    repeated = compared([*again, *runs, *runs, replace(runs[-1], seed=7)])
    assert [len(arm.runs) for arm in repeated.arms] == [3, 3, 3, 3, 1]
    assert [verdict.text for verdict in repeated.verdicts] == list(said(runs).values())


def test_equal_settings_with_other_weights_are_separate_arms():
    old, new = (sweep([(trained(), mean)], weights=name, started=mean) for name, mean in (("a", 0.2), ("b", 0.3)))
    comparison = compared([*new, *old])
    assert [(arm.label, len(arm.runs)) for arm in comparison.arms] == [("gpt2/repeat=2", 3), ("gpt2/repeat=1", 3)]
    assert "equal settings and seeds" in comparison.caveats[0]


def test_a_copy_with_more_metrics_stands_for_the_run():
    plain = run(trained(), [0.1, 0.2], chosen=True)
    [arm] = compared([plain, replace(with_nll([plain])[0], chosen=False)]).arms
    assert arm.chosen
    assert "summary_nll" in arm.means


def test_rows_are_paired_by_content():
    scores = np.random.default_rng(0).random(50) / 2
    better = run(trained("t5"), scores + np.linspace(0.005, 0.015, 50))
    [pair] = compared([replace(better, lines=better.lines[::-1]), run(trained(), scores)]).pairs
    assert pair.gap.significant
    assert pair.gap.margin < 0.001


def test_different_rows_are_never_ranked_together():
    first, second, third = (run(trained(weight=weight), [0.1, 0.2]) for weight in (0, 0.5, 1))
    results = [first, replace(second, rows_digest="other"), replace(third, split="validation")]
    assert [len(comparison.arms) for comparison in compare_runs(results, CompareSettings())] == [1, 1, 1]


def test_each_axis_gets_one_verdict_even_after_a_lost_job():
    arms = [(trained(weight=weight, train__lr=lr), lr * 100) for weight in (1, 0.25, 0) for lr in (0.001, 0.003)]
    for lost, scope in ((0, "loss"), (1, "loss (2 of 3 combinations)"), (3, "loss")):
        verdicts = said(sweep(arms)[lost:])
        assert set(verdicts) == {"Loss", "Learning rate", "Overall"}
        assert verdicts["Learning rate"].startswith(f"Averaged over {scope}, gpt2/lr=0.003 beats gpt2/lr=0.001 by 0.2")
        assert "no detectable difference" in verdicts["Loss"]


def test_an_average_that_hides_a_reversal_says_so():
    means = {("gpt2", 1): 0.4, ("gpt2", 2): 0.2, ("t5", 1): 0.3, ("t5", 2): 0.35}
    verdicts = said(sweep([(trained(model, train__epochs=epochs), mean) for (model, epochs), mean in means.items()]))
    assert "It depends on the other settings: t5/epochs=2 beats t5/epochs=1." in verdicts["train.epochs"]


def test_the_stored_axes_name_the_question_and_a_follower_earns_a_remark():
    arms = [(trained(), 0.2), (trained(train__lr=0.001, train__epochs=2), 0.3)]
    assert "also differ in train.lr" in said(sweep(arms))["train.epochs"]
    assert "also differ in train.epochs" in said(sweep(arms, axes=("train.lr",)))["Learning rate"]


@pytest.mark.parametrize(
    ("means", "remark"), [((0.2, 0.25, 0.3), "more data is likely to help"), ((0.2, 0.3, 0.3), "no detectable gain")]
)
def test_a_sweep_over_training_rows_says_whether_more_would_help(means, remark):
    arms = [(trained(data__max_train_rows=rows), mean) for rows, mean in zip((90, 200, None), means, strict=True)]
    assert remark in said(sweep(arms))["Training rows"]


@pytest.mark.parametrize(
    ("arms", "labels"),
    [
        ([trained(), UNTUNED], ["gpt2", "gpt2/untuned"]),
        ([UNTUNED, LEAD], ["gpt2/untuned", "lead"]),
        ([trained(code="ab" * 8), trained(code="cd" * 8)], ["gpt2/code=abababab", "gpt2/code=cdcdcdcd"]),
        ([trained(code="ab" * 8), trained(version=2, decode__name="clean")], ["gpt2/version=unset", "gpt2/version=2"]),
        ([trained(), trained(doc_type="mix")], ["gpt2/mix", "gpt2/mix (2)"]),
        ([column("ours"), column("theirs")], ["column/ours", "column/theirs"]),
        (
            [trained(decode__name=name, decode__beams=beams) for name, beams in (("beam", 4), ("clean", 1))],
            ["gpt2/beam", "gpt2/clean"],
        ),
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


def test_a_column_and_the_teacher_are_tested_against_the_models():
    results = sweep([(trained(), 0.3), (column("old"), 0.2), (TEACHER, 0.4), (LEAD, 0.1)], axes=("model.name",))
    verdicts = said(results)
    assert list(verdicts) == ["Against column/old", "Against the teacher", "Against the baseline"]
    assert verdicts["Against column/old"].startswith("gpt2 beats column/old by 0.")
    assert "teacher beats gpt2 by" in verdicts["Against the teacher"]
    assert "beats column/old by" in verdicts["Against the teacher"]


def test_summary_nll_compares_only_one_tokenizer_on_the_rows_that_all_have():
    results = with_nll(sweep([(trained(), 0.3), (trained(weight=0), 0.2), (trained("t5"), 0.4), (LEAD, 0.1)]))
    results[0].lines[5]["summary_nll"] = None
    [verdict] = compared(results).other_verdicts
    assert (verdict.topic, verdict.metric.name) == ("Loss", "summary_nll")
    assert verdict.text.startswith("gpt2/equal beats gpt2/summary_only by 0.")
    ranked = compared(results, metric="summary_nll")
    assert [(each.arm.label, each.rank) for each in ranked.ranking] == [
        *(("gpt2/equal", 1), ("gpt2/summary_only", 2), ("t5", 1), ("lead", None))
    ]
    [pair] = ranked.pairs
    assert (pair.gap.rows, pair.gap.value) == (119, pytest.approx(-0.1, abs=0.01))
    assert ranked.caveats == [
        "Summary NLL compares only models with the same tokenizer, does not cover lead and leaves out 1 row whose "
        "summary did not fit a model."
    ]


def test_caveats_name_the_worst_flaw_and_not_the_baselines_missing_likelihood():
    results = with_nll(sweep([(trained(), 0.3), (trained(weight=0), 0.2), (LEAD, 0.1)], rows=10))
    for place, each in enumerate(results):
        each.lines[:] = [line | {"loops": float(row < place)} for row, line in enumerate(each.lines)]
    assert compared(results).caveats == ["With gpt2/summary_only, 40% of summaries loop, the most in the ranking."]


def test_several_gaps_are_given_as_a_range_that_no_one_takes_for_a_lower_bound():
    results = [run(settings, [mean] * 12) for settings, mean in ((trained(), 0.3), (trained("t5"), 0.5), (LEAD, 0.2))]
    assert said(results)["Against the baseline"] == "t5 and gpt2 beat lead by between 0.100 and 0.300."


def test_the_chosen_arm_is_explained_when_it_does_not_rank_first():
    first, second = (
        run(trained(weight=weight), [test] * 9, validation_scores={"rougeL": validation}, chosen=not weight)
        for weight, test, validation in ((1, 0.3, 0.21), (0, 0.2, 0.25))
    )
    assert compared([first, second]).choice.startswith(
        "run=best is gpt2/summary_only, whose validation ROUGE-L is 0.250, against 0.210 for gpt2/equal. It does not"
    )


def test_transfer_is_also_judged_on_unseen_types_alone():
    def specialist(place):
        return np.where(np.arange(120) % 3 == place, 0.5, 0.2)

    singles = [(trained("t5", doc_type=name), specialist(place)) for place, name in enumerate(("news", "chat"))]
    comparison = compared(sweep([(trained("t5"), 0.3), *singles]))
    gaps = {(pair.second, pair.rows): pair.gap for pair in comparison.pairs if pair.first == "t5/mix"}
    assert gaps["t5/news", "unseen types"].rows == 80
    assert gaps["the average single type", "unseen types"].value == pytest.approx(0.1, abs=0.005)
    assert gaps["the average single type", "all"].value == pytest.approx(0, abs=0.005)
    on_all, on_unseen = comparison.verdicts
    assert not on_all.detected
    assert "never saw, t5/mix beats the average single type by 0." in on_unseen.text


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
    assert said(study(), metric="repetition")["Against the baseline"].startswith("lead beats")
    shares = [run(trained(), [0.3] * 9), run(trained("t5"), [0.4] * 9)]
    assert said(shares, metric="repetition")["Model"].startswith("gpt2 beats t5 by 10.0 points")
    assert compared(study(), confidence=0.99).pairs[0].gap.margin > compared(study()).pairs[0].gap.margin


def test_a_metric_that_was_not_computed_comes_with_the_command_that_adds_it():
    results = sweep([(trained(), 0.3)], command=("data.path=my rows.csv", "seed=0,1,2", "eval.metrics=[]"))
    with pytest.raises(UserError) as refusal:
        compared(results, metric="faithfulness")
    assert str(refusal.value).endswith("summexp -m 'data.path=my rows.csv' seed=0,1,2 'eval.metrics=[faithfulness]'")


@pytest.mark.parametrize("settings", [{"metric": "bleu"}, {"confidence": 95}, {"confidence": float("nan")}])
def test_bad_settings_are_named(settings):
    with pytest.raises(UserError, match=f"compare.{next(iter(settings))}"):
        CompareSettings(**settings).check()


@pytest.mark.parametrize("kept", [0, 1])
def test_a_damaged_run_is_named(kept):
    whole, other = run(trained(), [0.1, 0.2]), run(trained("t5"), [0.1, 0.2])
    with pytest.raises(UserError, match="hub/t5"):
        compared([whole, replace(other, lines=other.lines[:kept])])


def test_what_nobody_chose_or_recorded_earns_no_remark():
    first = trained(data__max_train_rows=10, fitted__max_new_tokens=20, data__path="a.csv")
    second = trained(data__max_train_rows=50, fitted__max_new_tokens=30, data__path="a.csv", train__warmup=0)
    assert "also differ" not in said(sweep([(first, 0.2), (second, 0.3)]))["Training rows"]


def test_baselines_that_wrote_the_same_are_one_arm():
    leads = [run(LEAD | {"data.path": name}, [0.2, 0.3]) for name in ("a.csv", "b.csv")]
    assert [arm.label for arm in compared([*leads, run(trained(), [0.4, 0.5])]).arms] == ["gpt2", "lead"]
