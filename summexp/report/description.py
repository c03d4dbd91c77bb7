"""A comparison as short Markdown, for the description of a run or an experiment in MLflow."""

import re
from collections.abc import Sequence

from summexp.analysis.comparison import Comparison
from summexp.analysis.verdicts import number
from summexp.terminal import printable

_MOST_ARMS = 10
_MOST_VERDICTS = 4


def markdown_description(comparisons: Sequence[Comparison]) -> str:
    """The ranking and the verdicts."""
    parts = []
    for comparison in comparisons:
        rows = [f"| {escape(arm.label)} | {number(arm.mean.value)} |" for arm in comparison.arms[:_MOST_ARMS]]
        parts += [f"**{escape(comparison.title)}**", "\n".join(["| Arm | Mean |", "|---|--:|", *rows])]
        parts += [f"**{escape(each.topic)}:** {escape(each.text)}" for each in comparison.verdicts[:_MOST_VERDICTS]]
    return "\n\n".join(parts)


def escape(text: str) -> str:
    """Users' text on one line, with nothing left in it that Markdown or HTML would act on."""
    return re.sub(r"[\\`*_\[\]<>&|~#!@:$]", lambda sign: f"&#{ord(sign[0])};", printable(text))
