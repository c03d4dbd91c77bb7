"""Every scored row with each arm's summary, as the data that templates/explorer.js shows."""

import base64
import gzip
import math
import re
from itertools import pairwise
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from summexp.analysis.arms import Arm
from summexp.analysis.comparison import Comparison
from summexp.analysis.notes import FLAWS
from summexp.metrics.predictions import Line
from summexp.numerals import unsupported_numbers

_ARMS_AT_FIRST = 6
_PLAIN_CHARS = 4_000_000  # more is compressed, so that a large report still opens in MLflow


def explorer_data(comparison: Comparison) -> tuple[str, str]:
    """The data's encoding (json or gzip) and its text, which is safe inside a script element."""
    metrics = comparison.main_metrics
    flaws = [each for each in comparison.metrics if each.name in FLAWS]
    first = comparison.arms[0]
    shown = {each.arm for each in comparison.leading(_ARMS_AT_FIRST)}
    data = {
        "metrics": [{"name": each.name, "title": each.title, "share": each.is_share} for each in metrics],
        "flaws": [{"name": each.name, "title": each.title} for each in flaws],
        "rows": [
            [str(line["id"]), doc_type, line["document"], [line["reference"], *line.get("other_references", [])]]
            for line, doc_type in zip(first.runs[0].lines, first.types, strict=True)
        ],
        "arms": [_arm(arm, arm in shown, [each.name for each in (*metrics, *flaws)]) for arm in comparison.arms],
    }
    text = htmlsafe_json_dumps(data, separators=(",", ":"))
    if len(text) <= _PLAIN_CHARS:
        return "json", text
    return "gzip", base64.b64encode(gzip.compress(text.encode(), compresslevel=1, mtime=0)).decode()


def _arm(arm: Arm, is_shown: bool, metrics: list[str]) -> dict[str, Any]:
    run = next(place for place, run in enumerate(arm.runs) if run is arm.shown)
    return {
        "label": arm.label,
        "seed": arm.shown.seed if len(arm.seeds) > 1 else None,
        "baseline": arm.baseline,
        "shown": is_shown,
        "summaries": list(map(marked, arm.shown.lines)),
        "scores": {name: _rounded(arm.scores[name][run]) for name in metrics if name in arm.scores},
    }


def _rounded(scores: np.ndarray) -> list[float | None]:
    return [score if math.isfinite(score) else None for score in scores.round(4).tolist()]


def marked(line: Line) -> str | list[tuple[str, str]]:
    """The summary or, if its support is in doubt anywhere, its pieces, each with the names of its marks."""
    summary = line["prediction"]
    patterns = [(re.escape(sentence), "sentence") for sentence in line.get("unsupported_sentences") or ()]
    if (weakest := line.get("least_supported")) and weakest != summary.strip():
        patterns.append((re.escape(weakest), "weakest"))
    if line.get("unsupported_number"):
        patterns += [(_whole(number), "number") for number in unsupported_numbers(summary, line["document"])]
    spans = [(match.span(), mark) for pattern, mark in patterns for match in re.finditer(pattern, summary)]
    if not spans:
        return summary
    cuts = sorted({0, len(summary), *(end for span, _ in spans for end in span)})
    return [
        (summary[start:end], " ".join(sorted({mark for (low, high), mark in spans if low <= start < high})))
        for start, end in pairwise(cuts)
    ]


def _whole(number: str) -> str:
    """A pattern for the number that does not match inside a longer one. 0.5 may be written as .5."""
    digits = "0?" + re.escape(number[1:]) if number.startswith("0.") else re.escape(number)
    return rf"(?<![\d.])(?<!\d,){digits}(?![.,]?\d)"
