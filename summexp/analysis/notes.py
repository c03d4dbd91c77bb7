"""What a reader should know beside the verdicts, each thing said once."""

from collections.abc import Iterator, Sequence

from summexp.analysis import factors
from summexp.analysis.arms import NLL, Arm, comparable, sign
from summexp.analysis.wording import counted, listed, score_text
from summexp.metrics.registry import METRICS, Metric

FLAWS = {
    "loops": "of summaries loop",
    "unfinished": "of summaries are unfinished",
    "capped": "of summaries were cut at the output cap",
    "shortened": "of documents were shortened to fit",
}
_COMMON = 0.1  # the share of rows from which a flaw is pointed out


def caveats(arms: Sequence[Arm], metric: Metric, other_metrics: Sequence[Metric]) -> list[str]:
    notes = [*_seeds(arms), *_coverage(arms, metric)]
    # That the baseline has no likelihood matters only when it costs it a rank.
    rivals = [arm for arm in arms if not arm.baseline] or arms
    notes += [*(note for other in other_metrics for note in _coverage(rivals, other)), *_flaws(arms)]
    if any("faithfulness" in arm.scores for arm in arms):
        notes.append("Copying is always faithful, so read faithfulness beside the share of copied text.")
    if any(factors.REPEAT in arm.settings for arm in arms):
        notes.append("Some runs have equal settings and seeds but other results. They are numbered by `repeat`.")
    return notes


def _seeds(arms: Sequence[Arm]) -> Iterator[str]:
    trained = [arm for arm in arms if arm.seeds]
    if once := [arm.label for arm in trained if len(arm.seeds) == 1]:
        which = "" if len(once) == len(trained) else f" for {listed(once)}"
        yield f"With one seed{which}, variation between seeds is unmeasured: another seed may change a verdict."
    elif any(len(arm.seeds) == 2 for arm in trained):
        yield "Two seeds say little about variation between seeds, so intervals over seeds are wide."


def _coverage(arms: Sequence[Arm], metric: Metric) -> Iterator[str]:
    groups = comparable(arms, metric.name)
    limits = []
    if len(groups) > 1:
        limits.append("compares only models with the same tokenizer")
    if lacking := [arm.label for arm in arms if metric.name not in arm.scores]:
        limits.append(f"does not cover {listed(lacking, 'or')}")
    if missing := max((int((~group[0].scored_rows(metric.name)).sum()) for group in groups), default=0):
        reason = "whose summary did not fit a model" if metric.name == NLL else "without a score"
        limits.append(f"leaves out {counted(missing, 'row')} {reason}")
    if limits:
        yield f"{metric.title} {listed(limits)}."


def _flaws(arms: Sequence[Arm]) -> Iterator[str]:
    for name, words in FLAWS.items():
        shares = {arm.label: arm.means[name] for arm in arms if name in arm.means and arm.is_model}
        if shares and shares[label := max(shares, key=shares.__getitem__)] >= _COMMON:
            yield f"With {label}, {shares[label]:.0%} {words}{', the most in the ranking' * (len(shares) > 1)}."


def choice(ranked: Sequence[Arm], split: str) -> str:
    """Why `run=best` gives the run that it does, which need not rank first on the scored rows."""
    arm = next((arm for arm in ranked if arm.chosen), None)
    if arm is None or arm.chosen is None:
        return ""
    metric = METRICS[arm.chosen.chosen_by]
    text = f"run=best is {f'seed {arm.chosen.seed} of ' * (len(arm.seeds) > 1)}{arm.label}"
    # A joint report may hold arms of other sweeps, which took no part in the choice.
    means = [(other.validation(metric.name), other.label) for other in ranked if _competed(other, arm)]
    rivals = [(mean, label) for mean, label in means if mean is not None]
    if not rivals or (own := arm.validation(metric.name)) is None:
        return f"{text}."
    mean, label = max(rivals, key=lambda rival: sign(metric) * rival[0])
    score = f"{'mean ' * (len(arm.seeds) > 1)}validation {metric.title}"
    text += f", whose {score} is {score_text(own, metric)}, against {score_text(mean, metric)} for {label}."
    first = next(other for other in ranked if other is arm or _competed(other, arm))
    if split == "test" and first is not arm and first.means.get(metric.name) != arm.means.get(metric.name):
        text += " It does not rank first on the test rows, which play no part in the choice so that they stay unseen."
    return text


def _competed(other: Arm, chosen: Arm) -> bool:
    return other is not chosen and bool(other.seeds) and other.shown.command == chosen.shown.command
