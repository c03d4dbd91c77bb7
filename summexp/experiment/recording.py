"""Runs a planned job as an MLflow run, and stores what it gave."""

import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from summexp.analysis.wording import counted
from summexp.corpus.reading import describe_source
from summexp.corpus.selection import digest
from summexp.errors import StoreUnavailableError
from summexp.experiment.browsing import job_description
from summexp.experiment.description import job_file, params_of
from summexp.experiment.job import ScoredSplit, run_job
from summexp.experiment.plan import Plan
from summexp.experiment.stages import Stages
from summexp.experiment.train import Trainer
from summexp.metrics.predictions import Line, mean_scores
from summexp.report.predictions import write_predictions
from summexp.terminal import say_once
from summexp.tracking import tags
from summexp.tracking.jobs import Tags, TrackedRun, tracked_job
from summexp.tracking.lookup import find_stage, find_training
from summexp.tracking.mlflow_model import describe_model

log = logging.getLogger(__name__)

# These are nearly always zero, and are then left out so that they do not bury the scores in MLflow.
_COUNTERS = ("/set_aside_rows", "/skipped_rows", "/shortened_rows", "/tokens_cut", "/capped_outputs")


@dataclass(frozen=True)
class Placement:
    """What a job is called and where its results go."""

    name: str
    label: str  # of its model in a comparison
    folder: Path  # gets a copy of its files
    parent: str | None = None  # a sweep's run, or for a single job's baseline that job's
    axes: Sequence[str] = ()
    tags: Tags = ()


def record_job(plan: Plan, place: Placement) -> str:
    """Gives the id of the job's finished run."""
    config, trainer = plan.config, plan.trainer
    forced_by = (place.parent or str(place.folder)) if config.force else None
    with (
        _training_state(trainer.state_dir, forced_by) if trainer else nullcontext(),
        tracked_job(config.tracking, place.name, params_of(plan), "job", place.parent, place.tags) as run,
    ):
        _describe_rows(plan, run)
        # A forced sweep ignores earlier runs, but its own identical jobs still share their work.
        within = (place.parent or run.id) if config.force else None
        stages = Stages(partial(find_stage, run.store, within), partial(find_training, run.store, within))
        if trainer:
            trainer.log_metrics = partial(_log_metrics, run)
        splits = run_job(plan.job, stages)
        place.folder.mkdir(parents=True, exist_ok=True)
        for split, scored in splits.items():
            _store_split(plan, split, scored, run, place.folder)
        _present(plan, splits[config.eval.split].lines, run, place)
        _store_json(run, place.folder / tags.JOB, job_file(plan, place.label, place.axes))
        _store_json(run, place.folder / tags.STAGE_RESULTS, stages.results)
        _store_model(plan, run)
        run.set_tags({tags.STAGES: " ".join(stages.results)})
        if plan.system and not stages.computed:
            source = stages.sources[0]
            log.info("Reused the results of run %s. force=true runs it anew.", source.id)
            run.set_tags({tags.REUSED_FROM: source.tags.get(tags.REUSED_FROM, source.id)})
    return run.id


@contextmanager
def _training_state(state: Path, forced_by: str | None) -> Iterator[None]:
    """Holds a training's folder for one process at a time, and removes it once the job is stored.

    A parallel job that needs the same model waits here, and then finds it finished.
    """
    lock = FileLock(state.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Another job is training the same model. Waiting for it.")
        lock.acquire()
    try:
        # A forced job starts again, but only once: if a cluster queues it anew, it goes on.
        mark = state / "forced_by"
        if forced_by and not (mark.exists() and mark.read_text(encoding="utf-8") == forced_by):
            shutil.rmtree(state, ignore_errors=True)
            state.mkdir()
            mark.write_text(forced_by, encoding="utf-8")
        yield
        shutil.rmtree(state, ignore_errors=True)
    finally:
        lock.release()


def _log_metrics(run: TrackedRun, metrics: dict[str, float], step: int = 0) -> None:
    run.log_metrics({name: value for name, value in metrics.items() if value or not name.endswith(_COUNTERS)}, step)


def _describe_rows(plan: Plan, run: TrackedRun) -> None:
    rows = plan.rows
    run.set_tags({tags.VALIDATION_ROWS: digest(rows.scored["validation"]) if "validation" in rows.scored else ""})
    run.log_dataset(describe_source(plan.config.data), rows.digest, "training" if plan.trainer else "evaluation")
    _log_metrics(run, {"data/set_aside_rows": rows.set_aside + rows.seen, "data/skipped_rows": rows.skipped})
    if plan.system:
        run.set_tags({"device": plan.system.device, "precision": plan.system.precision})
        if rows.set_aside:
            reason = "so that no training document or term is scored"
            say_once(log, f"Set aside: {counted(rows.set_aside, 'row')}, {reason}.", logging.WARNING)
        if rows.seen:
            log.warning("Set aside: %s that this model was trained on before.", counted(rows.seen, "held-out row"))


def _store_split(plan: Plan, split: str, scored: ScoredSplit, run: TrackedRun, folder: Path) -> None:
    summaries, rows = scored.predictions.summaries, len(scored.lines)
    capped, in_parts = sum(each.capped for each in summaries), sum(each.in_parts for each in summaries)
    metrics = mean_scores(scored.lines) | scored.losses
    metrics |= {"rows": rows, "docs_per_s": rows / max(scored.predictions.seconds, 1e-9)}
    metrics |= {"capped_outputs": capped, "shortened_rows": in_parts}
    for share in {"capped", "shortened"} - {plan.config.compare.metric}:
        if not metrics[share]:
            del metrics[share]  # as its counter is left out
    named = {f"{split}/{name}": value for name, value in metrics.items()}
    if plan.trainer and tags.CURVE in named:  # that name is the learning curve's
        named[tags.FINAL_NLL] = named.pop(tags.CURVE)
    _log_metrics(run, named)
    path = folder / (tags.PREDICTIONS if split == plan.config.eval.split else tags.VALIDATION_PREDICTIONS)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in scored.lines)
    run.log_artifact(path)
    notes = [f"ROUGE-L {metrics['rougeL']:.4f} on {rows:,} {split} rows"]
    notes += [f"{capped:,} reached the output cap"] if capped else []
    notes += [f"{in_parts:,} too long to read at once, and summarized in parts"] if in_parts else []
    if plan.system:
        log.info("%s.", "; ".join(notes))


def _present(plan: Plan, lines: list[Line], run: TrackedRun, place: Placement) -> None:
    """For those who read the run in MLflow."""
    split, page = plan.config.eval.split, place.folder / tags.PREDICTION_PAGE
    write_predictions(lines, place.name, split, page)
    run.log_artifact(page)
    with suppress(StoreUnavailableError):  # only the store knows the experiment's id
        run.set_tags({tags.DESCRIPTION: job_description(run, lines, split, has_curves=bool(plan.trainer))})


def _store_json(run: TrackedRun, path: Path, content: object) -> None:
    path.write_text(json.dumps(content), encoding="utf-8")
    run.log_artifact(path)


def _store_model(plan: Plan, run: TrackedRun) -> None:
    """A run that did not train its model names the run that stores it."""
    trainer: Trainer | None = plan.trainer
    if trainer and trainer.shared_with:
        run.set_tags({tags.MODEL_RUN: trainer.shared_with.id})
        for step, value in trainer.shared_with.curve():
            run.log_metrics({tags.CURVE: value}, step)
    elif trainer:
        describe_model(trainer.model_dir, run.id)
        run.log_folder(trainer.model_dir, tags.MODEL)
        run.set_tags({tags.TRAINING_ID: trainer.inputs.key, tags.MODEL_RUN: run.id})
    elif plan.stored and plan.stored.record:
        run.set_tags({tags.MODEL_RUN: plan.stored.record.tags[tags.MODEL_RUN]})
