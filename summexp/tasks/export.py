"""Write a stored model as a folder to take away."""

from pathlib import Path

from summexp.config import Config
from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.experiment.chosen import chosen_model
from summexp.experiment.exporting import export
from summexp.terminal import show


def run(config: Config) -> Path:
    if not config.output:
        raise UserError("task=export needs a folder to write. Add output=FOLDER.")
    target = local_path(config.output).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"output={config.output} exists and is not an empty folder. Name a new folder.")
    export(chosen_model(config), config.format, target)
    show(f"Exported to {target}")
    return target
