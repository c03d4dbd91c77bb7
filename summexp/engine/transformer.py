"""Runs a model's stacks of blocks over packed sequences: for the loss, and to fill the cache before decoding."""

from functools import partial
from typing import NamedTuple

from summexp.engine.attention import PackedAttention
from summexp.engine.backend import Tensor, kernel, primitive, program, take, to_tensors
from summexp.engine.block import KeysValues, block, project, project_encoded
from summexp.engine.dropout import DropoutState, at, drop
from summexp.engine.layers import normalize
from summexp.engine.packing import Grouping, Stream
from summexp.engine.positions import Rotation, rotation_at
from summexp.models.architecture import Architecture, LearnedPositions, RelativePositions, RotaryPositions
from summexp.models.weights import Body, Norm, Stack, Weights


class Inputs(NamedTuple):
    """What a forward pass reads."""

    streams: list[Stream]  # the decoder's, then the encoder's if there is one
    cross: Grouping | None  # how the decoder attends to the encoder
    scored_rows: Tensor | None  # the decoder's rows whose output is wanted; None for all
    scored_attention: Grouping | None  # if given, the last block computes those rows alone


def forward(
    architecture: Architecture, body: Body[Tensor], embedded: list[Tensor], inputs: Inputs, dropout_table: Tensor | None
) -> Tensor:
    """From each stream's token embeddings to the head's input at the scored rows."""
    encoded = None
    if body.encoder:
        encoder = _StackPass(architecture, body.encoder, inputs.streams[1], dropout_table)
        encoded = encoder.run(embedded[1])
    decoder = _StackPass(architecture, body.decoder, inputs.streams[0], dropout_table)
    return for_head(architecture, decoder.run(embedded[0], encoded, inputs))


def for_head(architecture: Architecture, x: Tensor) -> Tensor:
    return x if architecture.output_scale == 1 else x * architecture.output_scale


@program
def prefill(architecture: Architecture, weights: Weights[Tensor], prompts: Stream) -> list[KeysValues]:
    """The flat keys and values through which each decoder block will see the prompts."""
    prompts, (encoder, decoder) = to_tensors(prompts), weights.body
    embedded = look_up(weights.embedding, prompts.ids)
    if encoder is None:
        return _StackPass(architecture, decoder, prompts, None).keys_values(embedded)
    encoded = _StackPass(architecture, encoder, prompts, None).run(embedded)
    return [project_encoded(each.cross, encoded) for each in decoder.blocks if each.cross]


@primitive
@kernel
def look_up(embedding: Tensor, ids: Tensor) -> Tensor:
    return take(embedding, ids)


def enter_stack(
    architecture: Architecture, stack: Stack[Tensor], embedded: Tensor, positions: Tensor, dropout: DropoutState | None
) -> tuple[Tensor, Rotation | None]:
    """The first block's input, and the rotation that every block takes."""
    kind = architecture.positions
    table = stack.positions if isinstance(kind, LearnedPositions) else None
    x = _enter(architecture, None if architecture.block.norm_first else stack.norm, table, embedded, positions, dropout)
    return x, rotation_at(kind, positions) if isinstance(kind, RotaryPositions) else None


def leave_stack(architecture: Architecture, stack: Stack[Tensor], x: Tensor, dropout: DropoutState | None) -> Tensor:
    if not architecture.block.norm_first:
        return x
    return _leave(architecture, stack.norm, x, at(dropout, 1) if architecture.block.drops_activations else None)


@kernel
def _enter(
    architecture: Architecture,
    norm: Norm[Tensor] | None,
    table: Tensor | None,
    x: Tensor,
    positions: Tensor,
    dropout: DropoutState | None,
) -> Tensor:
    x = x if table is None else x + take(table, positions)
    return drop(x if norm is None else normalize(architecture.block, norm, x), dropout)


@kernel
def _leave(architecture: Architecture, norm: Norm[Tensor], x: Tensor, dropout: DropoutState | None) -> Tensor:
    return drop(normalize(architecture.block, norm, x), dropout)


class _StackPass:
    """One pass of a stream through the encoder or the decoder."""

    def __init__(
        self, architecture: Architecture, stack: Stack[Tensor], stream: Stream, dropout_table: Tensor | None
    ) -> None:
        self._architecture, self._config, self._stack, self._stream = architecture, architecture.block, stack, stream
        self._dropout = None if dropout_table is None else DropoutState(dropout_table, stream.dropout_keys)
        kind = architecture.positions
        relative = (kind, stack.positions) if isinstance(kind, RelativePositions) else None
        learns_bias = stack.blocks[0].attention.query.adapter is None
        self._attend = PackedAttention(self._config, stream.attention, relative, learns_bias)

    def run(self, embedded: Tensor, encoded: Tensor | None = None, inputs: Inputs | None = None) -> Tensor:
        config, stack = self._config, self._stack
        _, cross, scored_rows, scored_attention = inputs or (None, None, None, None)
        attend_across = cross and PackedAttention(config, cross)
        x, rotation = enter_stack(self._architecture, stack, embedded, self._stream.positions, self._dropout)
        for depth, weights in enumerate(stack.blocks, 1):
            attend, to_encoder, kept_rows = self._attend, None, None
            if weights.cross and attend_across:
                to_encoder = partial(_attend_to, attend_across, project_encoded(weights.cross, encoded))
            if scored_attention and depth == len(stack.blocks):
                attend, kept_rows, scored_rows = PackedAttention(config, scored_attention), scored_rows, None
            x, _ = block(config, weights, x, attend, to_encoder, rotation, at(self._dropout, 10 * depth), kept_rows)
        x = leave_stack(self._architecture, stack, x, self._dropout)
        return x if scored_rows is None else take(x, scored_rows)

    def keys_values(self, embedded: Tensor) -> list[KeysValues]:
        """Nothing reads the last block's output, so it stops at that block's keys and values."""
        *earlier, last = self._stack.blocks
        x, rotation = enter_stack(self._architecture, self._stack, embedded, self._stream.positions, None)
        found = []
        for weights in earlier:
            x, keys_values = block(self._config, weights, x, self._attend, rotation=rotation)
            found.append(keys_values)
        return [*found, project(self._config, last.attention, x, rotation)[1]]


def _attend_to(attend: PackedAttention, encoded: KeysValues, queries: Tensor, dropout: DropoutState | None) -> Tensor:
    return attend(queries, encoded, dropout)
