"""A sweep: its jobs are checked together, run under one parent run, and compared at the end."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from omegaconf import DictConfig

from summexp.config import SCORED_TASKS, Config, TaskSettings, typed_config
from summexp.corpus.selection import digest
from summexp.errors import UserError
from summexp.experiment.grid import add_doc_type_sweep, job_config, job_overrides, swept_keys
from summexp.experiment.naming import sweep_name
from summexp.experiment.rows import choose_rows
from summexp.models.settings import ModelSettings
from summexp.tracking import tags

if TYPE_CHECKING:
    from summexp.tracking.records import Record

log = logging.getLogger(__name__)

SWEEP_VARIABLE = "SUMMEXP_SWEEP"  # the parent run
SWEPT_VARIABLE = "SUMMEXP_SWEPT"  # the settings that vary


class Sweep:
    def __init__(self, config: Config, overrides: list[str], folder: Path, jobs: int) -> None:
        from summexp.tracking.jobs import TrackedRun

        self._config = config
        self._folder = folder
        self.run = TrackedRun(config.tracking, sweep_name(overrides), "sweep")
        self.run.log_params({"overrides": " ".join(overrides), "jobs": jobs})

    def finish(self, failed: bool) -> None:
        from summexp.experiment.reporting import report_sweep
        from summexp.tracking.liveness import end_dead_runs
        from summexp.tracking.records import children

        status = "FAILED"
        try:
            end_dead_runs(self.run.store)
            self._add_baselines(children(self.run.store, self.run.id))
            report_sweep(self.run, self._config, self._folder)
            status = "FAILED" if failed else "FINISHED"
        finally:
            self.run.end(status)

    def abandon(self) -> None:
        self.run.end("KILLED")

    def _add_baselines(self, jobs: list["Record"]) -> None:
        """Score the lead baseline on each set of rows that the sweep scored."""
        finished = [record for record in jobs if record.finished]
        covered = {record.job["rows_digest"] for record in finished if record.job["family"] == "lead"}
        # Training rows set the lead's length, so a job that trained on the mix is the best model for it.
        for record in sorted(finished, key=lambda record: record.job["settings"].get("data.doc_type") != "all"):
            if record.job["rows_digest"] not in covered:
                covered.add(record.job["rows_digest"])
                log.info("\nBaseline: lead")
                try:
                    self._add_baseline(record, self._folder / f"lead-{len(covered)}")
                except UserError as error:
                    log.warning("The report goes without this baseline. %s", error)

    def _add_baseline(self, beside: "Record", folder: Path) -> None:
        from summexp.experiment.execution import run_job
        from summexp.experiment.plan import Plan

        config = replace(
            typed_config(beside.job["config"]),
            task=TaskSettings("evaluate"),
            model=ModelSettings(name="lead", family="lead"),
            run=None,
            tracking=self._config.tracking,
        )
        scored_again = beside.job["config"]["run"] and tags.MODEL_RUN in beside.tags
        rows = choose_rows(config, beside.trained_on() if scored_again else ())
        if digest(rows.scored[config.eval.split]) != beside.job["rows_digest"]:
            raise UserError("The data changed during the sweep.")
        run_id = run_job(Plan(config, rows), "lead", folder, self.run.id)
        self.run.store.client.set_tag(run_id, tags.BASELINE, "true")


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
    sweep = Sweep(scored[0], list(values.hydra.overrides.task), Path(values.hydra.sweep.dir), len(configs))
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
            if config.model.checkpoint:
                resolve_checkpoint(config.model.checkpoint)
        except UserError as error:
            errors[needs] = error
        else:
            return
    raise next(iter(errors.values()))
