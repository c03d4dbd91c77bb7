"""What the training and decoding loops need from a model family."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from summexp.models.backend import Tensor, Tree
from summexp.models.cache import Memory
from summexp.models.layers import Style
from summexp.models.packing import Pack, Stream
from summexp.models.prompts import Example


class Step(NamedTuple):
    """One position of every sequence that is being decoded."""

    positions: Tensor  # (rows,) counted from the prompt's start
    prompt_biases: list[Tensor]  # (documents, 1, 1, L): hides the padding in each band of the prompts' memory
    written_bias: Tensor  # (T,): hides the unused slots of the summaries' memory, this position included in T
    slides: bool


@dataclass(frozen=True)
class Architecture(ABC):
    """Hashable and free of weights, so that traces are shared by all models of a shape and keep none alive."""

    style: Style
    vocabulary: int
    layers: int
    width: int
    head_width: int
    inner_width: int
    context: int  # by default
    dropout: float
    end_id: int

    # Whether one stack reads the prompt and goes on to write the summary, within a fixed number of positions.
    continues_prompt: ClassVar[bool]

    @abstractmethod
    def build(self, stored: Container[str]) -> tuple[Any, Tree]:
        """The KerasHub backbone, and its `Weight`s under "embedding", "body" and, unless it is tied, "head"."""

    @abstractmethod
    def pack(self, examples: Sequence[Example], seeds: Sequence[int], scores_prompt: bool) -> Pack: ...

    @abstractmethod
    def forward(self, body: Tree, embedded: list[Tensor], pack: Pack, noise_table: Tensor | None) -> Tensor:
        """From each stream's token embeddings to the head's input at the scored positions."""

    @abstractmethod
    def split_prompt(self, prompt: np.ndarray) -> tuple[np.ndarray, int]:
        """The tokens to `read`, and the token that the first `step` takes."""

    @abstractmethod
    def read(self, body: Tree, embedded: Tensor, stream: Stream) -> list[list[Tensor]]:
        """Each decoder layer's flat keys and values for the prompts."""

    @abstractmethod
    def step(
        self, body: Tree, embedded: Tensor, step: Step, prompts: list[list[Memory]], written: list[Memory]
    ) -> Tensor:
        """The head's input for one more token. Replaces the items of `written` with extended ones."""
