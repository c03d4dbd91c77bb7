"""Settings of models, losses, training and decoding."""

from dataclasses import dataclass

from summexp.errors import UserError
from summexp.limits import require_choice, require_range

FAMILIES = ("gpt2", "t5", "lead")
PRECISIONS = ("auto", "float32", "bfloat16")
MIN_CONTEXT = 48


@dataclass
class ModelSettings:
    name: str = "gpt2"
    family: str = "gpt2"
    checkpoint: str | None = None  # a Hub id or a folder
    lr: float = 5e-5
    max_tokens: int | None = None  # the context; None takes the checkpoint's (512 for T5)

    def check(self) -> None:
        require_choice("model.family", self.family, FAMILIES)
        if self.family != "lead" and not self.checkpoint:
            raise UserError("model.checkpoint is empty. Set it to a Hugging Face id or a folder.")
        require_range("model.lr", self.lr, 0)
        require_range("model.max_tokens", self.max_tokens, MIN_CONTEXT)


@dataclass
class LossSettings:
    name: str = "equal"
    doc_weight: float = 1.0  # of a prompt token; a summary token weighs 1

    def check(self) -> None:
        require_range("loss.doc_weight", self.doc_weight, 0)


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
        require_range("train.epochs", self.epochs, 1)
        require_range("train.batch_size", self.batch_size, 1)
        require_range("train.lr", self.lr, 0)
        require_choice("train.precision", self.precision, PRECISIONS)
        require_range("train.weight_decay", self.weight_decay, 0)
        require_range("train.clip_norm", self.clip_norm, 0)
        require_range("train.warmup", self.warmup, 0, 1)
        require_range("train.dropout", self.dropout, 0, 0.9)
        require_range("train.validations", self.validations, 0)
        require_range("train.save_every_s", self.save_every_s, 0)


@dataclass
class DecodeSettings:
    max_new_tokens: int | None = None  # None derives it from the training summaries
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    beams: int = 1
    batch_size: int = 128  # most sequences decoded at once; long documents get fewer, to bound memory

    def check(self) -> None:
        require_range("decode.max_new_tokens", self.max_new_tokens, 1)
        require_range("decode.min_new_tokens", self.min_new_tokens, 0)
        require_range("decode.no_repeat_ngram", self.no_repeat_ngram, 0)
        require_range("decode.beams", self.beams, 1, 64)
        require_range("decode.batch_size", self.batch_size, 1)
        if self.max_new_tokens is not None and self.min_new_tokens > self.max_new_tokens:
            raise UserError(
                f"decode.min_new_tokens ({self.min_new_tokens}) is above decode.max_new_tokens "
                f"({self.max_new_tokens}). Lower the first or raise the second."
            )
