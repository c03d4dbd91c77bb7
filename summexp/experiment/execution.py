"""Run one job as an MLflow run, doing only the work that no finished run has done."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from summexp.corpus.reading import describe_source
from summexp.corpus.selection import digest
from summexp.experiment.plan import Plan
from summexp.experiment.rows import document_prints
from summexp.tracking import tags
from summexp.tracking.jobs import TrackedRun, tracked_job
from summexp.tracking.mlflow_model import describe_model
from summexp.tracking.records import CURVE, Record, find_job, find_training

if TYPE_CHECKING:
    from summexp.models.summarizer import Summarizer

log = logging.getLogger(__name__)

STATE_DIR = Path(".summexp")


def run_job(plan: Plan, name: str, folder: Path, sweep: str | None) -> str:
    """Give the id of the job's finished run. Its files are also left in `folder`."""
    with _training_state(plan) as state, tracked_job(plan.config.tracking, name, plan.params(), "job", sweep) as run:
        _execute(plan, run, state, folder)
    return run.id


@contextmanager
def _training_state(plan: Plan) -> Iterator[Path]:
    """The folder of this training's saved state, held by one process at a time and removed once the job is stored.

    A parallel job that needs the same model waits here, and then finds it finished.
    """
    state = STATE_DIR / plan.training_id
    if not plan.trains:
        yield state
        return
    lock = FileLock(state.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Another job is training the same model. Waiting for it.")
        lock.acquire()
    try:
        if plan.config.force:
            shutil.rmtree(state, ignore_errors=True)
        yield state
        shutil.rmtree(state, ignore_errors=True)
    finally:
        lock.release()


def _execute(plan: Plan, run: TrackedRun, state: Path, folder: Path) -> None:
    _describe(plan, run, folder)
    # A forced sweep ignores earlier runs, but its own identical jobs still share their work.
    within = (run.parent or run.id) if plan.config.force else None
    trained = find_training(run.store, plan.training_id, within) if plan.trains else None
    done = find_job(run.store, plan.job_id, within) if trained or not plan.trains else None
    if trained:
        _share_training(trained, run)
    if done:
        if plan.checkpoint:
            log.info("Reused the results of run %s. force=true runs it anew.", done.id)
        run.set_tags({tags.REUSED_FROM: done.tags.get(tags.REUSED_FROM, done.id)})
        copied = {k: v for k, v in done.metrics.items() if not (k.startswith("train/") or (trained and k == CURVE))}
        run.log_metrics(copied)
        shutil.copyfile(done.artifact(tags.PREDICTIONS), folder / tags.PREDICTIONS)
    else:
        _score(plan, _model(plan, run, state, trained), run, folder)
    run.log_artifact(folder / tags.PREDICTIONS)
    if plan.trains and not trained:
        (folder / tags.TRAINED_ON).write_text("\n".join(document_prints(plan.rows.train)), encoding="utf-8")
        run.log_artifact(folder / tags.TRAINED_ON)
        describe_model(state / "model", run.id)
        run.log_folder(state / "model", tags.MODEL)
        run.set_tags({tags.TRAINING_ID: plan.training_id, tags.MODEL_RUN: run.id})
    elif plan.stored and plan.stored.record:
        run.set_tags({tags.MODEL_RUN: plan.stored.record.tags[tags.MODEL_RUN]})


def _describe(plan: Plan, run: TrackedRun, folder: Path) -> None:
    config, rows = plan.config, plan.rows
    digests = {split: digest(scored) for split, scored in rows.scored.items()}
    run.set_tags({tags.JOB_ID: plan.job_id, tags.VALIDATION_ROWS: digests.get("validation", "")})
    run.log_dataset(describe_source(config.data), rows.digest, "training" if plan.trains else "evaluation")
    run.log_metrics({"data/set_aside_rows": rows.set_aside, "data/skipped_rows": rows.skipped})
    if rows.set_aside and plan.checkpoint:
        log.warning("%d rows were set aside, so that no training document or term is scored.", rows.set_aside)
    unrelated = ("teacher", "generate", "doc_type", "tracking")
    job = {
        "config": {name: values for name, values in asdict(config).items() if name not in unrelated},
        "settings": plan.arm_settings(),
        "seed": config.seed,
        "family": config.model.family,
        "split": config.eval.split,
        "rows_digest": digests[config.eval.split],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / tags.JOB).write_text(json.dumps(job, indent=1), encoding="utf-8")
    run.log_artifact(folder / tags.JOB)


def _share_training(trained: Record, run: TrackedRun) -> None:
    """Link the run to the one that stores its model, and copy that one's learning curve."""
    run.set_tags({tags.MODEL_RUN: trained.id})
    for step, value in trained.curve():
        run.log_metrics({CURVE: value}, step)


def _model(plan: Plan, run: TrackedRun, state: Path, trained: Record | None) -> "Summarizer | None":
    if plan.checkpoint is None:
        return None
    # These import TensorFlow, which a reused job and the baseline do without.
    from summexp.experiment.training import train_model
    from summexp.models.summarizer import Summarizer

    precision = plan.config.train.precision
    if trained:
        log.info("Using the model that run %s trained.", trained.id)
        model = Summarizer.load(trained.model_folder(), precision)
    elif plan.trains:
        model = train_model(plan, state, run.log_metrics)
    else:
        model = Summarizer.load(plan.checkpoint.folder, precision, plan.config.model.max_tokens)
    run.set_tags({"device": model.device, "precision": model.precision})
    return model


def _score(plan: Plan, model: "Summarizer | None", run: TrackedRun, folder: Path) -> None:
    # The stemmer takes a second to import, which a reused job need not pay.
    from summexp.experiment.scoring import score_model

    metrics, lines = score_model(plan, model)
    run.log_metrics(metrics)
    with (folder / tags.PREDICTIONS).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
