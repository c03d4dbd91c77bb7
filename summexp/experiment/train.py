"""The first stage: fine-tune a model, unless a finished run stores the same one."""

import gc
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from summexp.corpus.rows import Row
from summexp.corpus.selection import digest
from summexp.corpus.trained_on import TrainedOn
from summexp.corpus.writing import atomic_write
from summexp.errors import UserError
from summexp.experiment.predict import ModelSystem
from summexp.experiment.stages import StageInputs, Stages
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.manifest import Base
from summexp.models.model import Model
from summexp.models.prompts import Example
from summexp.models.settings import TrainSettings
from summexp.tracking.mlflow_model import weights_folder

if TYPE_CHECKING:
    from summexp.tracking.records import Record

log = logging.getLogger(__name__)

STATE_DIR = Path(".summexp")


@dataclass(frozen=True)
class TrainInputs(StageInputs):
    VERSION = 1

    checkpoint: str  # its revision, with its folder if an adapter will point there
    template: str
    max_tokens: int
    settings: TrainSettings
    doc_weight: float
    seed: int
    train_rows: str  # a digest
    validation_rows: str
    device: str


class Trainer:
    """A training that is ready to run. Until the job is stored, its state and then its model wait in `state_dir`."""

    def __init__(
        self,
        untrained: ModelSystem,
        settings: TrainSettings,
        doc_weight: float,
        seed: int,
        rows: Sequence[Row],
        validation: Sequence[Row],
    ) -> None:
        self._untrained, self._settings, self._rows, self._validation = untrained, settings, rows, validation
        self._model = untrained.model
        checkpoint = self._model.checkpoint
        needs_folder = settings.lora_rank and not checkpoint.hub_id
        self.inputs = TrainInputs(
            checkpoint=f"{untrained.weights} {checkpoint.folder}" if needs_folder else untrained.weights,
            template=self._model.manifest.template,
            max_tokens=self._model.manifest.max_tokens,
            settings=replace(settings, save_every_s=0),
            doc_weight=doc_weight,
            seed=seed,
            train_rows=digest(rows),
            validation_rows=digest(validation),
            device=untrained.device,
        )
        self.state_dir = STATE_DIR / self.inputs.key
        self.model_dir = self.state_dir / "model"  # the MLflow model
        self.log_metrics: Callable[[dict[str, float], int], None] = lambda metrics, step: None
        self.shared_with: Record | None = None  # the run that stores the model, if this job did not train it
        self.weights = ""  # the trained model's revision

    def train(self, stages: Stages) -> ModelSystem:
        key, folder = self.inputs.key, weights_folder(self.model_dir)
        if owner := stages.find_model(key):
            log.info("Using the model that run %s trained.", owner.id)
            self.shared_with, self.weights = owner, owner.stages[key]["weights"]
            return self._untrained.with_weights(self.weights, owner.model_folder)
        finished = self.state_dir / "trained.json"
        if finished.exists():
            log.info("Training had finished before the interruption, so only the scoring is left.")
            result = json.loads(finished.read_bytes())
            for metrics, step in result["points"]:
                self.log_metrics(metrics, step)
        else:
            result = self._fit(folder)
            # Only now is the model whole, so the state that could make it again stays until here.
            with atomic_write(finished) as file:
                json.dump(result, file)
        for leftover in self.state_dir.glob("state.*"):
            leftover.unlink()
        self._write_settings(folder)  # an interrupted job may have had other decoding settings
        self.log_metrics({f"train/{name}": value for name, value in result["totals"].items()}, 0)
        self.weights = result["weights"]
        stages.results[key], stages.computed = {"weights": self.weights}, True
        return self._untrained.with_weights(self.weights, lambda: folder)

    def _fit(self, folder: Path) -> dict[str, Any]:
        examples = usable_examples(self._model, self._rows)
        validation = [each for each in self._model.prompter.examples(self._validation) if each]
        if self._settings.epochs > 1 and not validation:
            raise UserError("Choosing the best epoch needs validation rows that fit. Add some, or set train.epochs=1.")
        log.info("Training on %s rows (%s, %s).", f"{len(examples):,}", self.inputs.device, self._settings.precision)

        from summexp.engine.training import Training  # TensorFlow, which a job that is reused does without

        folder.mkdir(parents=True, exist_ok=True)
        checkpoint, inputs = self._model.checkpoint, self.inputs
        progress = Training(checkpoint, examples, validation, self._settings, inputs.doc_weight, inputs.seed).run(
            self.state_dir, folder, self.log_metrics
        )
        gc.collect()  # Keras layers form cycles, which would keep the weights in memory beside the next stage's
        self._write_settings(folder)
        (TrainedOn.read(checkpoint.folder) | TrainedOn.of(row.document for row in self._rows)).write(folder)
        tokens, cuts = self._settings.epochs * sum(map(len, examples)), [each.tokens_cut for each in examples]
        totals = {
            "tokens_per_s": tokens / progress.seconds,
            "tokens": tokens,
            "seconds": progress.seconds,
            "best_epoch": progress.best_epoch,
            "rows": len(examples),
            "skipped_rows": len(self._rows) - len(examples),
            "shortened_rows": sum(map(bool, cuts)),
            "tokens_cut": sum(cuts),
        }
        return {"weights": resolve_checkpoint(folder).revision, "points": progress.points, "totals": totals}

    def _write_settings(self, folder: Path) -> None:
        checkpoint, base = self._model.checkpoint, None
        if self._settings.lora_rank:
            base = Base(checkpoint.hub_id or str(checkpoint.folder), checkpoint.revision)
        replace(self._model, manifest=replace(self._model.manifest, base=base)).write_settings(folder)


def usable_examples(model: Model, rows: Sequence[Row]) -> list[Example]:
    """Says what had to be cut or left out, and refuses data that would mostly be wasted."""
    examples = [each for each in model.prompter.examples(rows) if each]
    # A summary that the model could never write in full, after a fraction of its document, teaches it nothing.
    whole = sum(len(each.summary) <= model.prompter.largest_cap or not each.tokens_cut for each in examples)
    if whole * 2 < len(rows):
        raise UserError(
            f"{len(rows) - whole:,} of the {len(rows):,} training rows have a summary that leaves too little room for "
            f"its document in {model.manifest.max_tokens:,} tokens. Check data.columns.summary, raise "
            "model.max_tokens if you set it, or choose a model that reads more, such as model=t5 or model=smollm2."
        )
    if skipped := len(rows) - len(examples):
        log.warning("%d training rows were skipped: their summaries leave no room for a document.", skipped)
    if cuts := [each.tokens_cut for each in examples if each.tokens_cut]:
        log.warning(
            "%d of %d training documents were too long, and %s tokens were cut.", len(cuts), len(rows), f"{sum(cuts):,}"
        )
    return examples
