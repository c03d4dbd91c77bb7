"""From finished runs to a ranking, paired tests and verdicts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from summexp.analysis import factors, verdicts
from summexp.analysis.arms import Arm, Pair, ranked_arms
from summexp.analysis.results import RunResult
from summexp.analysis.settings import ROUGE_NAMES, CompareSettings
from summexp.analysis.significance import estimate_difference, typical_run_variance
from summexp.analysis.transfer import Transfer, plan_transfer
from summexp.analysis.verdicts import Verdict
from summexp.metrics.predictions import doc_type_of

_TOPICS = {
    factors.MODEL: "Model",
    factors.TASK: "Fine-tuning",
    factors.DOC_WEIGHT: "Loss",
    factors.DOC_TYPE: "Training types",
}


@dataclass(frozen=True)
class Comparison:
    """All arms that were scored on one set of rows."""

    split: str
    rows_digest: str
    metric: str
    confidence: float
    arms: list[Arm]  # best first
    pairs: list[Pair]
    verdicts: list[Verdict]
    advice: str  # how to get a firmer answer, or empty

    @property
    def rows(self) -> int:
        return len(self.arms[0].lines)

    @cached_property
    def rows_by_type(self) -> Counter[str]:
        return Counter(map(doc_type_of, self.arms[0].lines))

    @property
    def metric_name(self) -> str:
        return ROUGE_NAMES[self.metric]

    @property
    def interval_name(self) -> str:
        return f"{100 * self.confidence:g}% interval"

    @property
    def title(self) -> str:
        return f"{self.metric_name} on {self.rows:,} {self.split} row{'s' * (self.rows != 1)}"


@dataclass(frozen=True)
class _Question:
    """Arms, best first, that differ in one swept setting."""

    factor: str
    arms: list[Arm]
    context: str  # what was held fixed
    transfer: Transfer | None


def compare(results: Sequence[RunResult], settings: CompareSettings) -> list[Comparison]:
    """One comparison for each set of scored rows; runs on different rows are never ranked together."""
    settings.check()
    by_rows = defaultdict(list)
    for run in results:
        by_rows[run.split, run.rows_digest].append(run)
    return [_compare(runs, settings) for runs in by_rows.values()]


def _compare(results: Sequence[RunResult], settings: CompareSettings) -> Comparison:
    alpha = 1 - settings.confidence
    arms = ranked_arms(results, settings.metric, alpha)
    questions = _questions([arm for arm in arms if not arm.baseline])
    pairs = _pairs(arms, [question.transfer for question in questions if question.transfer], alpha)
    return Comparison(
        split=results[0].split,
        rows_digest=results[0].rows_digest,
        metric=settings.metric,
        confidence=settings.confidence,
        arms=arms,
        pairs=pairs,
        verdicts=_verdicts(arms, questions, pairs),
        advice=_advice(arms),
    )


def _pairs(arms: Sequence[Arm], transfers: Sequence[Transfer], alpha: float) -> list[Pair]:
    """Every pair of arms and every transfer contrast, corrected as one family."""
    contrasts = [(transfer.mix.label, contrast) for transfer in transfers for contrast in transfer.contrasts]
    family = math.comb(len(arms), 2) + len(contrasts)
    typical = typical_run_variance([arm.sample for arm in arms])
    return [
        Pair(first.label, second.label, estimate_difference(first.sample, second.sample, alpha, family, typical))
        for first, second in combinations(arms, 2)
    ] + [
        Pair(mix, each.rival, estimate_difference(each.mix_sample, each.rival_sample, alpha, family), each.rows)
        for mix, each in contrasts
    ]


def _questions(arms: Sequence[Arm]) -> list[_Question]:
    settings = [arm.settings for arm in arms]
    swept = factors.swept_keys(settings)
    questions = []
    for factor in swept:
        for places in factors.groups_along(factor, settings, swept):
            group = [arms[place] for place in places]
            fixed = {key: value for arm in group for key, value in arm.settings.items() if key != factor}
            held = [key for key in swept if key in fixed and (key, fixed[key]) != (factors.TASK, "train")]
            context = f" ({', '.join(factors.describe(key, fixed) for key in held)})" if held else ""
            transfer = plan_transfer(group) if factor == factors.DOC_TYPE else None
            questions.append(_Question(factor, group, context, transfer))
    return questions


def _verdicts(arms: Sequence[Arm], questions: Sequence[_Question], pairs: Sequence[Pair]) -> list[Verdict]:
    if len(arms) == 1:
        text = f"{arms[0].label} scores {verdicts.number(arms[0].mean.value)}, with no other arm to compare it with."
        return [Verdict("Overall", text + verdicts.seed_caveat(arms), detected=False)]
    gaps = {(pair.first, pair.second, pair.rows): pair.gap for pair in pairs}
    gaps |= {(second, first, rows): replace(gap, value=-gap.value) for (first, second, rows), gap in gaps.items()}
    found = [verdicts.rank_verdict("Overall", arms, gaps)]
    for question in questions:
        others = factors.confounders(question.factor, [arm.settings for arm in question.arms])
        remark = f" These arms also differ in {', '.join(others)}, which may play a part." if others else ""
        if question.transfer:
            found += verdicts.transfer_verdicts(question.transfer, gaps, question.context, remark)
        else:
            topic = _TOPICS.get(question.factor, question.factor) + question.context
            found.append(verdicts.rank_verdict(topic, question.arms, gaps, remark))
    if any(len(question.arms) == len(arms) and not question.transfer for question in questions):
        del found[0]  # that question's verdict says the same
    baseline = next((arm for arm in arms if arm.baseline), None)
    models = [arm for arm in arms if not arm.baseline]
    if baseline and models and len(arms) > 2:
        found.append(verdicts.baseline_verdict(baseline, models, gaps))
    return found


def _advice(arms: Sequence[Arm]) -> str:
    fewest = min((arm.sample.seeds for arm in arms if not arm.sample.deterministic), default=None)
    if fewest == 1:
        return (
            "A verdict from one seed is about those runs; another seed may change it. Sweep seed=0,1,2 to measure that."
        )
    if fewest == 2:
        return "Two seeds say very little about variation between seeds, so intervals are wide. Add a third."
    return ""
