"""What is written, stored and shown when jobs end."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from summexp.analysis.comparison import compare_runs
from summexp.config import Config, flatten
from summexp.errors import StoreUnavailableError, UserError
from summexp.experiment.baseline import add_baselines
from summexp.experiment.browsing import show_in_mlflow
from summexp.experiment.results import Results
from summexp.report.comparison import write_report
from summexp.report.jobs import JobLine, jobs_text
from summexp.report.terminal import comparison_text
from summexp.terminal import printable, show
from summexp.tracking import tags
from summexp.tracking.liveness import LostJob, end_dead_runs, end_lost_job
from summexp.tracking.lookup import jobs_of
from summexp.tracking.pages import link
from summexp.tracking.records import Record, get_record
from summexp.tracking.results import results_of
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import Store, open_store


def report(jobs: Sequence[Record], config: Config, folder: Path, store: Store, parent: Record | None = None) -> Results:
    """Write the jobs' report to `folder` and, if there is one, to a run. Only then is it printed, which can fail."""
    lines = [_line(record) for record in jobs if tags.BASELINE not in record.tags] or list(map(_line, jobs))
    comparisons = compare_runs(results_of(store, jobs), config.compare)
    to_store = _overrides(config.tracking)
    files = write_report(comparisons, folder, [(line.name, line.cause) for line in lines if line.cause], to_store)
    if parent:
        for file in files:
            store.client.log_artifact(parent.id, str(file))
        show_in_mlflow(store, parent, comparisons, jobs_text(lines))
    # A run's own page would hide the ranking below its tags on a small screen.
    page = link(parent.experiment_id, parent.id, tags.REPORT) if parent else link(store.experiment_id)
    places = f"Report: {printable(str(files[0]))}\nRuns:   {store.how_to_browse(page)}"
    show(f"\n{jobs_text(lines)}\n{comparison_text(comparisons, to_store)}\n{places}")
    return Results(files[0], comparisons, jobs)


def report_new_jobs(config: Config, run_id: str, folder: Path, lost: Sequence[LostJob] = ()) -> Results:
    """Adds the baseline to a sweep or a single job that has just ended, and reports on them."""
    try:
        store = open_store(config.tracking)
        end_dead_runs(store)
        for job in lost:
            end_lost_job(store, run_id, job)
        if not (jobs := jobs_of(store, [run_id])):
            raise UserError("No job left a run, so there is no report.")
        add_baselines(jobs, config.tracking, run_id, folder)
        return report(jobs_of(store, [run_id]), config, folder, store, get_record(store, run_id))
    except StoreUnavailableError as error:
        command = shlex.join(["summexp", "task=compare", f"compare.runs={run_id}", *_overrides(config.tracking)])
        raise UserError(
            f"{error} No work is lost. Once it is back, this sends the records and reports: {command}"
        ) from None


def lacks_its_report(run: Record, jobs: Sequence[Record]) -> bool:
    """Whether it is a sweep or a single job that ran to its end while the store was away."""
    has_ended = tags.COMMAND in run.tags and run.status in ("FINISHED", "FAILED")
    return has_ended and not any(tags.BASELINE in job.tags for job in jobs) and not run.has(tags.REPORT)


def _overrides(tracking: TrackingSettings) -> list[str]:
    defaults = flatten(TrackingSettings(), "tracking")
    return [f"{key}={value}" for key, value in flatten(tracking, "tracking").items() if value != defaults[key]]


def _line(record: Record) -> JobLine:
    if not record.finished:
        status = record.status.lower()
        return JobLine(record.name, status, record.tags.get(tags.ERROR, f"It is {status}."))
    worked = "trained" if tags.TRAINING_ID in record.tags else "scored"
    return JobLine(record.name, "reused" if tags.REUSED_FROM in record.tags else worked)
