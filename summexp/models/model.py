"""A checkpoint with the template, context and output cap that it is used with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models.architecture import Architecture, LearnedPositions, RelativePositions
from summexp.models.checkpoints import Checkpoint
from summexp.models.files import write_json
from summexp.models.manifest import Manifest, write_manifest
from summexp.models.prompts import DEFAULT_CAP, MIN_DOCUMENT_TOKENS, Prompter
from summexp.models.settings import DecodeSettings
from summexp.models.template import default_template
from summexp.models.tokenizer import Tokenizer

_SMALLEST_FITTED_CONTEXT = {True: 512, False: 1024}  # with an encoder, and without
_FITTED_SHARE, _FITTED_ROWS = 0.99, 2000
# A checkpoint's own settings of generation would override the stored ones in Transformers.
_STALE_OPTIONS = {"task_specific_params", "torch_dtype", "_name_or_path", "prefix", "force_bos_token_to_be_generated"}
_STALE_OPTIONS |= {"num_beams", "early_stopping", "length_penalty", "max_length", "min_length", "no_repeat_ngram_size"}
_STALE_OPTIONS |= {"forced_bos_token_id", "forced_eos_token_id", "transformers.js_config"}


@dataclass(frozen=True)
class Model:
    checkpoint: Checkpoint
    tokenizer: Tokenizer
    manifest: Manifest

    @classmethod
    def of(
        cls,
        checkpoint: Checkpoint,
        template: str | None = None,
        max_tokens: int | None = None,
        rows: Sequence[Row] = (),
        memory: int = 0,
    ) -> "Model":
        """What is not given is fitted to the rows, within `memory` bytes. Without rows, a stored model's stays."""
        architecture, tokenizer, stored = checkpoint.architecture, Tokenizer(checkpoint), checkpoint.manifest
        template = template or default_template(checkpoint, tokenizer)
        is_bounded = not isinstance(architecture.positions, RelativePositions)
        if max_tokens and is_bounded and max_tokens > architecture.max_positions:
            raise UserError(
                f"model.max_tokens is {max_tokens}, but this checkpoint has {architecture.max_positions} positions. "
                "Lower it, or leave it unset."
            )
        if not max_tokens:
            unbounded = Prompter(tokenizer, template, architecture.max_positions, architecture.has_encoder)
            max_tokens = stored.max_tokens if stored and not rows else _fit(architecture, unbounded, rows, memory)
        prompter = Prompter(tokenizer, template, max_tokens, architecture.has_encoder)
        usual = stored.output_cap if stored else DEFAULT_CAP
        cap = min(prompter.output_cap([row.summary for row in rows]) if rows else usual, prompter.largest_cap)
        return cls(
            checkpoint,
            tokenizer,
            replace(stored or Manifest("", 0, 0), template=template, max_tokens=max_tokens, output_cap=cap),
        )

    @cached_property
    def prompter(self) -> Prompter:
        manifest, has_encoder = self.manifest, self.checkpoint.architecture.has_encoder
        return Prompter(self.tokenizer, manifest.template, manifest.max_tokens, has_encoder)

    def decoding_with(self, decode: DecodeSettings) -> "Model":
        return replace(self, manifest=replace(self.manifest, decode=decode))

    def limits(self, decode: DecodeSettings) -> tuple[int, int]:
        """The most tokens of a summary, and of a document beside it."""
        decode.check()
        cap, architecture = self.manifest.cap(decode), self.checkpoint.architecture
        has_positions = cap <= architecture.max_positions or not isinstance(architecture.positions, LearnedPositions)
        if self.prompter.room(cap) < MIN_DOCUMENT_TOKENS or not has_positions:
            raise UserError(
                f"A summary of {cap} tokens leaves no room for the document in {self.manifest.max_tokens} tokens. "
                "Lower decode.max_new_tokens and decode.min_new_tokens, or raise model.max_tokens."
            )
        return cap, self.prompter.room(cap)

    def write_settings(self, folder: Path, for_transformers: bool = False) -> None:
        """Writes all but the weights, with the generation_config.json that comes closest to the stored decoding."""
        checkpoint, decode, end_id = self.checkpoint, self.manifest.decode, self.tokenizer.end_id
        self.tokenizer.save(folder, for_transformers)
        config = {key: value for key, value in checkpoint.config.items() if key not in _STALE_OPTIONS}
        write_json(folder / "config.json", config | {"dtype": "float32", "eos_token_id": end_id})
        has_encoder = checkpoint.architecture.has_encoder
        generation = {
            "do_sample": False,
            "max_new_tokens": self.manifest.cap(decode),
            "min_new_tokens": decode.min_new_tokens or None,
            "num_beams": decode.beams,
            "eos_token_id": end_id,
            "pad_token_id": end_id if config.get("pad_token_id") is None else config["pad_token_id"],
            "decoder_start_token_id": checkpoint.architecture.decoder_start_id,
            "forced_bos_token_id": next(iter(self.prompter.summary_opening), None),
            # Without an encoder, Transformers would also ban every n-gram of the document, which is another setting.
            "no_repeat_ngram_size": decode.no_repeat_ngram if has_encoder and decode.no_repeat_ngram else None,
        }
        write_json(folder / "generation_config.json", {k: v for k, v in generation.items() if v is not None})
        write_manifest(folder, checkpoint.family.name, self.manifest)


def _fit(architecture: Architecture, prompter: Prompter, rows: Sequence[Row], memory: int) -> int:
    """Learned positions fix the context. Otherwise it is the power of two that holds nearly all rows."""
    if isinstance(architecture.positions, LearnedPositions):
        return architecture.max_positions
    context = _SMALLEST_FITTED_CONTEXT[architecture.has_encoder]
    if rows:
        sample = sorted((row.document for row in rows), key=len)[:: -math.ceil(len(rows) / _FITTED_ROWS)]
        prompts = np.array([len(ids) for ids in prompter.prompts(sample)])
        cap = prompter.output_cap([row.summary for row in rows])
        longest = math.ceil(np.quantile(prompts, _FITTED_SHARE))
        needed = max(longest, cap) if architecture.has_encoder else max(longest + cap, 2 * cap)
        while context < needed and _training_bytes(architecture, 2 * context) <= memory // 2:
            context *= 2
    return min(context, architecture.max_positions)


def _training_bytes(architecture: Architecture, tokens: int) -> int:
    """Roughly what a training keeps for the backward pass of one example."""
    by_token = architecture.layers * (16 * architecture.width + 5 * architecture.inner_width)
    by_pair = architecture.block.heads * (8 if isinstance(architecture.positions, RelativePositions) else 0) + 1
    return 4 * (tokens * by_token + tokens**2 * by_pair)
