"""The shape of a model, in terms that are the same for every family."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class BlockConfig:
    """What decides the arithmetic of a transformer block, beyond which weights it has."""

    heads: int
    kv_heads: int  # fewer than `heads` when queries share keys and values
    head_width: int
    attention_scale: float
    norm: Literal["layer", "rms"]
    epsilon: float
    activation: Literal["relu", "gelu", "gelu_tanh", "silu"]
    norm_first: bool = True  # otherwise the norm follows each residual sum
    drops_activations: bool = False  # whether dropout also acts inside the feed-forward layer


@dataclass(frozen=True)
class LearnedPositions:
    """A vector for each position is added to the token's."""


@dataclass(frozen=True)
class RelativePositions:
    """Each head has a learned bias for a key's distance from the query."""

    buckets: int
    max_distance: int


@dataclass(frozen=True)
class RotaryPositions:
    """Queries and keys are rotated by angles that grow with their position (RoPE)."""

    frequencies: tuple[float, ...]


@dataclass(frozen=True)
class Architecture:
    """It is hashable and holds no weights, so models of one shape share their compiled code."""

    block: BlockConfig
    positions: LearnedPositions | RelativePositions | RotaryPositions
    max_positions: int
    vocabulary: int
    layers: int  # of each stack
    width: int
    inner_width: int
    dropout: float
    biases: Literal["all", "qkv", "none"]  # which linear layers have one
    decoder_start_id: int | None = None  # only an encoder-decoder has one
    gated: bool = False
    qk_norm: bool = False  # whether each head's queries and keys are normalized
    tied: bool = True  # whether the embedding is also the head
    output_scale: float = 1.0  # multiplies the head's input

    @property
    def has_encoder(self) -> bool:
        return self.decoder_start_id is not None
