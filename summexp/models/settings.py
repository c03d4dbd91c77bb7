"""Settings of models, losses, training and decoding."""

import math
from dataclasses import dataclass

from summexp.errors import UserError

FAMILIES = ("gpt2", "t5", "lead")
PRECISIONS = ("auto", "float32", "bfloat16")
MIN_CONTEXT = 48


def _require(setting: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"from {low:g} up" if high == math.inf else f"from {low:g} to {high:g}"
        raise UserError(f"{setting} is {value}. Set it to a finite number {allowed}.")


def _require_choice(setting: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(f"{setting} is {value!r}. Set it to one of: {', '.join(choices)}.")


@dataclass
class ModelSettings:
    name: str = "gpt2"
    family: str = "gpt2"
    checkpoint: str | None = None  # a Hub id or a folder
    lr: float = 5e-5
    max_tokens: int | None = None  # the context; None takes the checkpoint's (512 for T5)

    def check(self) -> None:
        _require_choice("model.family", self.family, FAMILIES)
        if self.family != "lead" and not self.checkpoint:
            raise UserError("model.checkpoint is empty. Set it to a Hugging Face id or a folder.")
        _require("model.lr", self.lr, 0)
        _require("model.max_tokens", self.max_tokens, MIN_CONTEXT)


@dataclass
class LossSettings:
    name: str = "equal"
    doc_weight: float = 1.0  # of a prompt token; a summary token weighs 1

    def check(self) -> None:
        _require("loss.doc_weight", self.doc_weight, 0)


@dataclass
class TrainSettings:
    epochs: int = 1
    batch_size: int = 8  # examples per optimizer step
    lr: float = 5e-5
    precision: str = "auto"
    weight_decay: float = 0.01
    clip_norm: float = 1.0  # 0 turns clipping off
    warmup: float = 0.0  # share of all steps
    dropout: float | None = None  # None takes the checkpoint's
    validations: int = 4  # points of the learning curve per epoch
    save_every_s: float = 300.0

    def check(self) -> None:
        _require("train.epochs", self.epochs, 1)
        _require("train.batch_size", self.batch_size, 1)
        _require("train.lr", self.lr, 0)
        _require_choice("train.precision", self.precision, PRECISIONS)
        _require("train.weight_decay", self.weight_decay, 0)
        _require("train.clip_norm", self.clip_norm, 0)
        _require("train.warmup", self.warmup, 0, 1)
        _require("train.dropout", self.dropout, 0, 0.9)
        _require("train.validations", self.validations, 0)
        _require("train.save_every_s", self.save_every_s, 0)


@dataclass
class DecodeSettings:
    max_new_tokens: int | None = None  # None derives it from the training summaries
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    beams: int = 1
    batch_size: int = 128  # most sequences decoded at once; long documents get fewer, to bound memory

    def check(self) -> None:
        _require("decode.max_new_tokens", self.max_new_tokens, 1)
        _require("decode.min_new_tokens", self.min_new_tokens, 0)
        _require("decode.no_repeat_ngram", self.no_repeat_ngram, 0)
        _require("decode.beams", self.beams, 1, 64)
        _require("decode.batch_size", self.batch_size, 1)
        if self.max_new_tokens is not None and self.min_new_tokens > self.max_new_tokens:
            raise UserError(
                f"decode.min_new_tokens ({self.min_new_tokens}) is above decode.max_new_tokens "
                f"({self.max_new_tokens}). Lower the first or raise the second."
            )
