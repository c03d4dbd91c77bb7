"""A model with its tokenizer and template, ready to summarize and to measure."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from summexp.corpus.rows import Row
from summexp.engine.decoding import Runtime, decode
from summexp.engine.device import current_device
from summexp.engine.rules import Rules
from summexp.engine.search import Search
from summexp.engine.tidying import is_trivial, labels_of, tidied
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.model import Model
from summexp.models.readability import require_readable
from summexp.models.settings import DecodeSettings

if TYPE_CHECKING:
    from summexp.engine.runtime import KerasRuntime


@dataclass(frozen=True)
class Summary:
    text: str
    capped: bool = False  # whether the output cap ended it
    in_parts: bool = False  # whether its document was too long to be read at once


@dataclass(frozen=True)
class Likelihood:
    """One row's summed negative log-likelihoods, with the number of targets in each sum."""

    prompt_nll: float
    prompt_tokens: int
    summary_nll: float
    summary_tokens: int


class Summarizer:
    def __init__(self, model: Model, precision: str) -> None:
        self.model, self._prompter, self._tokenizer = model, model.prompter, model.tokenizer
        self.precision = "int8" if model.checkpoint.is_int8 else current_device().precision(precision)
        self._labels = labels_of(model.manifest.template)
        self.runtime: Runtime = self._int8_runtime() if self.precision == "int8" else self._keras_runtime

    @classmethod
    def load(cls, checkpoint: str | Path, precision: str = "auto") -> "Summarizer":
        """Takes a Hub id, or a folder that may be a stored model's."""
        return cls(Model.of(resolve_checkpoint(checkpoint)), precision)

    def summarize(self, texts: Iterable[str], settings: DecodeSettings | None = None) -> list[Summary]:
        """Covers each text whole: one that does not fit is summarized in parts, and then their summaries are."""
        texts, settings = _checked(texts), settings or self.model.manifest.decode
        cap, room = self.model.limits(settings)
        summaries = [Summary(text.strip()) for text in texts]
        needed = [i for i, text in enumerate(texts) if text.strip() and not (settings.clean and is_trivial(text))]
        documents = [texts[i] for i in needed]
        require_readable(self.model, documents)
        prompts = self._prompter.prompts(documents)
        in_parts = [len(self._prompter.document_of(prompt)) > room for prompt in prompts]
        while long := [i for i, prompt in enumerate(prompts) if len(self._prompter.document_of(prompt)) > room]:
            condensed = self._condense([prompts[i] for i in long], settings)
            for i, prompt in zip(long, condensed, strict=True):
                prompts[i] = prompt
        written = self._write(prompts, documents, settings, cap)
        for index, ids, document, was_long in zip(needed, written, documents, in_parts, strict=True):
            text = self._tokenizer.restore(self._text(ids, document, settings), document)
            summaries[index] = Summary(text, len(ids) == cap and ids[-1] != self._tokenizer.end_id, was_long)
        return summaries

    def measure(self, rows: Sequence[Row], scores_prompt: bool = False) -> list[Likelihood | None]:
        """A document that does not fit loses its end, and a row whose summary does not fit gives None."""
        examples = self._prompter.examples(rows)
        scores_prompt &= not self._prompter.has_encoder
        sums = iter(self._keras_runtime.summed_nll([each for each in examples if each], scores_prompt).tolist())
        found: list[Likelihood | None] = []
        for example in examples:
            if example is None:
                found.append(None)
                continue
            prompt_nll, summary_nll = next(sums)
            prompt_tokens = len(example.prompt) - 1 if scores_prompt else 0
            found.append(Likelihood(prompt_nll, prompt_tokens, summary_nll, len(example.summary)))
        return found

    @cached_property
    def _keras_runtime(self) -> "KerasRuntime":
        from summexp.engine.runtime import KerasRuntime

        return KerasRuntime(self.model.checkpoint, self.precision)

    def _int8_runtime(self) -> Runtime:
        from summexp.engine.int8_runtime import Int8Runtime

        checkpoint = self.model.checkpoint
        if checkpoint.is_int8:
            return Int8Runtime(checkpoint.architecture, checkpoint.folder)
        from summexp.engine.int8_export import write_int8

        # The model that is scored is then the very one that an export holds.
        with tempfile.TemporaryDirectory(prefix="summexp-", ignore_cleanup_errors=True) as folder:
            write_int8(checkpoint, Path(folder))
            return Int8Runtime(checkpoint.architecture, Path(folder))

    def _write(
        self, prompts: list[np.ndarray], documents: list[str], settings: DecodeSettings, cap: int
    ) -> list[list[int]]:
        tokenizer = self._tokenizer

        def new_search(index: int) -> Search:
            rules = Rules(tokenizer, tokenizer.spelled(documents[index]), self._labels) if settings.clean else None
            return Search(settings, cap, tokenizer.end_id, self._prompter.summary_opening, rules)

        return decode(self.runtime, prompts, new_search, settings, cap)

    def _text(self, ids: list[int], document: str, settings: DecodeSettings) -> str:
        text, was_cut_off = self._tokenizer.decode(ids), ids[-1:] != [self._tokenizer.end_id]
        return tidied(text, document, was_cut_off, self._labels) if settings.clean else text

    def _condense(self, prompts: list[np.ndarray], settings: DecodeSettings) -> list[np.ndarray]:
        """Replaces each document with the summaries of its parts.

        These take at most a quarter of the room each, so every round shortens the document.
        """
        cap, room = self.model.limits(settings)
        cap, prompter = min(cap, room // 4), self._prompter
        by_document = [prompter.parts(prompter.document_of(prompt), room) for prompt in prompts]
        parts = [part for each in by_document for part in each]
        sources = list(map(self._tokenizer.decode, parts))
        written = zip(self._write(list(map(prompter.wrap, parts)), sources, settings, cap), sources, strict=True)
        summaries = iter(self._tokenizer.encode([f" {self._text(ids, source, settings)}" for ids, source in written]))
        return [prompter.wrap(np.concatenate([next(summaries)[:cap] for _ in each])) for each in by_document]


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("summarize takes a list of texts. For one text, call summarize([text])[0].")
    texts = list(texts)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"summarize takes a list of strings, but item {index} is a {type(text).__name__}.")
    return texts
