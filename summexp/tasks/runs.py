"""List the experiment's sweeps and runs, with their scores and sizes."""

from summexp.config import Config
from summexp.metrics.registry import METRICS
from summexp.report.inventory import runs_text
from summexp.terminal import show
from summexp.tracking.inventory import StoredRun, list_runs
from summexp.tracking.liveness import end_dead_runs
from summexp.tracking.store import open_store


def run(config: Config) -> list[StoredRun]:
    store = open_store(config.tracking, create=False)
    store.require_experiment()
    end_dead_runs(store)
    runs = list_runs(store)
    show(runs_text(runs, METRICS[config.compare.metric]))
    return runs
