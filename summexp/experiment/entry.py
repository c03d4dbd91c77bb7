"""A job from its config to its finished run."""

import json
import logging
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig

from summexp.config import Config, flatten, job_dir
from summexp.experiment.description import axes_of
from summexp.experiment.naming import job_name, model_label
from summexp.experiment.plan import plan_job
from summexp.experiment.sweep import SWEEP_VARIABLE, SWEPT_VARIABLE
from summexp.terminal import command_arguments
from summexp.tracking import tags

if TYPE_CHECKING:
    from summexp.experiment.results import Results

log = logging.getLogger(__name__)


def run(config: Config) -> "Results | None":
    """A sweep's job gives nothing, since the sweep reports on all of them."""
    sweep = os.environ.get(SWEEP_VARIABLE)
    swept = os.environ[SWEPT_VARIABLE].split() if sweep else None
    hydra = HydraConfig.get()
    try:
        plan = plan_job(config)
    except Exception as error:
        if sweep:
            _record_failure(config, job_name(config, hydra.overrides.task, swept), sweep, error)
        raise
    label, record = model_label(plan.config, hydra.overrides.task), plan.stored and plan.stored.record
    source = record.name if record else label if plan.scores_stored_model else ""
    has_loss = bool(plan.system and not plan.system.model.prompter.has_encoder)
    name = job_name(plan.config, hydra.overrides.task, swept, source, has_loss)
    log.info("%s", f"\nJob {int(hydra.job.num) + 1}: {name}" if sweep else name)

    # MLflow takes seconds to import, so it waits until the data and the checkpoint are known to be good.
    from summexp.experiment.recording import Placement, record_job
    from summexp.experiment.reporting import report_new_jobs

    run_id = record_job(plan, Placement(name, label, job_dir(), sweep, axes_of(swept or []), _marks(sweep)))
    return None if sweep else report_new_jobs(config, run_id, job_dir())


def _marks(sweep: str | None) -> list[tuple[str, str]]:
    """The tags that say where a job stands: its place in its sweep, or the command that ran it alone."""
    from summexp.tracking.pages import colour

    hydra = HydraConfig.get()
    if sweep:
        return [(tags.JOB_NUMBER, str(hydra.job.num)), (tags.COLOUR, colour(sweep, int(hydra.job.num)))]
    return [(tags.COMMAND, json.dumps(command_arguments())), (tags.COLOUR, colour(str(job_dir())))]


def _record_failure(config: Config, name: str, sweep: str, error: Exception) -> None:
    """A job that cannot even start still shows in its sweep, with the cause."""
    from summexp.tracking.jobs import tracked_job

    params = flatten({"seed": config.seed, "data": config.data, "model": config.model, "loss": config.loss})
    with suppress(type(error)), tracked_job(config.tracking, name, params, "job", sweep, _marks(sweep)):
        raise error
