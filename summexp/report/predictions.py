"""One run's summaries as a page, since MLflow shows lines of JSON unwrapped and cuts a table's cells to a few words."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from summexp.analysis.wording import counted, score_text
from summexp.metrics.predictions import Line
from summexp.metrics.registry import METRICS
from summexp.report.page import render

_MOST_ROWS = 200


def headline(lines: Sequence[Line], split: str) -> str:
    return f"ROUGE-L {fmean(line['rougeL'] for line in lines):.3f} on {counted(len(lines), f'{split} row')}"


def write_predictions(lines: Sequence[Line], name: str, split: str, path: Path) -> None:
    rows = [(line, _scores(line)) for line in lines[:_MOST_ROWS]]
    html = render(
        "predictions.html", name=name, headline=headline(lines, split), rows=rows, left_out=lines[len(rows) :]
    )
    path.write_text(html, encoding="utf-8", errors="replace")


def _scores(line: Line) -> str:
    shown = [metric for metric in METRICS.values() if metric.main and line.get(metric.name) is not None]
    return " · ".join(f"{metric.title} {score_text(line[metric.name], metric)}" for metric in shown)
