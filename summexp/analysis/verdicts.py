"""Test results as plain sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from summexp.analysis.planning import Need, what_it_takes
from summexp.analysis.questions import Question, Role, Side
from summexp.analysis.significance import POWER, Estimate
from summexp.analysis.wording import MOST_NAMES, gap_interval, gap_text, listed
from summexp.metrics.registry import Metric

Tested = tuple[Side, Side, Estimate]  # the estimate is the first side's advantage


class Finding(Enum):
    """How far a difference is known to hold, the strongest first."""

    RECIPE = "holds over seeds"
    FIXED = "a real difference"  # between systems that no seed changes
    AS_TRAINED = "holds for these models"
    NONE = "no detectable difference"

    @property
    def settled(self) -> bool:
        return self in (Finding.RECIPE, Finding.FIXED)


@dataclass(frozen=True)
class Verdict:
    """The answer to one question by one metric."""

    topic: str
    asks: str
    role: Role
    metric: Metric
    finding: Finding
    text: str
    brief: str = ""  # only the differences that were found
    wins: frozenset[tuple[str, str, Finding]] = frozenset()  # those differences: winner, loser and strength
    need: Need | None = None  # what it would take to settle the question, if nothing did
    remarks: tuple[str, ...] = ()  # the sentences of `text` that warn against taking it at face value

    @property
    def detected(self) -> bool:
        return self.finding is not Finding.NONE


def finding_of(first: Side, second: Side, gap: Estimate) -> Finding:
    seeds = {len(side.sample.seeds) for side in (first, second)}
    if gap.significant and 1 not in seeds:
        return Finding.RECIPE if gap.over_seeds else Finding.FIXED
    return Finding.AS_TRAINED if gap.as_trained.significant else Finding.NONE


def strongest(findings: Sequence[Finding]) -> Finding:
    return next((finding for finding in Finding if finding in findings), Finding.NONE)


def verdict_on(question: Question, tested: Sequence[Tested], metric: Metric, plan: bool) -> Verdict:
    """How the first side stands against each other one. `plan` adds what it would take to settle an open question."""
    if not tested:
        text = "Not measured: every scored row is of a type that was trained on. Set eval.doc_type=all."
        return Verdict(question.topic, question.asks, question.role, metric, Finding.NONE, text)
    subject = question.sides[0]
    own = [each for each in tested if each[0] is subject]
    finding = strongest([finding_of(*each) for each in tested])
    # The leader of a ranking can be too unsteady to beat anyone, while two others are told apart.
    shown = own if any(finding_of(*each) is finding for each in own) else [*own, _clearest(tested, finding)]
    wins = _wins(shown, metric, whole=len(own))
    sentences = [*wins]
    if level := [each for each in own if finding_of(*each) is Finding.NONE]:
        sentences.append(_no_difference(level, metric, ranked=question.ranks, alone=not wins))
    need = None
    if plan and not any(gap.significant for *_, gap in tested):
        first, second, gap = _clearest(own, strongest([finding_of(*each) for each in own]))
        seeds = max(len(first.sample.seeds), len(second.sample.seeds), 1)
        if (need := what_it_takes(gap, seeds)) and need.gap < metric.high - metric.low:
            sentences.append(_advice(need, metric, bool(gap.over_seeds)))
        else:
            need = None
    text, brief = (_opened(question.scope, " ".join(parts)) if parts else "" for parts in (sentences, wins))
    found = frozenset(_win(*each) for each in shown if finding_of(*each) is not Finding.NONE)
    return Verdict(question.topic, question.asks, question.role, metric, finding, text, brief, found, need)


def _win(first: Side, second: Side, gap: Estimate) -> tuple[str, str, Finding]:
    winner, loser = (first, second) if gap.value > 0 else (second, first)
    return winner.label, loser.label, finding_of(first, second, gap)


def _clearest(tested: Sequence[Tested], finding: Finding) -> Tested:
    return max((each for each in tested if finding_of(*each) is finding), key=lambda each: abs(each[2].value))


def _opened(scope: str, text: str) -> str:
    """Labels keep their case at the start of a sentence."""
    text = text[0].lower() + text[1:] if scope and text.startswith(("There ", "All ")) else text
    return f"{scope}, {text}" if scope else text


def _wins(tested: Sequence[Tested], metric: Metric, whole: int) -> list[str]:
    """One sentence for each direction and strength in which a side differs from others."""
    groups: dict[tuple[Finding, Side, bool], list[tuple[Side, Estimate]]] = {}
    for first, second, gap in tested:
        if (finding := finding_of(first, second, gap)) is not Finding.NONE:
            ahead = gap.value > 0
            groups.setdefault((finding, first, ahead), []).append((second, gap if ahead else -gap))
    sentences, previous = [], None
    for (finding, side, ahead), rivals in sorted(groups.items(), key=lambda item: list(Finding).index(item[0][0])):
        names = listed([rival.label for rival, _ in rivals])
        if len(rivals) > MOST_NAMES:
            every = "all" if ahead else "All"
            names = f"{every} {whole} others" if len(rivals) == whole else f"{len(rivals)} of the {whole} others"
        winner, loser = ("It also" if side is previous else side.label, names) if ahead else (names, side.label)
        previous = side if ahead else None
        ending = "s" if ahead or len(rivals) == 1 else ""
        verb = f"score{ending} higher than" if metric.higher_is_better is None else f"beat{ending}"
        sentences.append(_qualified(f"{winner} {verb} {loser} by", [gap for _, gap in rivals], finding, metric))
    return sentences


def _qualified(claim: str, gaps: Sequence[Estimate], finding: Finding, metric: Metric) -> str:
    closest = min(gaps, key=lambda gap: gap.value)
    size = gap_text(closest.value, metric)
    if len(gaps) > 1:
        widest = gap_text(max(gap.value for gap in gaps), metric)
        size = f"{size} each" if size == widest else f"between {size} and {widest}"
    else:
        interval = gap_interval(closest if finding.settled else closest.as_trained, metric)
        size += f" ({100 * (1 - closest.alpha):g}% interval {interval})"
    if finding is Finding.RECIPE:
        return f"{claim} {size}, and that holds over seeds."
    if finding is Finding.AS_TRAINED and any(gap.over_seeds for gap in gaps):
        return f"{claim} {size} as trained; whether that holds over seeds is open."
    return f"{claim} {size}."


def _no_difference(tested: Sequence[Tested], metric: Metric, ranked: bool, alone: bool) -> str:
    subject, names = tested[0][0].label, [second.label for _, second, _ in tested]
    between = listed([subject, *names]) if ranked and alone else f"{subject} and {listed(names, 'or')}"
    lead = ""
    if alone and (ranked or len(tested) == 1) and (gap := tested[0][2].value):
        lead = f"{subject if gap > 0 else names[0]} leads by {gap_text(abs(gap), metric)}, which could be chance; "
    return f"There is no detectable difference between {between}: {lead}{_sensitivity(tested, metric)}."


def _sensitivity(tested: Sequence[Tested], metric: Metric) -> str:
    as_trained = max(gap.as_trained.detectable for *_, gap in tested)
    over_seeds = max(gap.detectable for *_, gap in tested)
    widest = metric.high - metric.low
    if as_trained >= widest:
        return "there are too few rows to detect a gap of any size"
    if not as_trained:
        return "the scores are the same on every row"
    size = gap_text(as_trained, metric)
    if over_seeds >= widest:
        size += " between these models"
    elif over_seeds > as_trained:
        size += f" between these models, or {gap_text(over_seeds, metric)} over seeds,"
    return f"a true gap of {size} would have been detected about {POWER:.0%} of the time"


def _advice(need: Need, metric: Metric, over_seeds: bool) -> str:
    opening = f"Finding a gap of {gap_text(need.gap, metric)}{' over seeds' * over_seeds} would take about"
    if need.seeds and need.rows:
        return f"{opening} {need.seeds} seeds {'and' if need.together else 'or'} {need.rows:,} scored rows."
    if need.seeds:
        return f"{opening} {need.seeds} seeds; more rows alone would not do it."
    return f"{opening} {need.rows:,} scored rows{'; more seeds alone would not do it' * over_seeds}."
