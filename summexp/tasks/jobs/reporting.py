"""What is shown and written when jobs end."""

from collections.abc import Sequence
from pathlib import Path

from summexp.config import Config
from summexp.report.comparison import write_report
from summexp.report.jobs import JobLine, print_jobs
from summexp.report.terminal import print_comparison
from summexp.scoring.comparison import compare
from summexp.scoring.settings import CompareSettings
from summexp.tracking import tags
from summexp.tracking.jobs import TrackedRun
from summexp.tracking.records import Record, children, get_record
from summexp.tracking.store import open_store


def report(jobs: Sequence[Record], settings: CompareSettings, folder: Path) -> list[Path]:
    """Print the jobs and their comparison, and write the report's files to `folder`."""
    print_jobs([_line(record) for record in jobs])
    comparisons = compare([record.result() for record in jobs if record.finished], settings)
    print_comparison(comparisons)
    files = write_report(comparisons, folder, [(record.name, _cause(record)) for record in jobs if not record.finished])
    print(f"\nReport: {files[0]}")
    return files


def report_sweep(sweep: TrackedRun, settings: CompareSettings, folder: Path) -> None:
    jobs = children(sweep.store, sweep.id)
    for file in report(jobs, settings, folder):
        sweep.log_artifact(file)
    print(f"Runs:   {sweep.store.how_to_browse()}")
    if any(record.finished and tags.MODEL_RUN in record.tags for record in jobs):
        print("Next:   task=summarize run=best input=FILE, or task=export run=best output=FOLDER")


def report_single(config: Config, run_id: str, folder: Path) -> None:
    store = open_store(config.tracking)
    record = get_record(store, run_id)
    for file in report([record], config.compare, folder):
        store.client.log_artifact(run_id, str(file))
    print(f"Runs:   {store.how_to_browse()}")
    if tags.MODEL_RUN in record.tags:
        print(f"Next:   task=summarize run={run_id} input=FILE")


def _cause(record: Record) -> str:
    return record.tags.get(tags.ERROR, f"It is {record.status.lower()}.")


def _line(record: Record) -> JobLine:
    if not record.finished:
        return JobLine(record.name, record.id, record.status.lower(), cause=_cause(record))
    worked = "trained" if tags.TRAINING_ID in record.tags else "scored"
    state = "reused" if tags.REUSED_FROM in record.tags else worked
    return JobLine(record.name, record.id, state, record.metrics[f"{record.job['split']}/rougeL"])
