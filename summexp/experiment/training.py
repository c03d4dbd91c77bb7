"""Fine-tune a job's model, or pick up the one that an interrupted job had finished."""

import json
import logging
from pathlib import Path

from summexp.corpus.writing import atomic_write
from summexp.experiment.plan import Plan
from summexp.models.manifest import write_decode_settings
from summexp.models.summarizer import Summarizer
from summexp.models.training import Log
from summexp.tracking.mlflow_model import weights_folder

log = logging.getLogger(__name__)


def train_model(plan: Plan, state: Path, log_metrics: Log) -> Summarizer:
    """Leave the trained model in `state / "model"`, where it waits until the job has been scored."""
    config, trained, weights = plan.config, state / "trained.json", weights_folder(state / "model")
    if trained.exists():
        log.info("Training had finished before the interruption, so only the scoring is left.")
        for metrics, step in json.loads(trained.read_bytes()):
            log_metrics(metrics, step)
        write_decode_settings(weights, config.decode)
        return Summarizer.load(weights, config.train.precision)

    points: list[tuple[dict[str, float], int]] = []

    def record(metrics: dict[str, float], step: int) -> None:
        points.append((metrics, step))
        log_metrics(metrics, step)

    assert plan.checkpoint is not None
    model = Summarizer.load(
        plan.checkpoint.folder, config.train.precision, config.model.max_tokens, config.train.dropout
    )
    model.limits(config.decode)  # an impossible output cap is refused before the training, not after it
    log.info("Training on %s rows (%s, %s).", f"{len(plan.rows.train):,}", model.device, model.precision)
    report = model.fit(
        plan.rows.train, plan.rows.validation, config.train, config.loss.doc_weight, config.seed, state / "fit", record
    )
    totals = {
        "tokens_per_s": report.tokens_per_s,
        "tokens": report.tokens,
        "seconds": report.seconds,
        "best_epoch": report.best_epoch,
        "rows": len(plan.rows.train) - report.skipped,
        "skipped_rows": report.skipped,
        "shortened_rows": report.shortened,
        "tokens_cut": report.tokens_cut,
    }
    record({f"train/{name}": value for name, value in totals.items()}, 0)
    if report.shortened:
        log.warning(
            "%d of %d training documents were too long for the model and lost %s tokens in all.",
            report.shortened,
            len(plan.rows.train),
            f"{report.tokens_cut:,}",
        )
    if report.skipped:
        log.warning("%d training rows were skipped: their summaries leave no room for a document.", report.skipped)
    model.save(weights, config.decode)
    with atomic_write(trained) as file:
        json.dump(points, file)
    return model
