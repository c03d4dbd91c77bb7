"""A report's numbers as CSV files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from summexp.analysis.comparison import Comparison
from summexp.analysis.wording import gap_bounds, mean_bounds
from summexp.corpus.writing import write_csv
from summexp.metrics.registry import METRICS

_WHERE = ["split", "rows_digest"]
_ARM_COLUMNS = [*_WHERE, "rank", "arm", "seeds", "rows", "metric", "mean", "low", "high", *METRICS, "runs"]
_ARM_COLUMNS += ["validation", "chosen"]
_PAIR_COLUMNS = [*_WHERE, "metric", "first", "second", "on", "gap", "low", "high", "p_value", "detected", "detectable"]
_PAIR_COLUMNS += ["question", "finding", "low_as_trained", "high_as_trained"]
_TYPE_COLUMNS = [*_WHERE, "arm", "doc_type", "rows", *METRICS]


def write_tables(comparisons: Sequence[Comparison], folder: Path) -> list[Path]:
    keys = sorted({key for comparison in comparisons for arm in comparison.arms for key in arm.settings})
    tables = {
        folder / "report.csv": ([*_ARM_COLUMNS, *keys], _arm_records),
        folder / "report_pairs.csv": (_PAIR_COLUMNS, _pair_records),
        folder / "report_by_type.csv": (_TYPE_COLUMNS, _type_records),
    }
    for path, (columns, records) in tables.items():
        write_csv(path, columns, (_where(each) | record for each in comparisons for record in records(each)))
    return list(tables)


def _where(comparison: Comparison) -> dict[str, Any]:
    return {"split": comparison.split, "rows_digest": comparison.rows_digest, "metric": comparison.metric.name}


def _arm_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for standing in comparison.ranking:
        arm, mean = standing.arm, standing.mean
        low, high = mean_bounds(mean, comparison.metric) if mean else (None, None)
        yield {
            **arm.settings,
            **arm.means,
            "rank": standing.rank,
            "arm": arm.label,
            "seeds": len(arm.runs),
            "rows": comparison.rows,
            "mean": mean.value if mean else None,
            "low": low,
            "high": high,
            "runs": " ".join(run.run_id for run in arm.runs),
            "validation": arm.validation(comparison.choice_metric.name),
            "chosen": arm.chosen.run_id if arm.chosen else None,
        }


def _pair_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for pair in comparison.pairs:
        gap = pair.gap
        low, high = gap_bounds(gap, comparison.metric)
        low_as_trained, high_as_trained = gap_bounds(gap.as_trained, comparison.metric)
        yield {
            "first": pair.first,
            "second": pair.second,
            "on": pair.rows,
            "gap": gap.value,
            "low": low,
            "high": high,
            "p_value": gap.p_value,
            "detected": gap.significant,
            "detectable": gap.detectable if math.isfinite(gap.detectable) else None,
            "question": pair.topic,
            "finding": pair.finding.value,
            "low_as_trained": low_as_trained,
            "high_as_trained": high_as_trained,
        }


def _type_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for arm in comparison.arms:
        for doc_type, means in arm.means_by_type.items():
            yield {"arm": arm.label, "doc_type": doc_type, "rows": comparison.rows_by_type[doc_type], **means}
