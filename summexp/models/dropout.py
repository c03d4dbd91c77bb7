"""Dropout masks that cost a table lookup and depend only on the step, the token and the place in the model.

Drawing a random number per element would be the dearest work after the matrix products. Each step draws one table of
short masks, and a hash of the token's key picks a row of it for every block of features.
"""

from typing import NamedTuple

import numpy as np

from summexp.models.backend import Tensor, ops, shape, take

_ROWS, _BLOCK = 8192, 64


class Noise(NamedTuple):
    table: Tensor  # (rows, block): 0 or 1 / (1 - rate)
    keys: Tensor  # a random int32 per token


def draw_table(rng: np.random.Generator, rate: float) -> Tensor | None:
    if rate == 0:
        return None
    return ops.convert_to_tensor((rng.random((_ROWS, _BLOCK), "float32") >= rate) * np.float32(1 / (1 - rate)))


def noise_for(table: Tensor | None, keys: Tensor) -> Noise | None:
    return None if table is None else Noise(table, ops.convert_to_tensor(keys))


def at(noise: Noise | None, site: int) -> Noise | None:
    """The noise for another place in the model. Sites add up."""
    return noise and Noise(noise.table, noise.keys + site * 100_003)


def mask(noise: Noise, width: Tensor) -> Tensor:
    """Of shape (*keys.shape, width). A narrower mask is the start of a wider one."""
    blocks = (width + _BLOCK - 1) // _BLOCK
    hashed = ops.expand_dims(noise.keys, -1) + ops.arange(blocks, dtype="int32") * 0x3C6EF35F
    hashed = (hashed ^ ops.right_shift(hashed, 15)) * 0x2C1B3C6D
    rows = (hashed ^ ops.right_shift(hashed, 16)) & (_ROWS - 1)
    picked = take(ops.stop_gradient(noise.table), rows)
    return ops.reshape(picked, (*shape(noise.keys), blocks * _BLOCK))[..., :width]


def dropout(x: Tensor, noise: Noise | None) -> Tensor:
    return x if noise is None else x * ops.cast(mask(noise, shape(x)[-1]), x.dtype)
