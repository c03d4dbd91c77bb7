"""How a model learns where tokens are: rotations of queries and keys, or biases by distance."""

from typing import NamedTuple

import numpy as np

from summexp.engine.backend import Tensor, kernel, ops, take
from summexp.models.architecture import RelativePositions, RotaryPositions


class Rotation(NamedTuple):
    cos: Tensor  # (N, 1, K)
    sin: Tensor  # with its first half negated


@kernel
def rotation_at(rotary: RotaryPositions, positions: Tensor) -> Rotation:
    angles = ops.cast(positions, "float32")[:, None, None] * np.array(rotary.frequencies, "float32")
    cos, sin = ops.cos(angles), ops.sin(angles)
    return Rotation(ops.concatenate([cos, cos], axis=-1), ops.concatenate([-sin, sin], axis=-1))


def rotate(x: Tensor, rotation: Rotation) -> Tensor:
    """Turns each pair of features that lie half a head apart, in (N, H, K)."""
    first, second = ops.split(x, 2, axis=2)
    swapped = ops.concatenate([second, first], axis=2)
    return x * ops.stop_gradient(rotation.cos) + swapped * ops.stop_gradient(rotation.sin)


def bias_by_offset(relative: RelativePositions, causal: bool, table: Tensor, offsets: Tensor) -> Tensor:
    """Has the shape (*offsets.shape, H), for keys that lie so far after their queries."""
    clipped = ops.minimum(ops.maximum(offsets, -relative.max_distance), relative.max_distance)
    return take(take(table, _buckets(relative, causal)), clipped + relative.max_distance)


def bias_matrix(
    relative: RelativePositions, causal: bool, table: Tensor, first_query: Tensor, queries: Tensor, keys: Tensor
) -> Tensor:
    """(1, H, queries, keys), for queries from position `first_query` on and keys from 0 on.

    Each row is the one before it, shifted. Reading a repeated row at a shorter stride does that with no gather,
    whose gradient would be slow.
    """
    span = queries + keys
    offsets = ops.arange(span, dtype="int32") - (first_query + queries - 1)
    row = ops.transpose(bias_by_offset(relative, causal, table, offsets), (1, 0))
    shifted = ops.tile(row, (1, queries + 1))[:, queries - 1 : queries - 1 + queries * (span - 1)]
    return ops.reshape(shifted, (1, -1, queries, span - 1))[..., :keys]


def _buckets(relative: RelativePositions, causal: bool) -> np.ndarray:
    """The bucket of each offset from -max_distance to max_distance.

    Half of a direction's buckets hold one distance each, and the rest widen geometrically.
    """
    offsets = np.arange(-relative.max_distance, relative.max_distance + 1)
    count = relative.buckets if causal else relative.buckets // 2
    distances, exact = np.maximum(-offsets, 0) if causal else np.abs(offsets), count // 2
    growth = np.log2(np.maximum(distances, exact) / exact) / np.log2(relative.max_distance / exact)
    buckets = np.where(distances < exact, distances, np.minimum(exact + (growth * exact).astype(int), count - 1))
    return (buckets + count * ((offsets > 0) & (not causal))).astype("int32")
