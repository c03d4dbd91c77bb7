"""The facts that make up a model family."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from summexp.models.architecture import Architecture

ConfigJson = Mapping[str, Any]
# For each module of `weights.slots_of`: its name in a Hugging Face checkpoint, and a pattern for the paths of its
# variables in the KerasHub backbone. Both may hold {stack} and {layer}.
Names = dict[str, tuple[str, str]]

DECODER_TEMPLATE = "Summarize following text.\nText:{document}\nSummary:"


@dataclass(frozen=True, eq=False)
class Family:
    name: str  # config.json's model_type
    title: str
    describe: Callable[[ConfigJson], Architecture]
    # The options that change the arithmetic, with the values that the engine implements. The first is the default.
    supported: Callable[[ConfigJson], dict[str, tuple[Any, ...]]]
    names: Callable[[Architecture, str], Names]  # for "encoder" or "decoder"
    backbone: str  # the class in keras_hub.models
    backbone_options: Callable[[Architecture, ConfigJson], dict[str, Any]]  # beyond the sizes that all take
    lr: float
    lora_lr: float
    end_token: str | None = None  # for a tokenizer that names none
    template: str = DECODER_TEMPLATE
    prefix: str = ""  # which a checkpoint may leave off its tensors' names
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # other names of a shared tensor
    stores_transposed: bool = True  # whether a checkpoint's kernels are (outputs, inputs)
    unused_positions: int = 0  # rows at the start of a checkpoint's position table
    head_is_optional: bool = False  # whether a checkpoint without a head is tied, whatever its config says
