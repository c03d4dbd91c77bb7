"""AdamW with gradient clipping, in one pass over each weight and its moments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from summexp.engine import backend
from summexp.engine.backend import Tensor, ops
from summexp.models.settings import TrainSettings

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class WeightState(NamedTuple):
    value: Tensor
    mean: Tensor  # of the gradient
    square: Tensor  # the mean of its square


def initial_state(variables: Sequence[backend.keras.Variable]) -> list[WeightState]:
    return [
        WeightState(backend.mutable(variable), *(backend.mutable(ops.zeros(tuple(variable.shape))) for _ in range(2)))
        for variable in variables
    ]


def learning_rate(settings: TrainSettings, step: int, steps: int) -> float:
    """Rises linearly during the warm-up, then falls linearly to 0. Steps count from 0."""
    warm = round(settings.warmup * steps)
    return (settings.lr or 0) * ((step + 1) / warm if step < warm else (steps - step) / (steps - warm))


def step_factors(settings: TrainSettings, step: int, steps: int) -> np.ndarray:
    """The bound on the norm, the rate and epsilon with Adam's corrections, and the share that weight decay leaves."""
    rate, correction = learning_rate(settings, step, steps), math.sqrt(1 - _BETA_2 ** (step + 1))
    corrected = rate * correction / (1 - _BETA_1 ** (step + 1))
    factors = [settings.clip_norm or math.inf, corrected, _EPSILON * correction, 1 - rate * settings.weight_decay]
    return np.array(factors, "float32")


@backend.updating_program
def apply_gradients(
    state: list[WeightState], gradients: list[Tensor], factors: Tensor
) -> tuple[list[WeightState], Tensor]:
    """Gives the new state, and the gradients' norm before clipping."""
    norm = ops.sqrt(ops.sum(ops.stack(backend.each(_sum_of_squares, gradients))))
    factors = ops.convert_to_tensor(factors)
    updated = backend.each(lambda own, gradient: _update(own, gradient, norm, factors)[0], state, gradients)
    return updated, norm


@backend.fused
def _sum_of_squares(gradient: Tensor) -> Tensor:
    return ops.sum(gradient * gradient)


@backend.updating_fused
def _update(state: WeightState, gradient: Tensor, norm: Tensor, factors: Tensor) -> tuple[WeightState, None]:
    limit, rate, epsilon, kept = ops.unstack(factors)
    value = state.value * kept if len(gradient.shape) > 1 else state.value  # biases and norms' scales do not decay
    gradient = ops.reshape(gradient, value.shape) * ops.minimum(1.0, limit / (norm + 1e-6))
    mean = _BETA_1 * state.mean + (1 - _BETA_1) * gradient
    square = _BETA_2 * state.square + (1 - _BETA_2) * gradient * gradient
    return WeightState(value - rate * mean / (ops.sqrt(square) + epsilon), mean, square), None
