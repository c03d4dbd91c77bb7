"""The state of an unfinished training, in one safetensors file that is replaced atomically."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from summexp.engine import backend
from summexp.engine.optimizer import WeightState

log = logging.getLogger(__name__)

_FORMAT_VERSION = "2"


@dataclass
class TrainingProgress:
    step: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_nll: float | None = None
    points: list[tuple[dict[str, float], int]] = field(default_factory=list)  # the metrics so far, with their steps


class StateFile:
    """The folder belongs to one training, and whoever made it removes it once the model is safe."""

    def __init__(self, folder: Path) -> None:
        self._path, self._partial = folder / "state.safetensors", folder / "state.partial"

    def save(self, progress: TrainingProgress, state: list[WeightState], best_values: Sequence[np.ndarray]) -> None:
        tensors = {f"{name}.{i}": backend.view(x) for i, each in enumerate(state) for name, x in each._asdict().items()}
        tensors |= {f"best.{i}": array for i, array in enumerate(best_values)}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        metadata = {"format_version": _FORMAT_VERSION, "progress": json.dumps(asdict(progress))}
        save_file(tensors, self._partial, metadata=metadata)
        with self._partial.open("r+b") as file:
            os.fsync(file.fileno())
        self._partial.replace(self._path)

    def restore(self, state: list[WeightState]) -> tuple[TrainingProgress, list[np.ndarray]]:
        """Replaces the items of `state`, and gives the progress and the best epoch's weights so far."""
        if not self._path.exists():
            return TrainingProgress(), []
        try:
            with safe_open(self._path, "numpy") as file:
                metadata = file.metadata() or {}
                if metadata.get("format_version") == _FORMAT_VERSION:
                    for i, each in enumerate(state):
                        arrays = (file.get_tensor(f"{name}.{i}") for name in each._fields)
                        state[i] = WeightState(*map(backend.assigned, each, arrays))
                    best = [file.get_tensor(f"best.{i}") for i in range(len(file.keys()) - 3 * len(state))]
                    progress = TrainingProgress(**json.loads(metadata["progress"]))
                    progress.points = [(metrics, step) for metrics, step in progress.points]
                    return progress, best
        except SafetensorError:
            pass
        log.warning("The saved state in %s is damaged, so the training starts again.", self._path.parent)
        return TrainingProgress(), []
