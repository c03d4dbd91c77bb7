"""Attention within each example of a pack."""

from collections.abc import Callable

from summexp.models import dropout
from summexp.models.backend import Tensor, Tree, each, kernel, ops, shape, take
from summexp.models.dropout import Noise
from summexp.models.layers import Style
from summexp.models.packing import Group

HIDDEN = -1e9  # added to the score of a key that a query must not see
_MOST_KEPT_KEYS = 512  # the weights over more keys are computed again in the backward pass


@kernel
def _visibility(keys: Tensor, visible: Tensor) -> Tensor:
    """(B, 1, Lq, Lk), to add to the scores."""
    columns = ops.arange(shape(keys)[1], dtype="int32")
    return ops.cast(columns >= visible[:, None, :, None], "float32") * HIDDEN


def masks(groups: list[Group]) -> list[Tensor | None]:
    return [None if group.visible is None else _visibility(group.keys, group.visible) for group in groups]


def split_heads(style: Style, flat: Tensor, rows: Tensor) -> Tensor:
    """Picks (B, L) rows of (N, H * K) as (B, H, L, K), in one copy."""
    heads = ops.arange(style.heads, dtype="int32")[:, None]
    by_head = ops.reshape(flat, (-1, shape(flat)[1] // style.heads))
    return take(by_head, rows[:, None, :] * style.heads + heads)


def _join_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = shape(x)
    order = ops.transpose(ops.reshape(ops.arange(batch * heads * length), (batch, heads, length)), (0, 2, 1))
    return ops.reshape(take(ops.reshape(x, (-1, width)), order), (batch * length, heads * width))


def _flip(x: Tensor) -> Tensor:
    return ops.transpose(x, (0, 1, 3, 2))


def score(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.cast(ops.matmul(queries, _flip(keys)), "float32")


def scaled(style: Style, x: Tensor) -> Tensor:
    return x if style.attention_scale == 1 else x * style.attention_scale


def _dropped(style: Style, weights: Tensor, group: Group, noise: Noise | None) -> Tensor:
    if noise is None:
        return weights
    heads = ops.arange(style.heads, dtype="int32")[:, None] * 7919
    return dropout.dropout(weights, Noise(noise.table, take(noise.keys, group.queries)[:, None] + heads))


def _gather(style: Style, qkv: list[Tensor], group: Group) -> tuple[Tensor, Tensor, Tensor]:
    queries = scaled(style, split_heads(style, qkv[0], group.queries))
    return queries, split_heads(style, qkv[1], group.keys), split_heads(style, qkv[2], group.keys)


def _weights(queries: Tensor, keys: Tensor, bias: Tensor | None) -> Tensor:
    scores = score(queries, keys)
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
    pushed = score(gradient, values) * dropped
    d_scores = pushed - weights * ops.sum(pushed, axis=-1, keepdims=True)
    narrow = ops.cast(d_scores, values.dtype)
    return [
        _join_heads(scaled(style, ops.matmul(narrow, keys))),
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
        kept = [weights if weights.shape[3] <= _MOST_KEPT_KEYS else None for _, weights in results]

        def backward(gradient: Tensor) -> Tree:
            parts = each(lambda *own: _backward(style, flat, noise, gradient, *own), groups, added, kept)
            d_qkv = [ops.concatenate([part[i] for part in parts]) for i in range(3)]
            if d_qkv[1].shape[0] > flat[1].shape[0]:  # an example's blocks share keys
                rows = ops.concatenate([group.keys[0] for group in groups])
                sums = [ops.segment_sum(ops.cast(part, "float32"), rows, flat[1].shape[0]) for part in d_qkv[1:]]
                d_qkv[1:] = [ops.cast(part, gradient.dtype) for part in sums]
            return (*d_qkv, *(part[3] for part in parts if learned))

        return ops.concatenate([result[0] for result in results]), backward

    return run(*qkv, *(biases if learned else []))
