"""Decodes and measures with TensorFlow or JAX."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import optree

from summexp.engine import backend
from summexp.engine.backend import Tensor, ops
from summexp.engine.cache import PAGE_TOKENS, HostStorage, Layers, Places, Storage
from summexp.engine.decoding import Limits, StepInputs
from summexp.engine.device import current_device
from summexp.engine.loss import summed_nll
from summexp.engine.packing import Shape, lay_out
from summexp.engine.parameters import frozen_parameters
from summexp.engine.step import step
from summexp.engine.transformer import prefill
from summexp.models.architecture import Architecture
from summexp.models.checkpoints import Checkpoint
from summexp.models.prompts import Example
from summexp.models.tensors import read_tensors


class KerasRuntime:
    def __init__(self, checkpoint: Checkpoint, precision: str) -> None:
        self.architecture, self.cache_dtype = checkpoint.architecture, precision
        self.parameters = frozen_parameters(self.architecture, read_tensors(checkpoint), precision)

    @property
    def limits(self) -> Limits:
        if backend.DEVICE == "cpu":
            return Limits(static=backend.STATIC_SHAPES)
        return Limits(rows=1024, prefill_tokens=16_384, cache_bytes=current_device().memory // 4, static=True)

    def storage(self, pages: int) -> Storage:
        if backend.STATIC_SHAPES:
            return _DeviceStorage(self.architecture, pages, self.cache_dtype)
        return HostStorage(self.architecture, pages, self.cache_dtype, backend.pooled_zeros)

    def prefill(self, prompts: Sequence[np.ndarray], shape: Shape | None) -> Layers:
        return prefill(
            self.architecture, self.parameters, lay_out(prompts, not self.architecture.has_encoder, shape)[0]
        )

    def step(
        self, inputs: StepInputs, own: Layers, encoded: Layers | None, count: int, normalized: bool
    ) -> tuple[np.ndarray, np.ndarray, Layers]:
        if not backend.STATIC_SHAPES:
            own, encoded = cast(Any, optree.tree_map(backend.shared, cast(Any, (own, encoded))))
        scores, tokens, new = step(self.architecture, self.parameters, inputs, own, encoded, count, normalized)
        return np.asarray(scores), np.asarray(tokens), new

    def summed_nll(self, examples: Sequence[Example], scores_prompt: bool) -> np.ndarray:
        return summed_nll(self.architecture, self.parameters, examples, scores_prompt)


class _DeviceStorage:
    def __init__(self, architecture: Architecture, pages: int, dtype: str) -> None:
        shape = (pages, architecture.block.kv_heads, PAGE_TOKENS, architecture.block.head_width)
        self._layers = [
            (backend.mutable(ops.zeros(shape, dtype)), backend.mutable(ops.zeros(shape, dtype)))
            for _ in range(architecture.layers)
        ]

    def write(self, places: Places, layers: Layers) -> None:
        # Padding goes to a page past the end, and XLA drops such writes.
        padding = (0, layers[0][0].shape[0] - len(places.pages))
        pages = np.pad(places.pages, padding, constant_values=self._layers[0][0].shape[0]).astype("int32")
        self._layers, _ = _write(self._layers, pages, np.pad(places.offsets, padding).astype("int32"), layers)

    def read(self, pages: int) -> Layers:
        return self._layers


@backend.updating_fused
def _write(
    stored: list[tuple[Tensor, Tensor]], pages: Tensor, offsets: Tensor, layers: Layers
) -> tuple[list[tuple[Tensor, Tensor]], None]:
    _, heads, _, width = stored[0][0].shape
    places = (pages[:, None] * heads + ops.arange(heads, dtype="int32")) * PAGE_TOKENS + offsets[:, None]

    def put(old: Tensor, rows: Tensor) -> Tensor:
        flat = ops.scatter_update(
            ops.reshape(old, (-1, width)), ops.reshape(places, (-1, 1)), ops.reshape(rows, (-1, width))
        )
        return ops.reshape(flat, old.shape)

    return [(put(old[0], new[0]), put(old[1], new[1])) for old, new in zip(stored, layers, strict=True)], None
