"""Attention within each sequence of a pack."""

from collections.abc import Callable, Sequence

from summexp.engine import backend
from summexp.engine.backend import Tensor, each, kernel, matmul_transposed, ops, shape, take
from summexp.engine.block import KeysValues
from summexp.engine.dropout import DropoutState, drop
from summexp.engine.packing import HIDDEN, Group, Grouping
from summexp.engine.positions import bias_matrix
from summexp.models.architecture import BlockConfig, RelativePositions

_MOST_KEPT_KEYS = 512  # the weights over more keys are computed again in the backward pass


class PackedAttention:
    """What all of a stack's layers share: who sees whom, and any bias by distance."""

    def __init__(
        self,
        config: BlockConfig,
        grouping: Grouping,
        relative: tuple[RelativePositions, Tensor] | None = None,
        learns_bias: bool = False,
    ) -> None:
        self._config, self._grouping = config, grouping
        self._learns_bias = learns_bias and relative is not None
        self._masks = [None if group.visible is None else _mask(group.keys, group.visible) for group in grouping.groups]
        self._biases = [relative and _bias(*relative, grouping.causal, group) for group in grouping.groups]

    def __call__(self, queries: Tensor, keys_values: KeysValues, dropout: DropoutState | None) -> Tensor:
        """Takes and gives flat (N, H * K) rows."""
        qkv = [queries, *keys_values]
        if dropout is None and backend.HAS_FUSED_ATTENTION:
            return self._fused(qkv)
        return self._by_group(qkv, dropout)

    def _fused(self, qkv: list[Tensor]) -> Tensor:
        config, [group], [bias] = self._config, self._grouping.groups, self._biases
        rows = [group.queries, group.keys, group.keys]
        padded = [ops.reshape(take(x, at), (*at.shape, -1, config.head_width)) for x, at in zip(qkv, rows, strict=True)]
        real = group.visible > 0
        # cuDNN takes no empty sequence.
        lengths = [ops.maximum(count, 1) for count in (ops.sum(real, axis=1), ops.max(group.visible, axis=1))]
        bias = None if bias is None else ops.cast(bias, qkv[0].dtype)
        found = backend.fused_attention(padded, bias, lengths, self._grouping.causal, config.attention_scale)
        found = ops.where(real[..., None, None], found, 0)
        return take(ops.reshape(found, (-1, qkv[0].shape[1])), self._grouping.order)

    def _by_group(self, qkv: list[Tensor], dropout: DropoutState | None) -> Tensor:
        config, (groups, order, _), masks = self._config, self._grouping, self._masks

        # The groups run side by side, which no tape could record.
        @ops.custom_gradient
        def run(*inputs: Tensor) -> tuple[Tensor, Callable[..., Sequence[Tensor]]]:
            inputs = tuple(ops.stop_gradient(tensor) for tensor in inputs)
            flat, biases = list(inputs[:3]), inputs[3:] or self._biases
            results = each(lambda *own: _forward(config, flat, dropout, *own), groups, masks, biases)
            kept = [weights if (weights.shape[3] or 0) <= _MOST_KEPT_KEYS else None for _, weights in results]

            def backward(gradient: Tensor) -> Sequence[Tensor]:
                shared = config, flat, dropout, gradient, self._learns_bias
                parts = each(lambda *own: _backward(*shared, *own), groups, masks, biases, kept)
                places = [[group.queries for group in groups], *[[group.keys for group in groups]] * 2]
                d_qkv = [_sum_into(flat[i], [part[i] for part in parts], places[i], order) for i in range(3)]
                return (*d_qkv, *(part[3] for part in parts if self._learns_bias))

            found = ops.concatenate([result[0] for result in results])
            return found if order is None else take(found, order), backward

        return run(*qkv, *(self._biases if self._learns_bias else []))


def scaled(config: BlockConfig, x: Tensor) -> Tensor:
    return x if config.attention_scale == 1 else x * config.attention_scale


def scores_of(config: BlockConfig, queries: Tensor, keys: Tensor) -> Tensor:
    """From (B, H, Lq, K) and (B, G, Lk, K) to float32 (B, H, Lq, Lk)."""
    return ops.cast(_by_query_head(config, matmul_transposed(_by_key_head(config, queries), keys)), "float32")


def weighted(config: BlockConfig, weights: Tensor, values: Tensor) -> Tensor:
    """From (B, H, Lq, Lk) and (B, G, Lk, K) to (B, H, Lq, K)."""
    return _by_query_head(config, ops.matmul(_by_key_head(config, ops.cast(weights, values.dtype)), values))


def _by_key_head(config: BlockConfig, x: Tensor) -> Tensor:
    """The heads that share keys become more rows of one product, so that keys are never repeated."""
    return x if config.heads == config.kv_heads else _with_heads(x, config.kv_heads)


def _by_query_head(config: BlockConfig, x: Tensor) -> Tensor:
    return x if config.heads == config.kv_heads else _with_heads(x, config.heads)


def _with_heads(x: Tensor, heads: int) -> Tensor:
    sizes = shape(x)
    return ops.reshape(x, (sizes[0], heads, -1, sizes[3]))


@kernel
def _mask(keys: Tensor, visible: Tensor) -> Tensor:
    """(B, 1, Lq, Lk), to add to the scores."""
    return ops.cast(ops.arange(shape(keys)[1], dtype="int32") >= visible[:, None, :, None], "float32") * HIDDEN


@kernel
def _bias(relative: RelativePositions, table: Tensor, causal: bool, group: Group) -> Tensor:
    first_query = group.queries[0, 0] - group.keys[0, 0]
    return bias_matrix(relative, causal, table, first_query, shape(group.queries)[1], shape(group.keys)[1])


def _split_heads(config: BlockConfig, flat: Tensor, rows: Tensor, heads: int) -> Tensor:
    """Picks (B, L) rows of (N, heads * K) as (B, heads, L, K), in one copy."""
    by_head = ops.reshape(flat, (-1, config.head_width))
    return take(by_head, rows[:, None, :] * heads + ops.arange(heads, dtype="int32")[:, None])


def _join_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = shape(x)
    order = ops.transpose(ops.reshape(ops.arange(batch * heads * length), (batch, heads, length)), (0, 2, 1))
    return ops.reshape(take(ops.reshape(x, (-1, width)), order), (batch * length, heads * width))


def _gather(config: BlockConfig, qkv: list[Tensor], group: Group) -> tuple[Tensor, Tensor, Tensor]:
    keys, values = (_split_heads(config, flat, group.keys, config.kv_heads) for flat in qkv[1:])
    return scaled(config, _split_heads(config, qkv[0], group.queries, config.heads)), keys, values


def _weights(config: BlockConfig, queries: Tensor, keys: Tensor, *added: Tensor | None) -> Tensor:
    return ops.softmax(sum((term for term in added if term is not None), scores_of(config, queries, keys)))


def _dropped(config: BlockConfig, weights: Tensor, group: Group, dropout: DropoutState | None) -> Tensor:
    if dropout is None:
        return weights
    heads = ops.arange(config.heads, dtype="int32")[:, None] * 7919
    return drop(weights, dropout._replace(keys=take(dropout.keys, group.queries)[:, None] + heads))


@kernel
def _forward(
    config: BlockConfig,
    qkv: list[Tensor],
    dropout: DropoutState | None,
    group: Group,
    mask: Tensor | None,
    bias: Tensor | None,
) -> tuple[Tensor, Tensor]:
    queries, keys, values = _gather(config, qkv, group)
    weights = _weights(config, queries, keys, mask, bias)
    return _join_heads(weighted(config, _dropped(config, weights, group, dropout), values)), weights


@kernel
def _backward(
    config: BlockConfig,
    qkv: list[Tensor],
    dropout: DropoutState | None,
    gradient: Tensor,
    learns_bias: bool,
    group: Group,
    mask: Tensor | None,
    bias: Tensor | None,
    weights: Tensor | None,
) -> list[Tensor]:
    """The gradients of the group's queries, keys, values and bias. The dropout mask is looked up again, not stored."""

    def for_keys(by_query: Tensor, rows: Tensor) -> Tensor:
        by_query = _by_key_head(config, ops.cast(by_query, rows.dtype))
        return _join_heads(ops.matmul(ops.transpose(by_query, (0, 1, 3, 2)), _by_key_head(config, rows)))

    queries, keys, values = _gather(config, qkv, group)
    weights = _weights(config, queries, keys, mask, bias) if weights is None else weights
    gradient = _split_heads(config, gradient, group.queries, config.heads)
    if group.visible is not None:  # a padding query repeats another's row
        gradient = gradient * ops.cast(group.visible[:, None, :, None] > 0, gradient.dtype)
    dropped = _dropped(config, weights, group, dropout)
    pushed = scores_of(config, gradient, values) * dropped
    d_scores = pushed - weights * ops.sum(pushed, axis=-1, keepdims=True)
    d_queries = _join_heads(scaled(config, weighted(config, d_scores, keys)))
    d_bias = [ops.sum(d_scores, axis=0, keepdims=True)] if learns_bias else []
    return [d_queries, for_keys(d_scores, queries), for_keys(dropped, gradient), *d_bias]


def _sum_into(like: Tensor, parts: list[Tensor], places: list[Tensor], order: Tensor | None) -> Tensor:
    """Adds up the groups' rows, each at its place in the stream."""
    rows = ops.concatenate(parts)
    if order is None and rows.shape[0] == like.shape[0]:  # the groups hold every row once, in order
        return rows
    indices = ops.concatenate([ops.reshape(each, (-1,)) for each in places])
    return ops.cast(ops.segment_sum(ops.cast(rows, "float32"), indices, like.shape[0]), like.dtype)
