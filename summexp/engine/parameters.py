"""A model's weights as tensors, in the types and layouts in which the engine computes."""

from collections.abc import Iterable

import numpy as np

from summexp.engine.backend import Tensor, ops
from summexp.models.architecture import Architecture
from summexp.models.weights import Linear, Slot, Transposed, Weights, filled, leaves, map_linears, slots_of


def frozen_parameters(architecture: Architecture, arrays: Iterable[np.ndarray], precision: str) -> Weights[Tensor]:
    """For weights that will not change: those of decoding, of measuring, and beside a LoRA adapter."""

    def convert(slot: Slot, array: np.ndarray) -> Tensor:
        if slot.kind != "kernel":
            return to_tensor(array)
        return Transposed(ops.cast(to_tensor(array.T), "float32" if slot.module == "head" else precision))

    slots = slots_of(architecture)
    return _narrowed(filled(slots, map(convert, leaves(slots), arrays)), precision)


def trained_parameters(architecture: Architecture, values: Iterable[Tensor], precision: str) -> Weights[Tensor]:
    """Views of a backbone's variables, cast once for all the work until they next change."""
    slots = slots_of(architecture)
    views = (ops.reshape(value, slot.shape) for slot, value in zip(leaves(slots), values, strict=True))
    return _narrowed(filled(slots, views), precision)


def head_of(parameters: Weights[Tensor]) -> Tensor:
    """(vocabulary, width)"""
    assert parameters.head and isinstance(parameters.head.kernel, Transposed)
    return parameters.head.kernel.matrix


def to_tensor(array: np.ndarray) -> Tensor:
    """The backend transposes several times faster than NumPy."""
    is_transposed = array.ndim == 2 and array.strides[0] < array.strides[1]
    return ops.transpose(ops.convert_to_tensor(array.T)) if is_transposed else ops.convert_to_tensor(array)


def _narrowed(weights: Weights[Tensor], precision: str) -> Weights[Tensor]:
    """Gives the weights a head of their own. In bfloat16, only the operands of matrix products are narrow."""

    def narrow(linear: Linear[Tensor]) -> Linear[Tensor]:
        kernel = linear.kernel if isinstance(linear.kernel, Transposed) else ops.cast(linear.kernel, precision)
        return Linear(kernel, None if linear.bias is None else ops.cast(linear.bias, precision))

    head = weights.embedding
    if weights.head:
        kernel = weights.head.kernel
        head = kernel.matrix if isinstance(kernel, Transposed) else ops.transpose(kernel)
    if precision == "float32":
        return weights._replace(head=Linear(Transposed(head)))
    # GPT-2's logits lie near -110, where bfloat16 steps by 0.5. Centring leaves the softmax as it is.
    head = ops.cast(head - ops.mean(head, axis=0), precision)
    return Weights(weights.embedding, Linear(Transposed(head)), map_linears(narrow, weights.body))
