"""A sweep's report: one self-contained page, and its numbers as CSV files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from summexp.analysis import factors, verdicts
from summexp.analysis.comparison import Comparison
from summexp.analysis.settings import ROUGE_NAMES
from summexp.corpus.writing import atomic_write, write_csv
from summexp.metrics.predictions import DESCRIPTIVE_NAMES, METRIC_NAMES, doc_type_of
from summexp.report import plots
from summexp.report.page import figure_html, render

MOST_EXAMPLES = 25
_MOST_TYPES = 40
_LONGEST_TEXT = 6000

_WHERE = ["split", "rows_digest"]
_ARM_COLUMNS = [*_WHERE, "rank", "arm", "seeds", "rows", "metric", "mean", "low", "high", *METRIC_NAMES, "runs"]
_PAIR_COLUMNS = [*_WHERE, "metric", "first", "second", "on", "gap", "low", "high", "p_value", "detected", "detectable"]
_TYPE_COLUMNS = [*_WHERE, "arm", "doc_type", "rows", *METRIC_NAMES]


def write_report(
    comparisons: Sequence[Comparison], folder: str | Path, failures: Sequence[tuple[str, str]] = ()
) -> list[Path]:
    """Write the page (first in the result) and the tables. `failures` are job names with their causes."""
    page = Path(folder, "report.html")
    html = render(
        "comparison.html",
        sections=[_section(comparison) for comparison in comparisons],
        failures=failures,
        rouge_names=ROUGE_NAMES,
        descriptive_names=DESCRIPTIVE_NAMES,
        longest_text=_LONGEST_TEXT,
        number=verdicts.number,
        interval_text=verdicts.interval_text,
        shorten=factors.shorten,
    )
    with atomic_write(page) as file:
        file.write(html)
    keys = sorted({key for comparison in comparisons for arm in comparison.arms for key in arm.settings})
    tables = {
        page.with_name("report.csv"): ([*_ARM_COLUMNS, *keys], _arm_records),
        page.with_name("report_pairs.csv"): (_PAIR_COLUMNS, _pair_records),
        page.with_name("report_by_type.csv"): (_TYPE_COLUMNS, _type_records),
    }
    for path, (columns, records) in tables.items():
        write_csv(path, columns, (_where(each) | record for each in comparisons for record in records(each)))
    return [page, *tables]


def _where(comparison: Comparison) -> dict[str, Any]:
    return {"split": comparison.split, "rows_digest": comparison.rows_digest, "metric": comparison.metric}


def _arm_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for rank, arm in enumerate(comparison.arms, start=1):
        low, high = arm.interval
        yield {
            **arm.settings,
            **arm.means,
            "rank": rank,
            "arm": arm.label,
            "seeds": arm.sample.seeds,
            "rows": comparison.rows,
            "mean": arm.mean.value,
            "low": low,
            "high": high,
            "runs": " ".join(run.run_id for run in arm.runs),
        }


def _pair_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for pair in comparison.pairs:
        gap = pair.gap
        yield {
            "first": pair.first,
            "second": pair.second,
            "on": pair.rows,
            "gap": gap.value,
            "low": max(gap.low, -1.0),
            "high": min(gap.high, 1.0),
            "p_value": gap.p_value,
            "detected": gap.significant,
            "detectable": gap.detectable if math.isfinite(gap.detectable) else None,
        }


def _type_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for arm in comparison.arms:
        for doc_type, means in arm.means_by_type.items():
            yield {"arm": arm.label, "doc_type": doc_type, "rows": comparison.rows_by_type[doc_type], **means}


def _section(comparison: Comparison) -> dict[str, Any]:
    figures = []
    if weights := plots.doc_weight_plot(comparison):
        title = f"{comparison.metric_name} against the document's weight"
        figures.append((title, figure_html(weights, title)))
    for family, curves in plots.curve_plots(comparison).items():
        title = f"Learning curves: {family}"
        figures.append((title, figure_html(curves, title)))
    types = sorted(doc_type for doc_type, _ in comparison.rows_by_type.most_common(_MOST_TYPES))
    return {
        "comparison": comparison,
        "intervals": figure_html(plots.interval_plot(comparison), "Each arm's mean and interval"),
        "figures": figures,
        "types": types,
        "heat_maps": {name: _heat_map(comparison, name, types) for name in comparison.arms[0].means},
        "keys": factors.differing_keys([arm.settings for arm in comparison.arms]),
        "examples": _disagreements(comparison),
    }


def _heat_map(comparison: Comparison, metric: str, types: Sequence[str]) -> list[list[tuple[float, float]]]:
    """For each arm and type, the mean and where it lies between the lowest (0) and the highest (1)."""
    values = np.array([[arm.means_by_type[label][metric] for label in types] for arm in comparison.arms])
    shades = (values - values.min()) / (np.ptp(values) or 1)
    return [list(zip(row, shade, strict=True)) for row, shade in zip(values, shades, strict=True)]


def _disagreements(comparison: Comparison) -> list[dict[str, Any]]:
    """The rows on which the shown summaries score furthest apart, leaving out the baseline where models remain."""
    models = [arm for arm in comparison.arms if not arm.baseline]
    rivals = models if len(models) > 1 else comparison.arms
    spreads = np.ptp([arm.sample.scores[0] for arm in rivals], axis=0)
    return [
        {
            "row": comparison.arms[0].lines[place],
            "doc_type": doc_type_of(comparison.arms[0].lines[place]),
            "spread": spreads[place],
            "summaries": [(arm.label, arm.lines[place]) for arm in comparison.arms],
        }
        for place in np.argsort(-spreads, kind="stable")[:MOST_EXAMPLES]
    ]
