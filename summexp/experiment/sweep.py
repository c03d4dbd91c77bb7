"""A sweep: its jobs are checked together, run under one parent run, and compared at the end."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import DictConfig, open_dict

from summexp.config import SCORED_TASKS, Config
from summexp.errors import UserError
from summexp.experiment.description import axes_of
from summexp.experiment.duration import announce_duration
from summexp.experiment.grid import GridJob, swept_keys
from summexp.experiment.naming import job_name, sweep_name
from summexp.experiment.rows import choose_rows
from summexp.terminal import command_arguments
from summexp.tracking import tags

if TYPE_CHECKING:
    from summexp.experiment.results import Results

SWEEP_VARIABLE = "SUMMEXP_SWEEP"  # the parent run
SWEPT_VARIABLE = "SUMMEXP_SWEPT"  # the settings that vary


class Sweep:
    def __init__(self, config: Config, overrides: list[str], folder: Path, jobs: Sequence[GridJob]) -> None:
        from summexp.tracking.jobs import TrackedRun

        self._config, self._folder, self._jobs = config, folder, jobs
        self.swept = swept_keys(jobs)
        self.lost: dict[int, str] = {}  # by a job's number, why its worker gave no result
        self.run = TrackedRun(config.tracking, sweep_name(overrides, self.swept), "sweep")
        self.run.set_tags({tags.COMMAND: json.dumps(command_arguments())})
        self.run.log_params(
            {"overrides": " ".join(overrides), "jobs": len(jobs), "axes": " ".join(axes_of(self.swept))}
        )

    def finish(self, failed: bool) -> "Results":
        from summexp.experiment.reporting import report_new_jobs
        from summexp.tracking.liveness import LostJob

        lost = [
            LostJob(number, job_name(self._jobs[number].config, self._jobs[number].overrides, self.swept), cause)
            for number, cause in self.lost.items()
        ]
        try:
            return report_new_jobs(self._config, self.run.id, self._folder, lost)
        finally:
            self.run.end("FAILED" if failed else "FINISHED")

    def abandon(self, status: str) -> None:
        with suppress(OSError):  # a full disk may be the reason, and then the next command closes the run
            self.run.end(status)


def open_sweep(values: DictConfig, jobs: Sequence[GridJob]) -> Sweep | None:
    """Start the parent run, if the jobs score models."""
    scored = [job.config for job in jobs if job.config.task.name in SCORED_TASKS]
    if not scored:
        return None
    if any(config.tracking != scored[0].tracking for config in scored):
        raise UserError("A sweep's runs are stored together, so tracking.uri and tracking.experiment take one value.")
    _require_one_viable(scored)
    announce_duration(scored)
    sweep = Sweep(scored[0], list(values.hydra.overrides.task), Path(values.hydra.sweep.dir), jobs)
    for name, value in ((SWEEP_VARIABLE, sweep.run.id), (SWEPT_VARIABLE, " ".join(sweep.swept))):
        for job in jobs:
            with open_dict(job.values):
                job.values.hydra.job.env_set[name] = value
        # Hydra's own launchers compose each job again, with these overrides.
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
