"""A few summaries to read beside the scores."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from summexp.analysis.comparison import Comparison
from summexp.metrics.predictions import Line
from summexp.metrics.registry import METRICS, Metric
from summexp.terminal import printable

_SHOWN = 2
# The name of each part, its key in a line of predictions, and the characters that it may take.
_PARTS = (("Document", "document", 85), ("Reference", "reference", 260), ("Summary", "prediction", 260))


@dataclass(frozen=True)
class Samples:
    heading: str
    rows: list[dict[str, str]]  # each part by its name, short and on one line


def samples_of(comparisons: Sequence[Comparison]) -> Samples | None:
    """Of the run that `run=best` gives or, if that is none of these, of the first in the ranking."""
    arms = [(arm, each) for each in comparisons for arm in each.arms]
    if not arms:
        return None
    arm, comparison = min(arms, key=lambda pair: (not pair[0].chosen, not pair[0].is_model, pair[0].baseline))
    return typical(arm.shown.lines, arm.label + " (run=best)" * bool(arm.chosen), comparison.metric)


def typical(lines: Sequence[Line], writer: str, metric: Metric = METRICS["rougeL"]) -> Samples:
    """The rows of median score, since the best would flatter."""
    if any(line.get(metric.name) is None for line in lines):
        metric = METRICS["rougeL"]
    start = max(0, (len(lines) - 1) // 2 - (_SHOWN - 1) // 2)
    middle = sorted(lines, key=lambda line: line[metric.name])[start : start + _SHOWN]
    rows = [{name: _short(line[key], most) for name, key, most in _PARTS} for line in middle]
    return Samples(f"Typical of {writer}, by median {metric.title}", rows)


def _short(text: str, most: int) -> str:
    text = " ".join(printable(text[: 4 * most]).split())
    return (text if len(text) <= most else f"{textwrap.wrap(text, most - 1)[0]}…") or "(empty)"
