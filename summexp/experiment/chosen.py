"""The stored model that a command names, with the settings that were typed for it."""

import logging
from dataclasses import asdict, replace
from typing import Any

from omegaconf import OmegaConf

from summexp.config import Config, flatten, typed_config, typed_keys, typed_values
from summexp.corpus.reading import describe_source
from summexp.tracking.stored import BEST, StoredModel, find_model

log = logging.getLogger(__name__)


def chosen_model(config: Config) -> StoredModel:
    changes = typed_values("decode", config.decode)
    if "decode" in typed_keys():
        changes |= {key: getattr(config.decode, key) for key in ("name", "clean", "beams")}
    run = BEST if config.run is None else config.run
    return find_model(run, config.tracking, changes, config.model.prompt, config.model.max_tokens)


def as_stored(config: Config, stored: StoredModel) -> Config:
    """A stored model is described by the settings that made it, but for those that this command typed."""
    config = replace(config, decode=stored.model.manifest.decode)
    if stored.record is None:
        folder = stored.model.checkpoint.folder
        return replace(config, model=replace(config.model, name=folder.name, family=None, checkpoint=str(folder)))
    made, typed = stored.record.job["config"], typed_keys()
    # The prompt and the context come from the model itself, and the rows to score are this command's choice.
    kept = {"seed": made["seed"], "model": made["model"] | {"template": None}, "loss": made["loss"]}
    kept["train"] = made["train"] | {"precision": config.train.precision}
    if "data.path" not in typed:
        kept["data"] = {key: value for key, value in made["data"].items() if key not in ("doc_type", "max_train_rows")}
    values: Any = OmegaConf.create(asdict(replace(config, run=stored.record.id)))
    for key, value in flatten(kept).items():
        if not any(key == name or key.startswith(f"{name}.") for name in typed - {"model"}):
            OmegaConf.update(values, key, value, merge=False)
    config = typed_config(values)
    if "data" in kept:
        log.info("Scoring on the run's own data, %s. data.path names other rows.", describe_source(config.data))
    return config
