"""Moves weights between a KerasHub backbone and Hugging Face's safetensors files."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from summexp.errors import UserError
from summexp.models.backend import Tensor, ops
from summexp.models.checkpoints import weight_files


@dataclass(eq=False)
class Weight:
    """A variable of the backbone, and where Hugging Face keeps it."""

    variable: Any
    name: str
    shape: tuple[int, ...] = ()  # as the forward pass sees it; by default the variable's
    transposed: bool = False
    third: int | None = None  # GPT-2 stores query, key and value side by side

    def __post_init__(self) -> None:
        self.shape = self.shape or tuple(self.variable.shape)

    def tensor(self) -> Tensor:
        return ops.reshape(self.variable.value, self.shape)


class StoredTensors(contextlib.ExitStack):
    """A checkpoint's tensors, read one at a time."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        try:
            files = [self.enter_context(safe_open(path, "numpy")) for path in weight_files(folder)]
        except SafetensorError as error:
            raise self._damaged(str(error)) from error
        # Some GPT-2 checkpoints have this prefix and some do not.
        self._places = {key.removeprefix("transformer."): (file, key) for file in files for key in file.offset_keys()}

    def __contains__(self, name: object) -> bool:
        return str(name).removeprefix("transformer.") in self._places

    def read(self, weight: Weight) -> Tensor:
        file, key = self._places[weight.name.removeprefix("transformer.")]
        array = file.get_tensor(key).astype("float32", copy=False)
        if weight.third is not None:
            array = np.split(array, 3, axis=-1)[weight.third]
        tensor = ops.convert_to_tensor(array)
        return ops.reshape(ops.transpose(tensor) if weight.transposed else tensor, tuple(weight.variable.shape))

    def check(self, weight: Weight) -> None:
        if weight.name not in self:
            raise self._damaged(f"{weight.name} is missing")
        file, key = self._places[weight.name.removeprefix("transformer.")]
        expected = list(weight.shape[::-1] if weight.transposed else weight.shape)
        expected[-1] *= 1 if weight.third is None else 3
        if file.get_slice(key).get_shape() != expected:
            raise self._damaged(f"{weight.name} does not have the shape {expected} that config.json implies")

    def _damaged(self, cause: str) -> UserError:
        return UserError(f"The weights in {self._folder} are damaged: {cause}. Fetch or export the model again.")


def save_weights(weights: Iterable[Weight], path: Path) -> None:
    parts = defaultdict(list)
    for weight in sorted(weights, key=lambda weight: weight.third or 0):
        parts[weight.name].append(np.asarray(ops.transpose(weight.tensor()) if weight.transposed else weight.tensor()))
    tensors = {name: np.concatenate(arrays, axis=-1) if arrays[1:] else arrays[0] for name, arrays in parts.items()}
    save_file(tensors, path, metadata={"format": "pt"})
