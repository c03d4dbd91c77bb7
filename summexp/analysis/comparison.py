"""From finished runs to a ranking, paired tests and verdicts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from summexp.analysis import factors, notes
from summexp.analysis.arms import Arm, comparable, group_arms, sign, swept_keys
from summexp.analysis.commands import adding, commands_of
from summexp.analysis.questions import Question, Role, questions_of
from summexp.analysis.results import RunResult
from summexp.analysis.settings import CompareSettings
from summexp.analysis.significance import Estimate, estimate_mean
from summexp.analysis.verdicts import Finding, Tested, Verdict, finding_of, strongest, verdict_on
from summexp.analysis.wording import counted, listed, score_text
from summexp.errors import UserError
from summexp.metrics.registry import METRICS, Metric
from summexp.metrics.settings import COSTLY


@dataclass(frozen=True)
class Standing:
    """An arm's place in the ranking. It has no rank or mean if the metric does not apply to it."""

    arm: Arm
    rank: int | None  # among the arms that the metric can compare it with
    mean: Estimate | None


@dataclass(frozen=True)
class Pair:
    topic: str
    first: str
    second: str
    gap: Estimate  # first minus second
    finding: Finding
    rows: str  # which of the scored rows


@dataclass(frozen=True)
class Comparison:
    """All arms that were scored on one set of rows."""

    split: str
    rows_digest: str
    metric: Metric
    confidence: float
    axes: list[str]
    ranking: list[Standing]  # best first
    pairs: list[Pair]  # by `metric`
    verdicts: list[Verdict]  # one for each topic, by `metric`; what was swept comes first
    other_verdicts: list[Verdict]  # by the other main metrics
    choice: str  # why run=best gives the run that it does, or empty
    caveats: list[str]

    @cached_property
    def arms(self) -> list[Arm]:
        return [standing.arm for standing in self.ranking]

    @cached_property
    def runs(self) -> list[RunResult]:
        """Without the baseline's, unless there are no others."""
        runs = [run for arm in self.arms for run in arm.runs]
        return sorted([run for run in runs if not run.baseline] or runs, key=lambda run: run.started)

    def leading(self, count: int) -> list[Standing]:
        """For a short view: the first arms, and always run=best and the systems that models are measured against."""
        return [
            each for place, each in enumerate(self.ranking) if place < count or each.arm.chosen or not each.arm.is_model
        ]

    @property
    def rows(self) -> int:
        return len(self.arms[0].types)

    @cached_property
    def rows_by_type(self) -> Counter[str]:
        return Counter(self.arms[0].types)

    @cached_property
    def metrics(self) -> list[Metric]:
        """Those that any arm has, with the ranking's first."""
        others = [each for each in METRICS.values() if any(each.name in arm.scores for arm in self.arms)]
        return list(dict.fromkeys([self.metric, *others]))

    @property
    def main_metrics(self) -> list[Metric]:
        """The ranking's, then the others that get a verdict. Faithfulness is always shown with the share copied."""
        main = [each for each in self.metrics if each == self.metric or each.main]
        judged, copied = METRICS["faithfulness"], METRICS["copied"]
        if judged in main and copied in self.metrics[1:]:
            main.insert(main.index(judged) + 1, copied)
        return main

    @property
    def choice_metric(self) -> Metric:
        """The one whose validation means are shown."""
        return next((METRICS[arm.chosen.chosen_by] for arm in self.arms if arm.chosen), self.metric)

    @property
    def shows_validation(self) -> bool:
        """Whether the means behind run=best add anything to the ranking's own."""
        return bool(self.choice) and (self.split, self.metric) != ("validation", self.choice_metric)

    @property
    def interval_name(self) -> str:
        return f"{100 * self.confidence:g}% interval"

    @property
    def title(self) -> str:
        sources = [source for source in dict.fromkeys(run.source for run in self.runs) if source]
        types = f" ({listed(sorted(self.rows_by_type))})" if len(self.rows_by_type) < 3 else ""
        rows = counted(self.rows, f"{self.split} row") + (f" of {listed(sources)}" if sources else "")
        return f"{self.metric.title} on {rows}{types.replace(' (untyped)', '')}"


def compare_runs(results: Sequence[RunResult], settings: CompareSettings) -> list[Comparison]:
    """One comparison for each set of scored rows; runs on different rows are never ranked together."""
    settings.check()
    by_rows = defaultdict(list)
    for run in results:
        by_rows[run.split, run.rows_digest].append(run)
    return [_compare(runs, settings) for runs in by_rows.values()]


def _compare(results: Sequence[RunResult], settings: CompareSettings) -> Comparison:
    metric, alpha = METRICS[settings.metric], 1 - settings.confidence
    arms = group_arms(results)
    _require(metric, arms)
    ranking = _rank(arms, metric, alpha)
    arms = [standing.arm for standing in ranking]
    axes = factors.axes_of([arm.settings for arm in arms if not arm.baseline], swept_keys(results))
    verdicts, pairs = _judge(arms, axes, metric, alpha, plan=True)
    if not verdicts:
        text = f"{arms[0].label} scores {score_text(arms[0].means[metric.name], metric)}, with no other arm to compare."
        verdicts = [Verdict("Overall", "How does it score?", Role.OVERALL, metric, Finding.NONE, text)]
    others = [each for each in METRICS.values() if each.main and each != metric]
    other_verdicts = [verdict for each in others for verdict in _judge(arms, axes, each, alpha, plan=False)[0]]
    return Comparison(
        split=results[0].split,
        rows_digest=results[0].rows_digest,
        metric=metric,
        confidence=settings.confidence,
        axes=axes,
        ranking=ranking,
        pairs=pairs,
        verdicts=verdicts,
        other_verdicts=other_verdicts,
        choice=notes.choice(arms, results[0].split),
        caveats=notes.caveats(arms, metric, list(dict.fromkeys(verdict.metric for verdict in other_verdicts))),
    )


def _require(metric: Metric, arms: Sequence[Arm]) -> None:
    """Every model needs the ranking's metric. Another system may lack it, as lead lacks a likelihood."""
    lacking = [arm for arm in arms if metric.name not in arm.scores]
    if len(lacking) < len(arms) and not any(arm.is_model for arm in lacking):
        return
    problem = f"There are no {metric.name} scores for {listed([arm.label for arm in lacking])}"
    runs = [run for arm in lacking for run in arm.runs]
    if metric.name not in COSTLY:
        again = ", or run the same command again to get them" if any(arm.is_model for arm in lacking) else ""
        raise UserError(f"{problem}. Choose another compare.metric{again}.")
    setting = adding(metric.name, runs)
    commands = commands_of(runs, setting) or [f"the same command with '{setting}'"]
    raise UserError(f"{problem}. To add them, run:" + "".join(f"\n  {command}" for command in commands))


def _rank(arms: Sequence[Arm], metric: Metric, alpha: float) -> list[Standing]:
    ranking = []
    for group in sorted(comparable(arms, metric.name), key=lambda group: min(arm.label for arm in group)):
        group.sort(key=lambda arm: (-sign(metric) * arm.means[metric.name], arm.label))
        ranking += [Standing(arm, n, estimate_mean(arm.sample(metric.name), alpha)) for n, arm in enumerate(group, 1)]
    return ranking + [Standing(arm, None, None) for arm in arms if metric.name not in arm.scores]


def _judge(
    arms: Sequence[Arm], axes: Sequence[str], metric: Metric, alpha: float, plan: bool
) -> tuple[list[Verdict], list[Pair]]:
    questions = [each for group in comparable(arms, metric.name) for each in questions_of(group, axes, metric)]
    tests = {each: each.gaps(alpha) for each in sorted(questions, key=lambda each: each.role.value)}
    overall = [tested for question, found in tests.items() if question.role is Role.OVERALL for tested in found]
    by_topic: dict[str, list[Verdict]] = defaultdict(list)
    pairs = []
    for question, tested in tests.items():
        asked = question.role is questions[0].role and not by_topic[question.topic]
        verdict = verdict_on(question, tested, metric, plan and asked)
        remarks = tuple(_remarks(question, tested, overall))
        by_topic[question.topic].append(replace(verdict, text=" ".join([verdict.text, *remarks]), remarks=remarks))
        for first, second, gap in tested:
            # Against a yardstick the leader comes first too, except in a transfer test, where the mix does.
            if gap.value < 0 and not question.axis:
                first, second, gap = second, first, -gap
            finding, signed = finding_of(first, second, gap), gap if sign(metric) > 0 else -gap
            pairs.append(Pair(question.topic, first.label, second.label, signed, finding, question.on))
    return [_joined(verdicts) for verdicts in by_topic.values()], pairs


def _joined(verdicts: Sequence[Verdict]) -> Verdict:
    return replace(
        verdicts[0],
        finding=strongest([verdict.finding for verdict in verdicts]),
        text=" ".join(verdict.text for verdict in verdicts),
        brief=" ".join(verdict.brief for verdict in verdicts if verdict.brief),
        remarks=tuple(dict.fromkeys(remark for verdict in verdicts for remark in verdict.remarks)),
        wins=frozenset(win for verdict in verdicts for win in verdict.wins),
    )


def _remarks(question: Question, tested: Sequence[Tested], overall: Sequence[Tested]) -> list[str]:
    """What would keep a reader from taking the verdict on an axis at face value."""
    if not question.axis or not question.ranks:
        return []
    remarks = []
    groups = list(zip(*(side.arms for side in question.sides), strict=True))
    wins = {(first.arms[0], second.arms[0]) for first, second, gap in overall if gap.significant}
    if upset := next(((arm, group[0]) for group in groups for arm in group if (arm, group[0]) in wins), None):
        remarks.append(f"It depends on the other settings: {upset[0].label} beats {upset[1].label}.")
    if question.axis == factors.TRAIN_ROWS:
        remarks.append(_last_step(question, tested))
    others = {key for group in groups for key in factors.confounders(question.axis, [arm.settings for arm in group])}
    if others and any(gap.as_trained.significant for *_, gap in tested):
        remarks.append(f"These arms also differ in {listed(sorted(others))}, which may play a part.")
    return remarks


def _last_step(question: Question, tested: Sequence[Tested]) -> str:
    *_, before, most = sorted(question.sides, key=lambda side: side.arms[0].train_rows)
    if any((first, second) == (most, before) and gap.significant for first, second, gap in tested):
        return "The score still improved with the last step up in rows, so more data is likely to help."
    return "The last step up in rows brought no detectable gain."
