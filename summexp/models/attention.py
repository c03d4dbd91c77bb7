"""Attention within each example of a pack, and attention over a cache."""

from collections.abc import Callable
from typing import NamedTuple

from summexp.models import dropout
from summexp.models.backend import Tensor, Tree, each, kernel, ops
from summexp.models.dropout import Noise
from summexp.models.layers import Style, linear, normalize
from summexp.models.packing import Group

HIDDEN = -1e9  # added to the score of a key that a query must not see
_MOST_KEPT_WEIGHTS = 512 * 512  # per head; more are computed again in the backward pass


class Memory(NamedTuple):
    keys: Tensor  # (B, H, L, K)
    values: Tensor


@kernel
def _visibility(keys: Tensor, visible: Tensor) -> Tensor:
    """(B, 1, Lq, Lk), to add to the scores."""
    columns = ops.arange(ops.shape(keys)[1], dtype="int32")
    return ops.cast(columns >= visible[:, None, :, None], "float32") * HIDDEN


def masks(groups: list[Group]) -> list[Tensor | None]:
    return [None if group.visible is None else _visibility(group.keys, group.visible) for group in groups]


def split_heads(style: Style, flat: Tensor, rows: Tensor) -> Tensor:
    """Picks (B, L) rows of (N, H * K) as (B, H, L, K), in one copy."""
    heads = ops.arange(style.heads, dtype="int32")[:, None]
    by_head = ops.reshape(flat, (-1, ops.shape(flat)[1] // style.heads))
    return ops.take(by_head, rows[:, None, :] * style.heads + heads, axis=0)


def _join_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = ops.shape(x)
    order = ops.transpose(ops.reshape(ops.arange(batch * heads * length), (batch, heads, length)), (0, 2, 1))
    return ops.reshape(ops.take(ops.reshape(x, (-1, width)), order, axis=0), (batch * length, heads * width))


def _flip(x: Tensor) -> Tensor:
    return ops.transpose(x, (0, 1, 3, 2))


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.cast(ops.matmul(queries, _flip(keys)), "float32")


def _scaled(style: Style, x: Tensor) -> Tensor:
    return x if style.attention_scale == 1 else x * style.attention_scale


def _dropped(style: Style, weights: Tensor, group: Group, noise: Noise | None) -> Tensor:
    if noise is None:
        return weights
    heads = ops.arange(style.heads, dtype="int32")[:, None] * 7919
    return dropout.dropout(weights, Noise(noise.table, ops.take(noise.keys, group.queries, axis=0)[:, None] + heads))


def _gather(style: Style, qkv: list[Tensor], group: Group) -> tuple[Tensor, Tensor, Tensor]:
    queries = _scaled(style, split_heads(style, qkv[0], group.queries))
    return queries, split_heads(style, qkv[1], group.keys), split_heads(style, qkv[2], group.keys)


def _weights(queries: Tensor, keys: Tensor, bias: Tensor | None) -> Tensor:
    scores = _scores(queries, keys)
    return ops.softmax(scores if bias is None else scores + bias)


@kernel
def _forward(style: Style, qkv: list[Tensor], group: Group, bias: Tensor | None, noise: Noise | None) -> Tree:
    queries, keys, values = _gather(style, qkv, group)
    weights = _weights(queries, keys, bias)
    return _join_heads(ops.matmul(ops.cast(_dropped(style, weights, group, noise), values.dtype), values)), weights


@kernel
def _backward(
    style: Style, qkv: list[Tensor], noise: Noise | None, gradient: Tensor, group: Group, bias: Tensor, weights: Tensor
) -> list[Tensor]:
    """The gradients of the queries, keys, values and scores. The mask is looked up again, not stored."""
    queries, keys, values = _gather(style, qkv, group)
    weights = _weights(queries, keys, bias) if weights is None else weights
    gradient = split_heads(style, gradient, group.queries)
    dropped = _dropped(style, weights, group, noise)
    pushed = _scores(gradient, values) * dropped
    d_scores = pushed - weights * ops.sum(pushed, axis=-1, keepdims=True)
    narrow = ops.cast(d_scores, values.dtype)
    return [
        _join_heads(_scaled(style, ops.matmul(narrow, keys))),
        _join_heads(ops.matmul(_flip(narrow), queries)),
        _join_heads(ops.matmul(_flip(ops.cast(dropped, values.dtype)), gradient)),
        d_scores,
    ]


def attend(
    style: Style, qkv: list[Tensor], groups: list[Group], biases: list[Tensor], noise: Noise | None, learned: bool
) -> Tensor:
    """Each group's bias is added to its scores. `learned` biases have the scores' shape and get gradients."""

    @ops.custom_gradient
    def run(*inputs: Tensor) -> tuple[Tensor, Callable[..., Tree]]:
        inputs = tuple(ops.stop_gradient(tensor) for tensor in inputs)
        flat, added = list(inputs[:3]), inputs[3:] or biases
        results = each(lambda group, bias: _forward(style, flat, group, bias, noise), groups, added)
        kept = [
            weights if weights.shape[2] * weights.shape[3] <= _MOST_KEPT_WEIGHTS else None for _, weights in results
        ]

        def backward(gradient: Tensor) -> Tree:
            parts = each(lambda *own: _backward(style, flat, noise, gradient, *own), groups, added, kept)
            d_qkv = [ops.concatenate([part[i] for part in parts]) for i in range(3)]
            return (*d_qkv, *(part[3] for part in parts if learned))

        return ops.concatenate([result[0] for result in results]), backward

    return run(*qkv, *(biases if learned else []))


def attend_cached(style: Style, query: Tensor, sources: list[tuple[Memory, Tensor]]) -> Tensor:
    """One softmax over several (memory, bias) pairs, for a (rows, H * K) query.

    A memory with fewer entries than there are rows is shared by consecutive rows: a document's beams.
    """
    rows, width = ops.shape(query)

    def by_entry(x: Tensor, memory: Memory) -> Tensor:  # (rows, H, X) -> (B, H, beams, X)
        entries = ops.shape(memory.keys)[0]
        return ops.transpose(ops.reshape(x, (entries, rows // entries, style.heads, ops.shape(x)[-1])), (0, 2, 1, 3))

    def by_row(x: Tensor) -> Tensor:
        return ops.reshape(ops.transpose(x, (0, 2, 1, 3)), (rows, style.heads, ops.shape(x)[-1]))

    query = ops.reshape(_scaled(style, query), (rows, style.heads, width // style.heads))
    scores = [by_row(_scores(by_entry(query, memory), memory.keys) + bias) for memory, bias in sources]
    weights = ops.cast(ops.softmax(ops.concatenate(scores, axis=-1)), query.dtype)
    start, found = 0, []
    for memory, _ in sources:
        end = start + ops.shape(memory.keys)[2]
        found.append(by_row(ops.matmul(by_entry(weights[..., start:end], memory), memory.values)))
        start = end
    return ops.reshape(sum(found[1:], found[0]), (rows, width))


def extend(style: Style, weights: Tree, x: Tensor, written: Memory, slides: bool) -> tuple[Tensor, Memory]:
    """The new token's query, and the memory with its key and value. A memory that `slides` keeps its length."""
    normed = normalize(style, weights["norm"], x)
    rows, heads, _, width = ops.shape(written.keys)

    def append(old: Tensor, name: str) -> Tensor:
        new = ops.reshape(linear(weights[name], normed), (rows, heads, 1, width))
        return ops.concatenate([old[:, :, 1:] if slides else old, new], axis=2)

    return linear(weights["query"], normed), Memory(append(written.keys, "key"), append(written.values, "value"))
