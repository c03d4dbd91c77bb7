"""What is shown and written when jobs end."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from summexp.analysis.comparison import compare
from summexp.analysis.settings import CompareSettings
from summexp.config import Config, flatten
from summexp.report.comparison import write_report
from summexp.report.jobs import JobLine, print_jobs
from summexp.report.terminal import print_comparison
from summexp.tracking import tags
from summexp.tracking.jobs import TrackedRun
from summexp.tracking.records import Record, children, get_record
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import open_store


def report(jobs: Sequence[Record], settings: CompareSettings, folder: Path) -> list[Path]:
    """Print the jobs and their comparison, and write the report's files to `folder`."""
    print_jobs([_line(record) for record in jobs])
    comparisons = compare([record.result() for record in jobs if record.finished], settings)
    print_comparison(comparisons)
    files = write_report(comparisons, folder, [(record.name, _cause(record)) for record in jobs if not record.finished])
    print(f"\nReport: {files[0]}")
    return files


def report_sweep(sweep: TrackedRun, config: Config, folder: Path) -> None:
    jobs = children(sweep.store, sweep.id)
    for file in report(jobs, config.compare, folder):
        sweep.log_artifact(file)
    print(f"Runs:   {sweep.store.how_to_browse()}")
    if config.task.name == "train" and any(record.finished and tags.MODEL_RUN in record.tags for record in jobs):
        _print_next("best", config)


def report_single(config: Config, run_id: str, folder: Path) -> None:
    store = open_store(config.tracking)
    record = get_record(store, run_id)
    for file in report([record], config.compare, folder):
        store.client.log_artifact(run_id, str(file))
    print(f"Runs:   {store.how_to_browse()}")
    if tags.MODEL_RUN in record.tags:
        _print_next(run_id, config)


def _print_next(run: str, config: Config) -> None:
    defaults = flatten(TrackingSettings(), "tracking")
    changed = [
        f"{key}={value}" for key, value in flatten(config.tracking, "tracking").items() if value != defaults[key]
    ]
    print(f"Next:   {shlex.join(['summexp', 'task=summarize', f'run={run}', *changed])} input=FILE")


def _cause(record: Record) -> str:
    return record.tags.get(tags.ERROR, f"It is {record.status.lower()}.")


def _line(record: Record) -> JobLine:
    if not record.finished:
        return JobLine(record.name, record.id, record.status.lower(), cause=_cause(record))
    worked = "trained" if tags.TRAINING_ID in record.tags else "scored"
    state = "reused" if tags.REUSED_FROM in record.tags else worked
    return JobLine(record.name, record.id, state, record.metrics[f"{record.job['split']}/rougeL"])
