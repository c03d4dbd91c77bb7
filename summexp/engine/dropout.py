"""Dropout masks that cost a table lookup and depend only on the step, the token and the place in the model.

Drawing a random number per element would be the dearest work after the matrix products. A training draws one table of
short masks, and a hash of the token's key picks a row of it for every block of features.
"""

from typing import NamedTuple

import numpy as np

from summexp.engine.backend import Tensor, ops, shape, take

_ROWS, _BLOCK = 8192, 64


class DropoutState(NamedTuple):
    table: Tensor  # (rows, block): 0 or 1 / (1 - rate)
    keys: Tensor  # a random int32 for each token


def draw_table(rng: np.random.Generator, rate: float) -> Tensor | None:
    if rate == 0:
        return None
    return ops.convert_to_tensor((rng.random((_ROWS, _BLOCK), "float32") >= rate) * np.float32(1 / (1 - rate)))


def at(state: DropoutState | None, site: int) -> DropoutState | None:
    """The state for another place in the model. Sites add up."""
    return state and DropoutState(state.table, state.keys + site * 100_003)


def mask(state: DropoutState, width: Tensor) -> Tensor:
    """Has the shape (*keys.shape, width). A narrower mask is the start of a wider one."""
    blocks = (width + _BLOCK - 1) // _BLOCK
    hashed = ops.expand_dims(state.keys, -1) + ops.arange(blocks, dtype="int32") * 0x3C6EF35F
    hashed = (hashed ^ ops.right_shift(hashed, 15)) * 0x2C1B3C6D
    rows = (hashed ^ ops.right_shift(hashed, 16)) & (_ROWS - 1)
    picked = take(ops.stop_gradient(state.table), rows)
    return ops.reshape(picked, (*shape(state.keys), blocks * _BLOCK))[..., :width]


def drop(x: Tensor, state: DropoutState | None) -> Tensor:
    return x if state is None else x * ops.cast(mask(state, shape(x)[-1]), x.dtype)
