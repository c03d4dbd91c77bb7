"""Linear layers, norms and activations, on flat (tokens, features) matrices.

The residual stream and the norms are float32. Matrix products take the type of their kernel. Gradients are written
out where that saves passes over memory, or keeps fewer intermediate results until the backward pass.
"""

import math
from collections.abc import Callable

from summexp.engine.backend import Tensor, matmul_transposed, ops, primitive
from summexp.models.architecture import BlockConfig
from summexp.models.weights import LORA_SCALE, Linear, Norm, Transposed

_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR

WithGradient = tuple[Tensor, Callable[..., Tensor]]


@primitive
def linear(weights: Linear[Tensor], x: Tensor) -> Tensor:
    kernel, bias, adapter = weights
    if not isinstance(kernel, Transposed):
        x = ops.cast(x, kernel.dtype)
        return ops.matmul(x, kernel) if bias is None else _add_bias(ops.matmul(x, kernel), bias)
    # Only weights that are not being trained come transposed, so they need no gradient.
    x = ops.cast(x, kernel.matrix.dtype)
    y = matmul_transposed(x, ops.stop_gradient(kernel.matrix))
    y = y if bias is None else y + ops.stop_gradient(bias)
    return y if adapter is None else y + ops.matmul(ops.matmul(x, adapter.down) * LORA_SCALE, adapter.up)


@ops.custom_gradient
def _add_bias(x: Tensor, bias: Tensor) -> WithGradient:
    """The gradient is summed in float32, since bfloat16 stops counting at 256."""
    return x + bias, lambda gradient: (gradient, ops.cast(ops.sum(ops.cast(gradient, "float32"), axis=0), bias.dtype))


@primitive
def normalize(config: BlockConfig, weights: Norm[Tensor], x: Tensor) -> Tensor:
    centres = config.norm == "layer"

    def row_mean(values: Tensor) -> Tensor:
        return ops.mean(values, axis=-1, keepdims=True)

    @ops.custom_gradient
    def standardize(x: Tensor) -> WithGradient:
        x = x - row_mean(x) if centres else x
        factor = ops.rsqrt(row_mean(x * x) + config.epsilon)
        unit = x * factor

        def backward(gradient: Tensor) -> Tensor:
            across = gradient - unit * row_mean(gradient * unit)
            return (across - row_mean(gradient) if centres else across) * factor

        return unit, backward

    y = standardize(x) * weights.scale
    return y if weights.offset is None else y + weights.offset


@primitive
def activate(config: BlockConfig, x: Tensor) -> Tensor:
    if config.activation == "relu":
        return ops.relu(x)
    function = {"gelu": _gelu, "gelu_tanh": _gelu_tanh, "silu": _silu}[config.activation]
    return ops.cast(function(ops.cast(x, "float32")), x.dtype)


@ops.custom_gradient
def _gelu(x: Tensor) -> WithGradient:
    gate = ops.erf(x * 0.5**0.5) * 0.5 + 0.5
    return x * gate, lambda gradient: (ops.exp(x * x * -0.5) * (2 * math.pi) ** -0.5 * x + gate) * gradient


@ops.custom_gradient
def _gelu_tanh(x: Tensor) -> WithGradient:
    """The tanh approximation, written with a sigmoid, which takes fewer passes over memory."""
    gate = ops.sigmoid((x * x * _GELU_CUBIC + _GELU_LINEAR) * x)
    y = x * gate
    return y, lambda gradient: ((x * x * (3 * _GELU_CUBIC) + _GELU_LINEAR) * (1 - gate) * y + gate) * gradient


@ops.custom_gradient
def _silu(x: Tensor) -> WithGradient:
    gate = ops.sigmoid(x)
    y = x * gate
    return y, lambda gradient: ((1 - gate) * y + gate) * gradient
