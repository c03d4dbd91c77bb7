"""A job from its config to its finished run."""

import logging
import os
from contextlib import suppress

from hydra.core.hydra_config import HydraConfig

from summexp.config import Config, flatten, job_dir
from summexp.experiment.naming import job_name
from summexp.experiment.plan import plan_job
from summexp.experiment.sweep import SWEEP_VARIABLE, SWEPT_VARIABLE

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    sweep = os.environ.get(SWEEP_VARIABLE)
    swept = os.environ[SWEPT_VARIABLE].split() if sweep else None
    hydra = HydraConfig.get()
    try:
        plan = plan_job(config)
    except Exception as error:
        if sweep:
            _record_failure(config, job_name(config, hydra.overrides.task, swept), sweep, error)
        raise
    source = plan.stored.record.name if plan.stored and plan.stored.record else ""
    name = job_name(plan.config, hydra.overrides.task, swept, source)
    log.info("%s", f"\nJob {int(hydra.job.num) + 1}: {name}" if sweep else name)

    # MLflow takes seconds to import, so it waits until the data and the checkpoint are known to be good.
    from summexp.experiment.execution import run_job

    run_id = run_job(plan, name, job_dir(), sweep)
    if not sweep:
        from summexp.experiment.reporting import report_single

        report_single(config, run_id, job_dir())


def _record_failure(config: Config, name: str, sweep: str, error: Exception) -> None:
    """A job that cannot even start still shows in its sweep, with the cause."""
    from summexp.tracking.jobs import tracked_job

    params = flatten({"seed": config.seed, "data": config.data, "model": config.model, "loss": config.loss})
    with suppress(type(error)), tracked_job(config.tracking, name, params, "job", sweep):
        raise error
