"""Everything about a job that can be known before a model is loaded, its identity included."""

import logging
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from hydra.core.hydra_config import HydraConfig

from summexp.analysis.factors import join_types
from summexp.config import Config, flatten, groups, recomposed, typed_config, typed_keys
from summexp.corpus.reading import describe_source
from summexp.corpus.selection import digest, doc_types, label_key
from summexp.corpus.settings import as_list
from summexp.experiment.chosen import chosen_model
from summexp.experiment.naming import model_label
from summexp.experiment.rows import JobRows, choose_rows
from summexp.metrics.scorers import scorers
from summexp.models.checkpoints import Checkpoint, resolve_checkpoint
from summexp.models.device import resolve_precision
from summexp.tracking.identity import identify, scoring_code, training_code
from summexp.tracking.stored import StoredModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    config: Config  # as it takes effect
    rows: JobRows
    label: str = "lead"  # the model's name in a comparison
    checkpoint: Checkpoint | None = None  # None for the lead baseline
    stored: StoredModel | None = None  # what task=evaluate scores, if `run` is set

    @property
    def trains(self) -> bool:
        return self.config.task.name == "train" and self.checkpoint is not None

    @cached_property
    def training_id(self) -> str:
        """Of the weights. Names and paths are left out: only content counts."""
        if self.checkpoint is None:
            return identify(lead=digest(self.rows.train))
        if not self.trains:
            return identify(checkpoint=self.checkpoint.fingerprint, cap_from=digest(self.rows.train))
        return identify(
            checkpoint=self.checkpoint.fingerprint,
            max_tokens=self.config.model.max_tokens,
            settings=self._loss() | self._training(),
            seed=self.config.seed,
            rows=[digest(self.rows.train), digest(self.rows.validation)],
            code=training_code(),
        )

    @cached_property
    def job_id(self) -> str:
        """Of the scores."""
        config = self.config
        model = [config.model.max_tokens, config.train.precision, self._loss(), self._decoding()]
        return identify(
            training=self.training_id,
            model=model if self.checkpoint else None,
            split=config.eval.split,
            rows={split: digest(rows) for split, rows in self.rows.scored.items()},
            code=scoring_code(),
            scorers={scorer.name: scorer.identity(config.eval) for scorer in scorers(config.eval)},
        )

    def arm_settings(self) -> dict[str, str]:
        """The settings that take effect, without the seed. Runs that agree on them are one arm of a comparison."""
        config = self.config
        settings: dict[str, Any] = {"model.name": self.label}
        if self.trains or self.checkpoint is None:
            settings |= {
                "data.path": ",".join(as_list(config.data.path)) or "starter",
                "data.doc_type": self._trained_types(),
                "data.max_train_rows": config.data.max_train_rows,
                "data.train_rows": digest(self.rows.train),
            }
        if self.checkpoint:
            settings |= {
                "task": "stored" if self.stored else config.task.name,
                "model.checkpoint": config.model.checkpoint,
                "model.revision": self.checkpoint.fingerprint,
                "model.max_tokens": config.model.max_tokens,
            }
            settings |= self._loss() | self._training() if self.trains else {}
            if self.stored and self.stored.record:
                settings |= self.stored.record.job["settings"]
            settings |= self._decoding() | {"eval.precision": config.train.precision, "code": scoring_code()}
        return {key: str(value) for key, value in settings.items()}

    def params(self) -> dict[str, Any]:
        sections = ("task", "seed", "run", "data", "model", "loss", "train", "eval", "decode")
        params = flatten({name: values for name, values in asdict(self.config).items() if name in sections})
        params |= {"doc_type.name": self.config.doc_type.name, "data.digest": self.rows.digest}
        return params | ({"model.revision": self.checkpoint.fingerprint} if self.checkpoint else {})

    def _trained_types(self) -> str:
        """As the data spells them, however they were typed."""
        typed = set(map(label_key, as_list(self.config.data.doc_type)))
        return join_types(doc_types(self.rows.train)) if typed and "all" not in typed else "all"

    def _loss(self) -> dict[str, Any]:
        return {"loss.doc_weight": self.config.loss.doc_weight} if self.config.model.family == "gpt2" else {}

    def _training(self) -> dict[str, Any]:
        return {key: value for key, value in flatten(self.config.train, "train").items() if key != "train.save_every_s"}

    def _decoding(self) -> dict[str, Any]:
        return flatten(self.config.decode, "decode")


def plan_job(config: Config) -> Plan:
    stored = None if config.run is None else chosen_model(config)
    if stored:
        config = _as_stored(config, stored)
    rows = choose_rows(config, stored.record.trained_on() if stored and stored.record else ())
    if config.model.family == "lead":
        return Plan(config, rows)
    checkpoint = resolve_checkpoint(str(stored.folder if stored else config.model.checkpoint))
    if checkpoint.family != config.model.family:
        config = _with_family(config, checkpoint.family)
    config = replace(config, train=replace(config.train, precision=resolve_precision(config.train.precision)))
    return Plan(config, rows, model_label(config), checkpoint, stored)


def _as_stored(config: Config, stored: StoredModel) -> Config:
    """A stored model is described by the settings that made it, not by this command's defaults."""
    if stored.record is None:
        model = replace(config.model, name=stored.folder.resolve().name, checkpoint=str(stored.folder))
        return replace(config, model=model, decode=stored.decode)
    made = typed_config(stored.record.job["config"])
    data = config.data
    if "data.path" not in typed_keys():
        data = replace(data, path=made.data.path, columns=made.data.columns, encoding=made.data.encoding)
        log.info("Scoring on the run's own data, %s. data.path names other rows.", describe_source(data))
    return replace(
        config,
        data=data,
        run=stored.record.id,
        seed=made.seed,
        model=made.model,
        loss=made.loss,
        train=replace(made.train, precision=config.train.precision),
        decode=stored.decode,
    )


def _with_family(config: Config, family: str) -> Config:
    """`model.checkpoint` alone may name the other family, whose model then replaces a built-in one."""
    if config.run:
        return replace(config, model=replace(config.model, family=family))
    built_in = HydraConfig.get().runtime.choices["model"] in groups()["model"]
    return recomposed(*([f"model={family}"] if built_in else []), f"model.family={family}")
