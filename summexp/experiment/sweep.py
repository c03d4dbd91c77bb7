"""A sweep: its jobs are checked together, run under one parent run, and compared at the end."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import DictConfig

from summexp.config import SCORED_TASKS, Config
from summexp.errors import UserError
from summexp.experiment.description import axes_of
from summexp.experiment.grid import add_doc_type_sweep, job_config, job_overrides, swept_keys
from summexp.experiment.naming import sweep_name
from summexp.experiment.rows import choose_rows
from summexp.tracking import tags

if TYPE_CHECKING:
    from summexp.experiment.results import Results

SWEEP_VARIABLE = "SUMMEXP_SWEEP"  # the parent run
SWEPT_VARIABLE = "SUMMEXP_SWEPT"  # the settings that vary


class Sweep:
    def __init__(self, config: Config, overrides: list[str], folder: Path, jobs: list[list[str]]) -> None:
        from summexp.tracking.jobs import TrackedRun

        self._config = config
        self._folder = folder
        self.run = TrackedRun(config.tracking, sweep_name(overrides), "sweep")
        self.run.log_params(
            {"overrides": " ".join(overrides), "jobs": len(jobs), "axes": " ".join(axes_of(swept_keys(jobs)))}
        )
        self.run.set_tags({tags.COMMAND: json.dumps(overrides)})

    def finish(self, failed: bool) -> "Results":
        from summexp.experiment.reporting import report_new_jobs

        status = "FAILED"
        try:
            results = report_new_jobs(self._config, self.run.id, self._folder)
            status = "FAILED" if failed else "FINISHED"
        finally:
            self.run.end(status)
        return results

    def abandon(self) -> None:
        self.run.end("KILLED")


def open_sweep(values: DictConfig) -> Sweep | None:
    """Check every job's settings, and start the parent run if the jobs score models."""
    if values.sweep_doc_types:
        add_doc_type_sweep(values)
    jobs = job_overrides(values)
    # A mistake in the last job is found now, not after hours of training.
    configs = [job_config(values, overrides) for overrides in jobs]
    scored = [config for config in configs if config.task.name in SCORED_TASKS]
    if not scored:
        return None
    if any(config.tracking != scored[0].tracking for config in scored):
        raise UserError("A sweep's runs are stored together, so tracking.uri and tracking.experiment take one value.")
    _require_one_viable(scored)
    sweep = Sweep(scored[0], list(values.hydra.overrides.task), Path(values.hydra.sweep.dir), jobs)
    # Every launcher composes its jobs with these overrides, so they reach other machines too.
    for name, value in ((SWEEP_VARIABLE, sweep.run.id), (SWEPT_VARIABLE, " ".join(swept_keys(jobs)))):
        values.hydra.overrides.hydra.append(f"++hydra.job.env_set.{name}='{value}'")
    return sweep


def _require_one_viable(configs: list[Config]) -> None:
    """Data or a checkpoint that would fail every job gets one message, before anything heavy is loaded."""
    from summexp.models.checkpoints import resolve_checkpoint

    errors: dict[str, UserError] = {}
    for config in configs:
        if config.run is not None:
            return  # its data and its model are known only to MLflow
        needs = repr((config.task, config.data, config.eval, config.model, config.train.epochs))
        if needs in errors:
            continue
        try:
            choose_rows(config)
            if config.model.has_checkpoint:
                resolve_checkpoint(str(config.model.checkpoint))
        except UserError as error:
            errors[needs] = error
        else:
            return
    raise next(iter(errors.values()))
