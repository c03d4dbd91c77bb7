"""Compare earlier runs: those of `compare.runs`, or the latest sweep's."""

from summexp.config import Config, job_dir
from summexp.corpus.settings import as_list, local_path
from summexp.errors import UserError
from summexp.experiment.reporting import report
from summexp.tracking.liveness import end_dead_runs
from summexp.tracking.records import jobs_of
from summexp.tracking.store import open_store


def run(config: Config) -> None:
    store = open_store(config.tracking, create=False)
    end_dead_runs(store)
    jobs = jobs_of(store, as_list(config.compare.runs))
    if not any(record.finished for record in jobs):
        raise UserError("None of those jobs finished, so there is nothing to compare. Name others with compare.runs.")
    report(jobs, config.compare, local_path(config.output) if config.output else job_dir())
