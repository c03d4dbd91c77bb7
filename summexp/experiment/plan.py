"""From a job's settings to the job itself. All that can be checked without a model's weights is checked here."""

import logging
from dataclasses import dataclass, replace

from summexp.config import Config, typed_keys
from summexp.corpus.settings import as_list
from summexp.corpus.trained_on import TrainedOn
from summexp.engine.device import Device, current_device
from summexp.engine.process import require_int8_backend
from summexp.errors import UserError
from summexp.experiment.chosen import as_stored, chosen_model
from summexp.experiment.job import Job, Split
from summexp.experiment.predict import ModelSystem, System
from summexp.experiment.rows import JobRows, choose_rows
from summexp.experiment.systems import ColumnSystem, LeadSystem, TeacherSystem
from summexp.experiment.train import Trainer
from summexp.metrics.scorers import scorers
from summexp.models.checkpoints import Checkpoint, resolve_checkpoint
from summexp.models.lead import Lead
from summexp.models.model import Model
from summexp.models.readability import require_readable
from summexp.models.settings import TrainSettings
from summexp.tracking.stored import StoredModel

log = logging.getLogger(__name__)

# With few rows, smaller batches give the optimizer enough steps.
_FEW_ROWS, _SMALL_BATCH, _USUAL_BATCH = 2000, 4, 8


@dataclass(frozen=True)
class Plan:
    config: Config  # as it takes effect, with the defaults that follow from the model and the data filled in
    rows: JobRows
    job: Job
    system: ModelSystem | None = None  # before any training; None without a checkpoint
    stored: StoredModel | None = None  # what task=evaluate scores, if `run` is set

    @property
    def trainer(self) -> Trainer | None:
        return self.job.subject if isinstance(self.job.subject, Trainer) else None

    @property
    def scores_stored_model(self) -> bool:
        """Whether it scores a model that summexp trained earlier, named by `run` or by `model.checkpoint`."""
        return bool(not self.trainer and self.system and self.system.model.checkpoint.manifest)


def plan_job(config: Config) -> Plan:
    for scorer in scorers(config.eval):
        scorer.identity(config.eval)  # a judge that cannot be fetched is found before the training, not after it
    if config.run is not None:
        return _plan_stored(config, chosen_model(config))
    if not config.model.has_checkpoint:
        return plan_without_model(config, choose_rows(config))
    choose_rows(config)  # a mistake in the data is found before a checkpoint is fetched
    checkpoint = resolve_checkpoint(str(config.model.checkpoint))
    rows = choose_rows(config, TrainedOn.read(checkpoint.folder))
    # An untuned checkpoint gets the room that it would have had after training, and a tuned one keeps its own.
    fitted_to = rows.train if config.task.name == "train" or not checkpoint.manifest else []
    model = Model.of(checkpoint, config.model.prompt, config.model.max_tokens, fitted_to, _device(config).memory)
    return _plan_model(config, rows, model.decoding_with(config.decode))


def plan_without_model(config: Config, rows: JobRows) -> Plan:
    system: System = LeadSystem(Lead.fit(rows.train))
    if config.model.family == "column":
        system = ColumnSystem(str(config.model.column))
    elif config.model.family == "teacher":
        system = TeacherSystem(config.teacher, config.generate)
    return Plan(config, rows, Job(system, _splits(config, rows, doc_weight=0)))


def _plan_stored(config: Config, stored: StoredModel) -> Plan:
    config = as_stored(config, stored)
    rows = choose_rows(config, stored.trained_on())
    retyped = any(key.startswith(("data.path", "data.columns")) for key in typed_keys())
    if stored.record and not retyped and stored.record.params.get("data.digest") != rows.digest:
        log.warning("That data has changed since the run, so these scores may not compare with the run's own.")
    return replace(_plan_model(config, rows, stored.model), stored=stored)


def _plan_model(config: Config, rows: JobRows, model: Model) -> Plan:
    checkpoint, device, trains = model.checkpoint, _device(config), config.task.name == "train"
    if trains and checkpoint.is_int8:
        raise UserError("An int8 export cannot be trained. Set model.checkpoint to an export in the default format.")
    model.limits(config.decode)  # an impossible output cap is refused before the training, not after it
    read = [*(rows.train if trains else []), *(row for split in rows.scored.values() for row in split)]
    places = [row.place or row.id for row in read]
    require_readable(model, [row.document for row in read] + [row.summary for row in read], places + places)
    if config.decode.precision == "int8" and not checkpoint.is_int8:
        require_int8_backend()
    settings = _train_settings(config, checkpoint, device, len(rows.train))
    described = replace(
        config.model,
        family=checkpoint.family.name,
        template=model.manifest.template,
        max_tokens=model.manifest.max_tokens,
    )
    config = replace(config, model=described, train=settings)
    precision = "int8" if checkpoint.is_int8 else device.precision(config.decode.precision or settings.precision)
    system = ModelSystem(model, checkpoint.revision, precision, device.kind)
    doc_weight = 0.0 if checkpoint.architecture.has_encoder else config.loss.doc_weight
    subject = Trainer(system, settings, doc_weight, config.seed, rows.train, rows.validation) if trains else system
    return Plan(config, rows, Job(subject, _splits(config, rows, doc_weight)), system)


def _splits(config: Config, rows: JobRows, doc_weight: float) -> dict[str, Split]:
    """Validation rows that only choose `run=best` are spared the costly work that this choice does not need."""
    needed = [name for name in as_list(config.eval.metrics) if name == config.compare.metric]
    spared = {name: Split(each, replace(config.eval, metrics=needed), None) for name, each in rows.scored.items()}
    return spared | {config.eval.split: Split(rows.scored[config.eval.split], config.eval, doc_weight)}


def _train_settings(config: Config, checkpoint: Checkpoint, device: Device, rows: int) -> TrainSettings:
    train, family = config.train, checkpoint.family
    full_rate = family.lr if config.model.lr is None else config.model.lr
    usual_rate = family.lora_lr if train.lora_rank and "model.lr" not in typed_keys() else full_rate
    # A row that is seen once cannot be learnt by heart, so dropout would only slow the learning.
    usual_dropout = checkpoint.architecture.dropout if train.epochs > 1 else 0.0
    return replace(
        train,
        lr=usual_rate if train.lr is None else train.lr,
        batch_size=train.batch_size or (_SMALL_BATCH if rows < _FEW_ROWS else _USUAL_BATCH),
        dropout=usual_dropout if train.dropout is None else train.dropout,
        precision=device.precision(train.precision),
    )


def _device(config: Config) -> Device:
    device = current_device()
    if config.resources.gpus and device.kind != "gpu":
        raise UserError(
            "This job asked for a GPU and can use none; its log has what the libraries said. Install the `cuda` extra "
            "(or `jax-cuda`, with KERAS_BACKEND=jax) and check the driver, or set resources.gpus=0."
        )
    return device
