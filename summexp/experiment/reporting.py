"""What is written, stored and shown when jobs end."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from summexp.analysis.comparison import Comparison, compare_runs
from summexp.config import Config, flatten
from summexp.report.comparison import write_report
from summexp.report.jobs import JobLine, jobs_text
from summexp.report.terminal import comparison_text
from summexp.terminal import printable
from summexp.tracking import tags
from summexp.tracking.jobs import TrackedRun
from summexp.tracking.records import Record, children, get_record
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import Store, open_store


@dataclass(frozen=True)
class Report:
    comparisons: list[Comparison]
    files: list[Path]  # the page comes first


def report(
    jobs: Sequence[Record], config: Config, folder: Path, store: Store, keep: Callable[[Path], object] | None = None
) -> Report:
    """Write the jobs' report to `folder` and give each file to `keep`. Only then is it printed, which can fail."""
    lines = list(map(_line, jobs))
    comparisons = compare_runs([record.result() for record in jobs if record.finished], config.compare)
    to_store = _overrides(config.tracking)
    files = write_report(comparisons, folder, [(line.name, line.cause) for line in lines if line.cause], to_store)
    if keep:
        for file in files:
            keep(file)
    places = f"Report: {printable(str(files[0]))}\nRuns:   {store.how_to_browse()}"
    _print(f"\n{jobs_text(lines)}\n{comparison_text(comparisons, to_store)}\n{places}")
    return Report(comparisons, files)


def report_sweep(sweep: TrackedRun, config: Config, folder: Path) -> Report:
    return report(children(sweep.store, sweep.id), config, folder, sweep.store, sweep.log_artifact)


def report_single(config: Config, run_id: str, folder: Path) -> Report:
    store = open_store(config.tracking)
    return report([get_record(store, run_id)], config, folder, store, partial(store.client.log_artifact, run_id))


def _overrides(tracking: TrackingSettings) -> list[str]:
    defaults = flatten(TrackingSettings(), "tracking")
    return [f"{key}={value}" for key, value in flatten(tracking, "tracking").items() if value != defaults[key]]


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        # A reader such as `head` has left. The jobs are none the worse, and Python must not fail at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _line(record: Record) -> JobLine:
    if not record.finished:
        status = record.status.lower()
        return JobLine(record.name, status, record.tags.get(tags.ERROR, f"It is {status}."))
    worked = "trained" if tags.TRAINING_ID in record.tags else "scored"
    return JobLine(record.name, "reused" if tags.REUSED_FROM in record.tags else worked)
