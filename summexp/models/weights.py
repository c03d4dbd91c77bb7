"""A model's weights as typed trees. The leaves may be tensors, variables or the slots that describe them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar, cast

import optree

from summexp.models.architecture import Architecture, LearnedPositions, RelativePositions

T = TypeVar("T")
U = TypeVar("U")

LORA_SCALE = 2.0  # multiplies an adapter's product: LoRA's alpha over its rank


class Transposed(NamedTuple, Generic[T]):
    """An (outputs, inputs) matrix in a kernel's place. Processors multiply few rows faster with it."""

    matrix: T


class Adapter(NamedTuple, Generic[T]):
    """LoRA's low-rank change to a frozen kernel."""

    down: T  # (inputs, rank)
    up: T  # (rank, outputs)


class Linear(NamedTuple, Generic[T]):
    kernel: T | Transposed[T]  # (inputs, outputs)
    bias: T | None = None
    adapter: Adapter[T] | None = None


class Norm(NamedTuple, Generic[T]):
    scale: T
    offset: T | None


class Attention(NamedTuple, Generic[T]):
    norm: Norm[T]
    query: Linear[T]
    key: Linear[T]
    value: Linear[T]
    output: Linear[T]
    query_norm: Norm[T] | None
    key_norm: Norm[T] | None


class FeedForward(NamedTuple, Generic[T]):
    norm: Norm[T]
    gate: Linear[T] | None  # where there is one, it takes the activation in place of `up`
    up: Linear[T]
    down: Linear[T]


class Block(NamedTuple, Generic[T]):
    attention: Attention[T]
    cross: Attention[T] | None
    feed_forward: FeedForward[T]


class Stack(NamedTuple, Generic[T]):
    positions: T | None  # learned: (positions, width); relative: (buckets, heads)
    blocks: list[Block[T]]
    norm: Norm[T]  # after the blocks if their norms come first, and otherwise before them


class Body(NamedTuple, Generic[T]):
    encoder: Stack[T] | None
    decoder: Stack[T]


class Weights(NamedTuple, Generic[T]):
    embedding: T  # (vocabulary, width)
    head: Linear[T] | None  # None when the embedding serves
    body: Body[T]


@dataclass(frozen=True)
class Slot:
    """One weight's place in a model."""

    stack: str
    layer: int
    module: str  # such as "attention.query"
    kind: str  # kernel, bias, scale or table
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.stack}.{self.layer}.{self.module}.{self.kind}"


def slots_of(architecture: Architecture) -> Weights[Slot]:
    """Describes the weights that a model of this architecture has."""
    width, vocabulary = architecture.width, architecture.vocabulary
    head = None if architecture.tied else Linear(Slot("decoder", 0, "head", "kernel", (width, vocabulary)))
    encoder = _stack(architecture, "encoder") if architecture.has_encoder else None
    embedding = Slot("decoder", 0, "embedding", "table", (vocabulary, width))
    return Weights(embedding, head, Body(encoder, _stack(architecture, "decoder")))


def leaves(weights: Weights[T]) -> list[T]:
    return optree.tree_leaves(cast(Any, weights))


def filled(slots: Weights[Slot], values: Iterable[U]) -> Weights[U]:
    """The same tree with these values as its leaves, in the order of `leaves`."""
    return cast(Weights[U], optree.tree_unflatten(optree.tree_structure(cast(Any, slots)), values))


def linears(body: Body[T]) -> list[Linear[T]]:
    return [node for node in optree.tree_leaves(cast(Any, body), _is_linear) if _is_linear(node)]


def map_linears(function: Callable[[Linear[T]], Linear[T]], body: Body[T]) -> Body[T]:
    """Replaces every linear layer, in the order of `linears`."""
    mapped = optree.tree_map(lambda x: function(x) if _is_linear(x) else x, cast(Any, body), is_leaf=_is_linear)
    return cast(Body[T], mapped)


def with_adapters(body: Body[T], adapters: Iterable[Adapter[T]]) -> Body[T]:
    """Gives each linear layer its adapter, in the order of `linears`."""
    waiting = iter(adapters)
    return map_linears(lambda linear: linear._replace(adapter=next(waiting)), body)


def _is_linear(node: object) -> bool:
    return isinstance(node, Linear)


def _stack(architecture: Architecture, stack: str) -> Stack[Slot]:
    config, width, inner = architecture.block, architecture.width, architecture.inner_width
    query_width, key_width = config.heads * config.head_width, config.kv_heads * config.head_width

    def norm(layer: int, module: str, size: int = width) -> Norm[Slot]:
        offset = Slot(stack, layer, module, "bias", (size,)) if config.norm == "layer" else None
        return Norm(Slot(stack, layer, module, "scale", (size,)), offset)

    def linear(layer: int, module: str, inputs: int, outputs: int) -> Linear[Slot]:
        is_qkv = module.endswith(("query", "key", "value"))
        has_bias = architecture.biases == "all" or (architecture.biases == "qkv" and is_qkv)
        bias = Slot(stack, layer, module, "bias", (outputs,)) if has_bias else None
        return Linear(Slot(stack, layer, module, "kernel", (inputs, outputs)), bias)

    def attention(layer: int, name: str) -> Attention[Slot]:
        return Attention(
            norm=norm(layer, f"{name}.norm"),
            query=linear(layer, f"{name}.query", width, query_width),
            key=linear(layer, f"{name}.key", width, key_width),
            value=linear(layer, f"{name}.value", width, key_width),
            output=linear(layer, f"{name}.output", query_width, width),
            query_norm=norm(layer, f"{name}.query_norm", config.head_width) if architecture.qk_norm else None,
            key_norm=norm(layer, f"{name}.key_norm", config.head_width) if architecture.qk_norm else None,
        )

    def block(layer: int) -> Block[Slot]:
        feed_forward = FeedForward(
            norm=norm(layer, "feed_forward.norm"),
            gate=linear(layer, "feed_forward.gate", width, inner) if architecture.gated else None,
            up=linear(layer, "feed_forward.up", width, inner),
            down=linear(layer, "feed_forward.down", inner, width),
        )
        cross = attention(layer, "cross") if architecture.has_encoder and stack == "decoder" else None
        return Block(attention(layer, "attention"), cross, feed_forward)

    positions = None
    if isinstance(architecture.positions, LearnedPositions):
        positions = Slot(stack, 0, "positions", "table", (architecture.max_positions, width))
    elif isinstance(architecture.positions, RelativePositions):
        positions = Slot(stack, 0, "positions", "table", (architecture.positions.buckets, config.heads))
    return Stack(positions, [block(layer) for layer in range(architecture.layers)], norm(0, "norm"))
