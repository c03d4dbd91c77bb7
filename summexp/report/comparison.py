"""A sweep's report: one self-contained page, its plots as files and its numbers as tables."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from summexp.analysis import factors, wording
from summexp.analysis.commands import commands_of
from summexp.analysis.comparison import Comparison
from summexp.analysis.questions import Role, axis_name
from summexp.corpus.writing import atomic_write
from summexp.metrics.registry import ROUGE, Metric
from summexp.report.explorer import explorer_data
from summexp.report.guide import glossary, next_steps
from summexp.report.page import figure_svg, image_source, render
from summexp.report.plots import plots_of
from summexp.report.tables import write_tables
from summexp.terminal import printable

_MOST_TYPES = 40
_MOST_PAIRS = 300
_SHADES = 6


def write_report(
    comparisons: Sequence[Comparison],
    folder: str | Path,
    failures: Sequence[tuple[str, str]] = (),
    store: Sequence[str] = (),
) -> list[Path]:
    """Write the page (first in the result), the tables and the plots.

    `failures` are job names with their causes, and `store` the overrides that lead a command to the runs' store.
    """
    folder = Path(folder)
    files: dict[Path, str] = {}
    parts = []
    for number, comparison in enumerate(comparisons, start=1):
        figures = []
        for plot in plots_of(comparison):
            path = _plot_path(folder, plot.name if number == 1 else f"part{number}_{plot.name}", files)
            files[path] = figure_svg(plot.figure)
            figures.append((plot, image_source(files[path])))
        parts.append(_part(comparison) | {"figures": figures, "steps": next_steps(comparison, store)})
    page = folder / "report.html"
    helpers = {"wording": wording, "shorten": factors.shorten, "Role": Role, "most_pairs": _MOST_PAIRS}
    html = render("comparison.html", "explorer.js", parts=parts, failures=failures, **helpers)
    for path, text in {page: html, **files}.items():
        with atomic_write(path) as file:
            file.write(text)
    return [page, *write_tables(comparisons, folder), *files]


def _plot_path(folder: Path, name: str, taken: dict[Path, str]) -> Path:
    """The name may hold a user's text, such as a checkpoint's."""
    stem = "report_" + re.sub(r"[^A-Za-z0-9.+-]+", "_", name)[:80]
    while (path := folder / f"{stem}.svg") in taken:
        stem += "_"
    return path


def _part(comparison: Comparison) -> dict[str, Any]:
    types = sorted(doc_type for doc_type, _ in comparison.rows_by_type.most_common(_MOST_TYPES))
    days = sorted({datetime.fromtimestamp(run.started).date().isoformat() for run in comparison.runs if run.started})
    return {
        "comparison": comparison,
        "question": _question(comparison),
        "dates": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "commands": list(map(printable, commands_of(comparison.runs))),
        "glossary": glossary(comparison),
        "columns": _columns(comparison),
        "types": types,
        "heat_maps": [(metric, _heat_map(comparison, metric, types)) for metric in comparison.metrics],
        "settings": factors.differing_keys([arm.settings for arm in comparison.arms]),
        "explorer": explorer_data(comparison),
    }


def _question(comparison: Comparison) -> str:
    """What was swept, as the page's heading."""
    topics = [verdict.topic.lower() for verdict in comparison.verdicts]
    swept = [name for name in dict.fromkeys(map(axis_name, comparison.axes)) if name.lower() in topics]
    return f"Which {wording.listed(swept)} work best?" if len(swept) > 1 else comparison.verdicts[0].asks


def _columns(comparison: Comparison) -> tuple[list[Metric], list[Metric]]:
    """The metrics beside the ranking's own, and those that only describe the summaries."""
    others = comparison.metrics[1:]
    beside = [*comparison.main_metrics[1:], *(each for each in others if each.name in ROUGE and not each.main)]
    return beside, [each for each in others if each not in beside]


def _heat_map(comparison: Comparison, metric: Metric, types: Sequence[str]) -> list[tuple[str, list[tuple[str, int]]]]:
    """For each arm and type, the mean and its shade, from the lowest (0) to the highest."""
    arms = [arm for arm in comparison.arms if metric.name in arm.scores]
    values = np.array([[arm.means_by_type[label].get(metric.name, np.nan) for label in types] for arm in arms])
    known = values[np.isfinite(values)]
    lowest, width = (known.min(), np.ptp(known)) if known.size else (0, 0)
    shades = np.nan_to_num(np.rint(_SHADES * (values - lowest) / (width or 1))).astype(int)
    texts = [[wording.score_text(None if np.isnan(value) else value, metric) for value in row] for row in values]
    return [(arm.label, list(zip(*cells, strict=True))) for arm, *cells in zip(arms, texts, shades, strict=True)]
