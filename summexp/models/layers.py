"""The work that is done token by token, on flat (tokens, features) matrices.

The residual stream and the norms are float32. Matrix products take the type of their kernel. Gradients are written
out where that saves passes over memory, or keeps fewer intermediate results until the backward pass.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from summexp.models.backend import Tensor, Tree, kernel, ops
from summexp.models.dropout import Noise, at, dropout

_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


@dataclass(frozen=True)
class Style:
    """What sets one family's layers apart, beyond which weights they have."""

    heads: int
    epsilon: float
    activation: str  # gelu or relu
    attention_scale: float
    drops_activations: bool


def linear(weights: Tree, x: Tensor) -> Tensor:
    matrix = weights["kernel"] if "kernel" in weights else ops.transpose(weights["transposed"], (1, 0))
    x = ops.cast(x, matrix.dtype)
    return _affine(x, matrix, weights["bias"]) if "bias" in weights else ops.matmul(x, matrix)


@ops.custom_gradient
def _affine(x: Tensor, matrix: Tensor, bias: Tensor) -> tuple[Tensor, Callable[..., Tree]]:
    def backward(gradient: Tensor) -> Tree:
        d_bias = ops.cast(ops.sum(ops.cast(gradient, "float32"), axis=0), bias.dtype)
        d_x = ops.matmul(gradient, ops.transpose(matrix, (1, 0)))
        return d_x, ops.matmul(ops.transpose(x, (1, 0)), gradient), d_bias

    return ops.matmul(x, matrix) + bias, backward


def normalize(style: Style, weights: Tree, x: Tensor) -> Tensor:
    """Layer normalization or, without an offset, T5's root-mean-square one."""
    centres = "offset" in weights

    def row_mean(values: Tensor) -> Tensor:
        return ops.mean(values, axis=-1, keepdims=True)

    @ops.custom_gradient
    def standardize(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        x = x - row_mean(x) if centres else x
        factor = ops.rsqrt(row_mean(x * x) + style.epsilon)
        unit = x * factor

        def backward(gradient: Tensor) -> Tensor:
            across = gradient - unit * row_mean(gradient * unit)
            return (across - row_mean(gradient) if centres else across) * factor

        return unit, backward

    y = standardize(x) * weights["scale"]
    return y + weights["offset"] if centres else y


@ops.custom_gradient
def _gelu(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
    """The tanh approximation, written with a sigmoid, which takes fewer passes over memory."""
    gate = ops.sigmoid((x * x * _GELU_CUBIC + _GELU_LINEAR) * x)
    y = x * gate
    return y, lambda gradient: ((x * x * (3 * _GELU_CUBIC) + _GELU_LINEAR) * (1 - gate) * y + gate) * gradient


def _activate(style: Style, x: Tensor) -> Tensor:
    return ops.relu(x) if style.activation == "relu" else ops.cast(_gelu(ops.cast(x, "float32")), x.dtype)


@kernel
def project(style: Style, norm: Tree | None, projections: list[Tree], x: Tensor) -> list[Tensor]:
    x = x if norm is None else normalize(style, norm, x)
    return [linear(weights, x) for weights in projections]


def add_output(weights: Tree, x: Tensor, inner: Tensor, noise: Noise | None) -> Tensor:
    return x + dropout(ops.cast(linear(weights, inner), "float32"), noise)


def add_feed_forward(style: Style, weights: Tree, x: Tensor, noise: Noise | None) -> Tensor:
    normed = normalize(style, weights["norm"], x)
    inner = _activate(style, linear(weights["input"], normed))
    if "gate" in weights:
        inner = inner * linear(weights["gate"], normed)
    if style.drops_activations:
        inner = dropout(inner, at(noise, 1))
    return add_output(weights["output"], x, inner, at(noise, 2))


@kernel
def finish_layer(style: Style, output: Tree, feed_forward: Tree, x: Tensor, attended: Tensor, noise: Noise) -> Tensor:
    """Adds what attention found to the stream, then the feed-forward block, if there is one."""
    x = add_output(output, x, attended, at(noise, 3))
    return x if feed_forward is None else add_feed_forward(style, feed_forward, x, noise)


@kernel
def finish_stack(style: Style, norm: Tree, x: Tensor, noise: Noise | None) -> Tensor:
    return dropout(normalize(style, norm, x), noise)
