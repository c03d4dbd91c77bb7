"""The transformer block of every family. Training, prefill and a decoding step differ only in how they attend."""

from collections.abc import Callable
from typing import NamedTuple

from summexp.engine.backend import Tensor, kernel, ops, take
from summexp.engine.dropout import DropoutState, at, drop
from summexp.engine.layers import activate, linear, normalize
from summexp.engine.positions import Rotation, rotate
from summexp.models.architecture import BlockConfig
from summexp.models.weights import Attention, Block, FeedForward, Linear, Norm


class KeysValues(NamedTuple):
    keys: Tensor
    values: Tensor


def block(
    config: BlockConfig,
    weights: Block[Tensor],
    x: Tensor,
    attend: Callable[[Tensor, KeysValues, DropoutState | None], Tensor],
    attend_to_encoder: Callable[[Tensor, DropoutState | None], Tensor] | None = None,
    rotation: Rotation | None = None,
    dropout: DropoutState | None = None,
    kept_rows: Tensor | None = None,
) -> tuple[Tensor, KeysValues]:
    """Takes (N, width), and gives the new rows with the keys and values of these tokens.

    Rows other than `kept_rows` only supply keys and values, which is enough in a last block.
    """
    queries, keys_values = project(config, weights.attention, x, rotation)
    if kept_rows is not None:
        x, queries = take(x, kept_rows), take(queries, kept_rows)
        dropout = dropout and dropout._replace(keys=take(dropout.keys, kept_rows))
    attention, attended = weights.attention, attend(queries, keys_values, dropout)
    if weights.cross and attend_to_encoder:
        x, queries = _start_cross(config, attention.output, attention.norm, weights.cross, x, attended, dropout)
        dropout = at(dropout, 5)
        attention, attended = weights.cross, attend_to_encoder(queries, dropout)
    return _finish(config, attention.output, attention.norm, weights.feed_forward, x, attended, dropout), keys_values


@kernel
def project(
    config: BlockConfig, weights: Attention[Tensor], x: Tensor, rotation: Rotation | None
) -> tuple[Tensor, KeysValues]:
    """The queries, keys and values of self-attention."""

    def by_head(flat: Tensor, heads: int, norm: Norm[Tensor] | None) -> Tensor:
        if rotation is None and norm is None:
            return flat
        split = ops.cast(ops.reshape(flat, (-1, heads, config.head_width)), "float32")
        split = split if norm is None else normalize(config, norm, split)
        split = split if rotation is None else rotate(split, rotation)
        return ops.reshape(ops.cast(split, flat.dtype), (-1, heads * config.head_width))

    x = _enter(config, weights.norm, x)
    queries = by_head(linear(weights.query, x), config.heads, weights.query_norm)
    keys = by_head(linear(weights.key, x), config.kv_heads, weights.key_norm)
    return queries, KeysValues(keys, linear(weights.value, x))


@kernel
def project_encoded(weights: Attention[Tensor], encoded: Tensor) -> KeysValues:
    """The keys and values of cross-attention."""
    return KeysValues(linear(weights.key, encoded), linear(weights.value, encoded))


def _enter(config: BlockConfig, norm: Norm[Tensor], x: Tensor) -> Tensor:
    return normalize(config, norm, x) if config.norm_first else x


def _leave(config: BlockConfig, norm: Norm[Tensor], x: Tensor, change: Tensor, dropout: DropoutState | None) -> Tensor:
    x = x + drop(ops.cast(change, "float32"), dropout)
    return x if config.norm_first else normalize(config, norm, x)


# A kernel reaches from one attention to the next, since on a processor Python has to call those.


@kernel
def _start_cross(
    config: BlockConfig,
    output: Linear[Tensor],
    norm: Norm[Tensor],
    cross: Attention[Tensor],
    x: Tensor,
    attended: Tensor,
    dropout: DropoutState | None,
) -> tuple[Tensor, Tensor]:
    x = _leave(config, norm, x, linear(output, attended), at(dropout, 3))
    return x, linear(cross.query, _enter(config, cross.norm, x))


@kernel
def _finish(
    config: BlockConfig,
    output: Linear[Tensor],
    norm: Norm[Tensor],
    feed_forward: FeedForward[Tensor],
    x: Tensor,
    attended: Tensor,
    dropout: DropoutState | None,
) -> Tensor:
    x = _leave(config, norm, x, linear(output, attended), at(dropout, 3))
    entered = _enter(config, feed_forward.norm, x)
    if feed_forward.gate is None:
        inner = activate(config, linear(feed_forward.up, entered))
    else:
        inner = activate(config, linear(feed_forward.gate, entered)) * linear(feed_forward.up, entered)
    inner = drop(inner, at(dropout, 1)) if config.drops_activations else inner
    return _leave(config, feed_forward.norm, x, linear(feed_forward.down, inner), at(dropout, 2))
