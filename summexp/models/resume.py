"""The state of an unfinished training, in one safetensors file that is replaced atomically."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from summexp.models.backend import ops

logger = logging.getLogger(__name__)

_FORMAT_VERSION = "1"


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_nll: float | None = None
    points: list[tuple[dict[str, float], int]] = field(default_factory=list)


class StateFile:
    """`recipe` identifies the training; a state left by another one is ignored."""

    def __init__(self, folder: Path, recipe: str, variables: Sequence[Any]) -> None:
        self._path, self._partial = folder / "state.safetensors", folder / "state.partial"
        self._identity = {"format_version": _FORMAT_VERSION, "recipe": recipe}
        self._variables = variables

    def save(self, progress: Progress, best_weights: Sequence[np.ndarray]) -> None:
        # Reshaping reads a variable without copying it.
        tensors = {f"live.{i}": np.asarray(ops.reshape(v.value, (-1,))) for i, v in enumerate(self._variables)}
        tensors |= {f"best.{i}": array for i, array in enumerate(best_weights)}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        save_file(tensors, self._partial, metadata=self._identity | {"progress": json.dumps(asdict(progress))})
        with self._partial.open("r+b") as file:
            os.fsync(file.fileno())
        self._partial.replace(self._path)

    def restore(self) -> tuple[Progress, list[np.ndarray]]:
        """Sets the variables, and returns the progress and the best epoch's weights so far."""
        if not self._path.exists():
            return Progress(), []
        try:
            with safe_open(self._path, "numpy") as file:
                metadata = file.metadata() or {}
                if self._identity.items() <= metadata.items():
                    for i, variable in enumerate(self._variables):
                        variable.assign(file.get_tensor(f"live.{i}").reshape(tuple(variable.shape)))
                    best = [file.get_tensor(f"best.{i}") for i in range(len(file.keys()) - len(self._variables))]
                    return Progress(**json.loads(metadata["progress"])), best
            logger.warning("The saved state in %s is from another training; starting afresh.", self._path.parent)
        except SafetensorError:
            logger.warning("The saved state in %s is damaged; starting afresh.", self._path.parent)
        return Progress(), []

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._partial.unlink(missing_ok=True)
