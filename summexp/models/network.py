"""A checkpoint's weights in a KerasHub backbone, and views of them for computing."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from summexp.models import backend
from summexp.models.architecture import Architecture
from summexp.models.backend import Tensor, Tree, keras, ops, tree
from summexp.models.gpt2 import Gpt2
from summexp.models.t5 import T5
from summexp.models.weights import StoredTensors, Weight

# Tokens times layers times width in one pack. It bounds the activations that wait for the backward pass.
_PACK_VOLUME = 1024 * 6 * 768
_MIN_PACK_TOKENS, _MAX_PACK_TOKENS = 1024, 4096  # smaller matrices multiply slowly


class Parameters(NamedTuple):
    embedding: Tensor  # (V, D), float32
    head: Tensor  # (V, D)
    body: Tree


class Network:
    def __init__(self, folder: Path, config: dict[str, Any], precision: str) -> None:
        gc.collect()  # Keras layers form cycles, so an earlier model's weights are still in memory.
        self.architecture: Architecture = (Gpt2 if config["model_type"] == "gpt2" else T5).from_config(config)
        self.precision = precision
        # Variables made in this scope get their values when it ends, so the random ones are never drawn.
        with StoredTensors(folder) as stored, keras.StatelessScope():
            self.backbone, self.tree = self.architecture.build(stored)
            self.weights: list[Weight] = tree.flatten(self.tree)
            for weight in self.weights:
                stored.check(weight)
                weight.variable._initializer = lambda *_, weight=weight, **__: stored.read(weight)

    @property
    def pack_tokens(self) -> int:
        tokens = _PACK_VOLUME // (self.architecture.layers * self.architecture.width)
        if not self.architecture.continues_prompt:  # the prompt stays out of the head, whose logits are large
            tokens = tokens * 3 // 2
        return min(max(tokens, _MIN_PACK_TOKENS), _MAX_PACK_TOKENS) * (1 if backend.DEVICE == "cpu" else 4)

    def parameters(self) -> Parameters:
        """The current weights, cast once for all the work until they next change."""
        tensors = tree.map_structure(Weight.tensor, self.tree)
        head = ops.transpose(tensors["head"]) if "head" in tensors else tensors["embedding"]
        if self.precision == "float32":
            return Parameters(tensors["embedding"], head, tensors["body"])
        # GPT-2's logits lie near -110, where bfloat16 steps by 0.5. Centring leaves the softmax as it is.
        head = ops.cast(head - ops.mean(head, axis=0), self.precision)
        body = map_projections(lambda weights: tree.map_structure(self._narrow, weights), tensors["body"])
        return Parameters(tensors["embedding"], head, body)

    def _narrow(self, tensor: Tensor) -> Tensor:
        return ops.cast(tensor, self.precision)


def map_projections(function: Callable[[Tree], Tree], weights: Tree) -> Tree:
    """Replaces the weights of every linear layer, and leaves the rest."""
    if isinstance(weights, list):
        return [map_projections(function, item) for item in weights]
    if not isinstance(weights, dict):
        return weights
    if "kernel" in weights:
        return function(weights)
    return {name: map_projections(function, item) for name, item in weights.items()}
