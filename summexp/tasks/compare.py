"""Compare earlier runs: those of `compare.runs`, or the latest sweep's."""

from datetime import datetime
from pathlib import Path

from summexp.config import Config, job_dir
from summexp.corpus.settings import as_list, local_path
from summexp.errors import UserError
from summexp.experiment.reporting import lacks_its_report, report, report_new_jobs
from summexp.experiment.results import Results
from summexp.tracking.liveness import end_dead_runs
from summexp.tracking.lookup import jobs_of
from summexp.tracking.records import get_record
from summexp.tracking.store import open_store


def run(config: Config) -> Results:
    store = open_store(config.tracking, create=False)
    end_dead_runs(store)
    named = as_list(config.compare.runs)
    jobs = jobs_of(store, named)
    if not any(record.finished for record in jobs):
        raise UserError("None of those jobs finished, so there is nothing to compare. Name others with compare.runs.")
    if len(named) == 1 and not config.output and lacks_its_report(parent := get_record(store, named[0]), jobs):
        return report_new_jobs(config, parent.id, _own_folder())
    return report(jobs, config, local_path(config.output) if config.output else _own_folder(), store)


def _own_folder() -> Path:
    """Hydra makes no folder for this task unless told to, so that `output` is the only place that is written to."""
    return job_dir() if job_dir() != Path.cwd() else Path(f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S.%f}").resolve()
