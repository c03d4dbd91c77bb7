"""One decoding step: a new token of every beam goes through the decoder, attending to the paged cache."""

from typing import NamedTuple

import numpy as np

from summexp.engine import head
from summexp.engine.attention import scaled, scores_of, weighted
from summexp.engine.backend import Tensor, kernel, ops, program, shape, take, to_tensors
from summexp.engine.block import KeysValues, block
from summexp.engine.cache import Layers, PageView
from summexp.engine.decoding import StepInputs
from summexp.engine.parameters import head_of
from summexp.engine.positions import Rotation, bias_by_offset
from summexp.engine.transformer import enter_stack, for_head, leave_stack, look_up
from summexp.models.architecture import Architecture, BlockConfig, RelativePositions
from summexp.models.weights import Block, Weights


class _Visible(NamedTuple):
    """A page view with any bias by distance added, as every layer takes it."""

    owners: Tensor
    bias: Tensor  # (pages, 1 or H, beams, PAGE_TOKENS)
    own_bias: Tensor | None  # (H, 1): of a token for itself
    table: Tensor
    table_mask: Tensor


_Source = tuple[_Visible, tuple[Tensor, Tensor]]  # with one layer's pages


@program
def step(
    architecture: Architecture,
    parameters: Weights[Tensor],
    inputs: StepInputs,
    own: Layers,
    encoded: Layers | None,
    count: int,
    normalized: bool,
) -> tuple[Tensor, Tensor, list[KeysValues]]:
    """Each row's `count` best scores and their tokens, and the keys and values that the cache has yet to take."""
    hidden, new = step_to_head(architecture, parameters, inputs, own, encoded)
    return *head.best_tokens(head_of(parameters), hidden, count, normalized), new


def step_to_head(
    architecture: Architecture, parameters: Weights[Tensor], inputs: StepInputs, own: Layers, encoded: Layers | None
) -> tuple[Tensor, list[KeysValues]]:
    inputs, decoder, kind = to_tensors(inputs), parameters.body.decoder, architecture.positions
    embedded = look_up(parameters.embedding, inputs.tokens)
    x, rotation = enter_stack(architecture, decoder, embedded, inputs.positions, None)
    relative = (kind, decoder.positions) if isinstance(kind, RelativePositions) else None
    own_view = _with_own_token(inputs.own, relative)
    new = []
    for i, weights in enumerate(decoder.blocks):
        across = (_plain(inputs.encoded), encoded[i]) if inputs.encoded and encoded else None
        x, keys_values = _block(architecture.block, weights, x, rotation, (own_view, own[i]), across)
        new.append(keys_values)
    return for_head(architecture, leave_stack(architecture, decoder, x, None)), new


def _plain(view: PageView) -> _Visible:
    return _Visible(view.owners, view.mask, None, view.table, view.table_mask)


@kernel
def _with_own_token(view: PageView, relative: tuple[RelativePositions, Tensor] | None) -> _Visible:
    """The new token is not in the cache yet. It counts as one more page of its document, after all the real ones."""
    own_pages = shape(view.owners)[0] + ops.arange(shape(view.table)[0], dtype="int32")[:, None]
    table = ops.concatenate([view.table, own_pages], axis=1)
    table_mask = ops.concatenate([view.table_mask, view.table_mask[:, :1] * 0], axis=1)
    if relative is None:
        return _Visible(view.owners, view.mask, None, table, table_mask)
    kind, biases = relative
    bias = ops.transpose(bias_by_offset(kind, True, biases, view.offsets[:, None]), (0, 3, 1, 2))
    own_bias = ops.transpose(bias_by_offset(kind, True, biases, ops.zeros((1,), "int32")), (1, 0))
    return _Visible(view.owners, view.mask + bias, own_bias, table, table_mask)


@kernel
def _block(
    config: BlockConfig,
    weights: Block[Tensor],
    x: Tensor,
    rotation: Rotation | None,
    own: _Source,
    encoded: _Source | None,
) -> tuple[Tensor, KeysValues]:
    return block(
        config,
        weights,
        x,
        lambda queries, new, _: _attend(config, queries, *own, new),
        encoded and (lambda queries, _: _attend(config, queries, *encoded, None)),
        rotation,
    )


def _attend(
    config: BlockConfig, queries: Tensor, view: _Visible, pages: tuple[Tensor, Tensor], new: KeysValues | None
) -> Tensor:
    """Attends within each page, then weighs a document's pages by their shares of its whole softmax."""
    beams = shape(view.bias)[2]

    def by_head(flat: Tensor, heads: int) -> Tensor:
        """(documents, H, beams, K)"""
        split = ops.transpose(ops.reshape(flat, (-1, beams, heads, config.head_width)), (0, 2, 1, 3))
        shared_by = config.heads // heads
        return split if shared_by == 1 else take(split, np.arange(config.heads, dtype="int32") // shared_by, axis=1)

    queries = by_head(scaled(config, queries), config.heads)
    scores = scores_of(config, take(queries, view.owners), pages[0]) + view.bias
    weights = ops.softmax(scores)
    log_sums = ops.max(scores, axis=-1) - ops.log(ops.max(weights, axis=-1))  # (pages, H, beams)
    found = weighted(config, weights, pages[1])
    if new:
        keys, values = (by_head(flat, config.kv_heads) for flat in new)
        own = ops.sum(ops.cast(queries, "float32") * ops.cast(keys, "float32"), axis=-1)
        log_sums = ops.concatenate([log_sums, own if view.own_bias is None else own + view.own_bias])
        found = ops.concatenate([found, values])
    shares = ops.softmax(ops.transpose(take(log_sums, view.table) + view.table_mask, (0, 2, 3, 1)))
    shares = ops.expand_dims(ops.transpose(shares, (0, 3, 1, 2)), -1)
    total = ops.sum(ops.cast(take(found, view.table), "float32") * shares, axis=1)
    return ops.reshape(ops.transpose(total, (0, 2, 1, 3)), (-1, config.heads * config.head_width))
