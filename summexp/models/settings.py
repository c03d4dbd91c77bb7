"""Settings of models, losses, training and decoding."""

from dataclasses import dataclass

from summexp.errors import UserError
from summexp.limits import require_choice, require_range

SYSTEMS = ("lead", "column", "teacher")  # what can be scored without a checkpoint
PRECISIONS = ("auto", "float32", "bfloat16")
MIN_CONTEXT = 48


@dataclass
class ModelSettings:
    name: str = "gpt2"
    family: str | None = None  # one of SYSTEMS; a checkpoint says its own
    checkpoint: str | None = None  # a Hub id or a folder
    template: str | None = None  # the prompt, with {document}; None takes the checkpoint's
    lr: float | None = None  # None takes the family's
    max_tokens: int | None = None  # the context; None fits it to the data
    column: str | None = None  # of the data, for model=column

    @property
    def prompt(self) -> str | None:
        """The template, where a typed \\n is a line break."""
        return self.template and self.template.replace("\\n", "\n")

    @property
    def has_checkpoint(self) -> bool:
        return self.family not in SYSTEMS

    def check(self) -> None:
        if self.has_checkpoint and not self.checkpoint:
            raise UserError("model.checkpoint is empty. Set it to a Hugging Face id or a folder.")
        if self.family == "column" and not self.column:
            raise UserError("model=column scores summaries that the data holds. Name their column with model.column.")
        if self.template is not None and self.template.count("{document}") != 1:
            raise UserError("model.template must hold {document} once, where the document goes.")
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
    batch_size: int | None = None  # examples per optimizer step; None follows the number of rows
    lr: float | None = None  # None takes the model's, or its family's rate for LoRA
    lora_rank: int = 0  # 0 trains all weights
    precision: str = "auto"
    weight_decay: float = 0.01
    clip_norm: float = 1.0  # 0 turns clipping off
    warmup: float = 0.1  # share of all steps
    dropout: float | None = None  # None is 0 for one epoch, and the checkpoint's for more
    validations: int = 4  # points of the learning curve per epoch
    save_every_s: float = 300.0

    def check(self) -> None:
        require_range("train.epochs", self.epochs, 1)
        require_range("train.batch_size", self.batch_size, 1)
        require_range("train.lr", self.lr, 0)
        require_range("train.lora_rank", self.lora_rank, 0, 1024)
        require_choice("train.precision", self.precision, PRECISIONS)
        require_range("train.weight_decay", self.weight_decay, 0)
        require_range("train.clip_norm", self.clip_norm, 0)
        require_range("train.warmup", self.warmup, 0, 1)
        require_range("train.dropout", self.dropout, 0, 0.9)
        require_range("train.validations", self.validations, 0)
        require_range("train.save_every_s", self.save_every_s, 0)


@dataclass
class DecodeSettings:
    name: str = "clean"
    clean: bool = True  # whether the rules against loops, invented names and cut-off sentences apply
    max_new_tokens: int | None = None  # None derives it from the training summaries
    min_new_tokens: int = 0
    no_repeat_ngram: int = 0
    beams: int = 1
    batch_size: int | None = None  # the most sequences decoded at once; None follows the device
    precision: str | None = None  # None follows train.precision

    def check(self) -> None:
        require_choice("decode.precision", self.precision or "auto", (*PRECISIONS, "int8"))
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
