"""The tables of `task=runs` and `task=clean`."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rich.filesize import decimal

from summexp.analysis.wording import counted, score_text
from summexp.metrics.registry import Metric
from summexp.report.columns import aligned, joined

if TYPE_CHECKING:
    from summexp.tracking.inventory import StoredRun, StoredWeights

_LONGEST_NAME = 44


def runs_text(runs: Sequence["StoredRun"], metric: Metric) -> str:
    ids = {run.run_id for run in runs}
    in_sweep = {run.run_id: 0 for run in runs if run.kind == "sweep"}
    for run in runs:
        if run.parent in in_sweep:
            in_sweep[run.parent] += run.size
    columns = [
        aligned("Run", [run.run_id for run in runs], left=True),
        aligned("Name", ["  " * (run.parent in ids) + _fit(run.name) for run in runs], left=True),
        aligned(metric.title, [score_text(_score(run, metric), metric) for run in runs]),
        aligned("Validation", [score_text(run.validation.get(metric.name), metric) for run in runs]),
        aligned("Size", [decimal(run.size + in_sweep.get(run.run_id, 0)) for run in runs]),
        aligned("", [", ".join(_remarks(run, run.parent in ids)) for run in runs], left=True),
    ]
    models = sum(run.model_run == run.run_id for run in runs)
    total = f"{counted(len(runs), 'run')} with {counted(models, 'model')}: {decimal(sum(run.size for run in runs))}."
    return "\n".join(
        [*joined(columns), "", total + " task=clean frees the models that you do not keep." * (models > 1)]
    )


def _score(run: "StoredRun", metric: Metric) -> float | None:
    """A job's on the test rows, or a sweep's best arm's."""
    return run.metrics.get(f"{'best' if run.kind == 'sweep' else 'test'}/{metric.name}")


def _remarks(run: "StoredRun", is_child: bool) -> list[str]:
    remarks = [
        "" if is_child else f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}",
        "" if run.status == "FINISHED" else run.status.lower(),
        "run=best" * run.best,
        "model freed" * run.freed,
        f"model of {run.model_run[:8]}…" if run.model_run and run.model_run != run.run_id else "",
    ]
    return list(filter(None, remarks))


def models_text(models: Sequence["StoredWeights"]) -> str:
    """Those that stay come first, so that what goes stands above the question."""
    models = sorted(models, key=lambda model: not model.kept_for)
    columns = [
        aligned("Run", [model.run_id for model in models], left=True),
        aligned("Name", [_fit(model.name) for model in models], left=True),
        aligned("Size", [decimal(model.size) for model in models]),
        aligned("Model", [f"stays ({each.kept_for})" if each.kept_for else "goes" for each in models], left=True),
    ]
    return "\n".join(joined(columns))


def amount(models: Sequence["StoredWeights"]) -> str:
    return f"{counted(len(models), 'model')} ({decimal(sum(model.size for model in models))})"


def _fit(name: str) -> str:
    """A job's name ends with what tells it from the others, and a sweep's starts with that."""
    if name.startswith("sweep ") and len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 1]}…"
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half + 5]}…{name[6 - half :]}"
