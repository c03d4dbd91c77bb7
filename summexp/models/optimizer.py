"""AdamW with gradient clipping, in one pass over each weight and its moments."""

import math
from collections.abc import Sequence

import numpy as np

from summexp.models import backend
from summexp.models.backend import Tensor, keras, ops
from summexp.models.settings import TrainSettings
from summexp.models.weights import Weight

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class AdamW:
    def __init__(self, weights: Sequence[Weight], settings: TrainSettings, steps: int) -> None:
        self._weights, self._settings, self._steps = weights, settings, steps
        # For each weight: itself and its two moments.
        self.slots = [
            [weight.variable, *(keras.Variable("zeros", tuple(weight.variable.shape), "float32") for _ in range(2))]
            for weight in weights
        ]

    def rate(self, step: int) -> float:
        """Rises linearly during the warm-up, then falls linearly to 0. Steps count from 0."""
        warm = round(self._settings.warmup * self._steps)
        return self._settings.lr * ((step + 1) / warm if step < warm else (self._steps - step) / (self._steps - warm))

    def apply(self, gradients: Sequence[Tensor], norm: float, step: int) -> None:
        rate, limit = self.rate(step), self._settings.clip_norm
        clip = min(1.0, limit / (norm + 1e-6)) if limit else 1.0
        correction = math.sqrt(1 - _BETA_2 ** (step + 1))
        shared = [clip, rate * correction / (1 - _BETA_1 ** (step + 1)), _EPSILON * correction]
        # Biases and norms' scales do not decay.
        plain, decaying = (
            ops.convert_to_tensor(np.array([*shared, kept], "float32"))
            for kept in (1, 1 - rate * self._settings.weight_decay)
        )
        factors = [decaying if len(weight.shape) > 1 else plain for weight in self._weights]
        backend.each(_update, self.slots, gradients, factors)


def global_norm(gradients: Sequence[Tensor]) -> float:
    squares = backend.each(_sum_of_squares, gradients)
    return math.sqrt(sum(float(square) for square in squares))


@backend.fused
def _sum_of_squares(gradient: Tensor) -> Tensor:
    return ops.sum(gradient * gradient)


@backend.in_place
def _update(values: Sequence[Tensor], gradient: Tensor, factors: Tensor) -> list[Tensor]:
    weight, mean, square = values
    clip, rate, epsilon, kept = ops.unstack(factors)
    gradient = ops.reshape(gradient, weight.shape) * clip
    mean = _BETA_1 * mean + (1 - _BETA_1) * gradient
    square = _BETA_2 * square + (1 - _BETA_2) * gradient * gradient
    return [weight * kept - rate * mean / (ops.sqrt(square) + epsilon), mean, square]
