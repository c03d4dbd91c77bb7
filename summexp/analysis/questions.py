"""The questions that a set of arms can answer. Each is one family of tests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import combinations

import numpy as np

from summexp.analysis import factors
from summexp.analysis.arms import Arm, shared_label, sign
from summexp.analysis.seeds import Sample
from summexp.analysis.significance import Estimate, estimate_gaps
from summexp.analysis.wording import listed
from summexp.metrics.registry import Metric

ALL_ROWS, UNSEEN = "all", "unseen types"
# A topic and the question behind it, for the axes that have words of their own.
_TOPICS = {
    factors.MODEL: ("Model", "Which model is best?"),
    "model.checkpoint": ("Model", "Which model is best?"),
    factors.TASK: ("Fine-tuning", "Does fine-tuning help?"),
    factors.DOC_WEIGHT: ("Loss", "Which loss is best?"),
    factors.DOC_TYPE: ("Training types", "Which document types are best to train on?"),
    factors.TRAIN_ROWS: ("Training rows", "Does more training data help?"),
    "data.path": ("Training data", "Which data is best to train on?"),
    "train.lr": ("Learning rate", "Which learning rate is best?"),
    "decode.name": ("Decoding", "Which way of decoding is best?"),
    "eval.precision": ("Precision", "Which precision is best?"),
    factors.VERSION: ("Release", "Do the releases of summexp differ?"),
    factors.COLUMN: ("Column", "Which column has the best summaries?"),
    factors.REPEAT: ("Repeat", "Do runs with equal settings differ?"),
}


class Role(Enum):
    SWEPT = auto()  # what the user asked: an axis, or the models against a column or the teacher
    OVERALL = auto()
    BASELINE = auto()


@dataclass(frozen=True, eq=False)
class Side:
    """An arm, or the average of the arms that share one value of an axis."""

    label: str
    sample: Sample  # signed so that higher is better
    arms: list[Arm]  # one for each combination of the other axes, in the same order on every side


@dataclass(frozen=True, eq=False)
class Question:
    topic: str
    asks: str
    role: Role
    sides: list[Side]
    ranks: bool  # every pair is tested, and the sides come best first; otherwise the first against each other one
    axis: str = ""
    scope: str = ""  # the opening words of its verdict
    on: str = ALL_ROWS
    masks: list[np.ndarray] = field(default_factory=list)  # the rows of each pair, unless it is on all

    def gaps(self, alpha: float) -> list[tuple[Side, Side, Estimate]]:
        count = len(self.sides)
        pairs = list(combinations(range(count), 2)) if self.ranks else [(0, other) for other in range(1, count)]
        gaps = estimate_gaps([side.sample for side in self.sides], pairs, alpha, self.masks)
        return [(self.sides[first], self.sides[second], gap) for (first, second), gap in zip(pairs, gaps, strict=True)]


def questions_of(arms: Sequence[Arm], axes: Sequence[str], metric: Metric) -> list[Question]:
    """For arms that the metric can compare: one question for each axis, the best overall, and each other system."""
    swept = [question for axis in axes for question in _along(axis, arms, axes, metric)]
    questions = [each for question in swept for each in _transfer(question, metric) or [question]]
    sides = _best_first([_side([arm], metric) for arm in arms])
    models = [side for side in sides if side.arms[0].is_model]
    if len(models) > 1 and not any(len(each.sides) == len(models) and _of_models(each) for each in swept):
        questions.append(Question("Overall", "Which arm is best overall?", Role.OVERALL, models, ranks=True))
    rivals = models
    for family in ("column", "teacher"):
        systems = [side for side in sides if side.arms[0].family == family]
        for system in systems if rivals else ():
            name = "the teacher" if family == "teacher" else system.label
            asks = f"Is a model as good as {name}?" if models else f"Is a column as good as {name}?"
            questions.append(Question(f"Against {name}", asks, Role.SWEPT, [system, *rivals], ranks=False))
        rivals = [*rivals, *systems]
    if (baseline := next((side for side in sides if side.arms[0].baseline), None)) and len(sides) > 1:
        others = [side for side in sides if not side.arms[0].baseline] or sides[1:]
        asks = "Is it better than copying each document's opening?"
        questions.append(Question("Against the baseline", asks, Role.BASELINE, [baseline, *others], ranks=False))
    return questions


def axis_name(axis: str) -> str:
    return _TOPICS[axis][0].lower() if axis in _TOPICS else axis


def contexts(axis: str, arms: Sequence[Arm], axes: Sequence[str]) -> list[list[Arm]]:
    """The sets of arms that differ along an axis while the other axes stay fixed, where those apply to them."""
    arms = [arm for arm in arms if axis in arm.settings and not arm.baseline]
    if axis in (factors.MODEL, "model.checkpoint", factors.TASK):
        arms = [arm for arm in arms if arm.is_model]  # each other system has a question of its own
    if axis != factors.TASK and any(arm.seeds for arm in arms):
        arms = [arm for arm in arms if arm.seeds]  # an average over tuned and untuned models would mean little
    others = [key for key in axes if key != axis]
    held = [{key: arm.settings[key] for key in others if key in arm.settings} for arm in arms]
    found = []
    for context in dict.fromkeys(frozenset(each.items()) for each in held):
        group = {arm.settings[axis]: arm for arm, own in zip(arms, held, strict=True) if own.items() <= context}
        if len(group) > 1:
            found.append([group[value] for value in sorted(group)])
    return found


def _along(axis: str, arms: Sequence[Arm], axes: Sequence[str], metric: Metric) -> Iterator[Question]:
    """An axis's main effect: each value, averaged over the combinations of the other axes that have every value."""
    # Only arms with the same seeds can be averaged, so a combination that lost a job is left out.
    blocks: dict[frozenset[str], dict[tuple, list[list[Arm]]]] = defaultdict(lambda: defaultdict(list))
    found = contexts(axis, arms, axes)
    for group in found:
        blocks[frozenset(arm.settings[axis] for arm in group)][tuple(arm.seeds for arm in group)].append(group)
    topic, asks = _TOPICS.get(axis, (axis, f"Which {axis} is best?"))
    for values, by_seeds in blocks.items():
        if not any(values < other for other in blocks):
            groups = max(by_seeds.values(), key=lambda groups: sum(len(arm.runs) for each in groups for arm in each))
            sides = [_side(column, metric, axis) for column in zip(*groups, strict=True)]
            varied = {key for side in sides for key in factors.differing_keys([arm.settings for arm in side.arms])}
            names = [axis_name(key) for key in axes if key in varied]
            scope = f"Averaged over {listed(names)}" if names else ""
            if names and len(groups) < (whole := len(found)):
                scope += f" ({len(groups)} of {whole} combinations)"
            yield Question(topic, asks, Role.SWEPT, _best_first(sides), ranks=True, axis=axis, scope=scope)


def _side(arms: Sequence[Arm], metric: Metric, axis: str = "") -> Side:
    """Arms are averaged seed by seed, so that what they share through a seed stays in the variance."""
    scores = sign(metric) * np.mean([arm.sample(metric.name).scores for arm in arms], axis=0)
    label = arms[0].label if len(set(arms)) == 1 else shared_label(arms) or factors.describe(axis, arms[0].settings)
    return Side(label, Sample(scores, arms[0].seeds), list(arms))


def _best_first(sides: Sequence[Side]) -> list[Side]:
    return sorted(sides, key=lambda side: (-side.sample.scores.mean(), side.label))


def _of_models(question: Question) -> bool:
    return all(len(set(side.arms)) == 1 and side.arms[0].is_model for side in question.sides)


def _transfer(question: Question, metric: Metric) -> list[Question]:
    """In place of a ranking of training types that holds the mix: does the mix generalise better than one type?"""
    is_mix = [side.arms[0].settings.get(factors.DOC_TYPE) == factors.ALL_TYPES for side in question.sides]
    if question.axis != factors.DOC_TYPE or not any(is_mix):
        return []
    mix = question.sides[is_mix.index(True)]
    singles = [side for side in question.sides if side is not mix]
    types = mix.arms[0].sample_types(metric.name)
    unseen = np.array([~np.isin(types, list(factors.trained_types(side.arms[0].settings))) for side in singles])
    on_all = replace(question, topic="Mix against single types", asks="Is a mix of types better to train on than one?")
    on_unseen = replace(
        question,
        topic="Transfer to other types",
        asks="Is the mix better on the types that a single-type model never saw?",
        scope=f"{question.scope} and on unseen types"
        if question.scope
        else "On types that the single-type models never saw",
        on=UNSEEN,
    )
    found = []
    for base, counted in ((on_all, np.ones_like(unseen)), (on_unseen, unseen)):
        kept = np.flatnonzero(counted.any(axis=1))
        rivals, masks = [singles[place] for place in kept], counted[kept]
        if len(rivals) > 1 and (average := _average(rivals, masks)):
            found.append(replace(base, sides=[mix, average], ranks=False, masks=[masks.max(axis=0)]))
            base = replace(base, scope="Type by type")
        found.append(replace(base, sides=[mix, *rivals], ranks=False, masks=list(masks)))
    return found


def _average(sides: Sequence[Side], counted: np.ndarray) -> Side | None:
    """On each row, the average of the sides that count there, over the seeds that they share."""
    seeds = [seed for seed in sides[0].sample.seeds if all(seed in side.sample.seeds for side in sides)]
    if not seeds:
        return None
    scores = np.array([side.sample.scores[np.isin(side.sample.seeds, seeds)] for side in sides])
    average = (scores * counted[:, None]).sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
    return Side("the average single type", Sample(average, tuple(seeds)), [])
