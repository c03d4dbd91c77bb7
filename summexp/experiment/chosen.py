"""The stored model that a command names."""

from summexp.config import Config, typed_keys, typed_values
from summexp.errors import UserError
from summexp.tracking.stored import BEST, StoredModel, find_model


def chosen_run(config: Config) -> str:
    if config.run is None and typed_keys() & {"model", "model.checkpoint"}:
        raise UserError(
            f"task={config.task.name} takes its model from `run`, not from `model`. "
            "Set run to best, a run's id or an exported folder."
        )
    return BEST if config.run is None else config.run


def chosen_model(config: Config) -> StoredModel:
    return find_model(chosen_run(config), config.tracking, typed_values("decode", config.decode))
