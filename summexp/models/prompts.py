"""Fits documents and summaries into a model's template and context."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from summexp.corpus.rows import Row
from summexp.models.tokenizer import Tokenizer

DEFAULT_CAP = 128
MIN_DOCUMENT_TOKENS = 16


@dataclass(frozen=True, slots=True)
class Example:
    prompt: np.ndarray
    summary: np.ndarray  # ends with the end token
    tokens_cut: int = 0

    def __len__(self) -> int:
        return len(self.prompt) + len(self.summary)


class Prompter:
    """A decoder-only model's prompt and summary share `context`. With an encoder, each has that many tokens."""

    def __init__(self, tokenizer: Tokenizer, template: str, context: int, has_encoder: bool) -> None:
        self.tokenizer, self.context, self.has_encoder = tokenizer, context, has_encoder
        before, after = map(tokenizer.split_special, template.split("{document}"))
        # The template's plain text on either side is tokenized along with the document, as in Transformers.
        self._before, self._after = before[-1], after[0]
        self._start, self._finish = self._encode_parts([*before[:-1], ""]), self._encode_parts(["", *after[1:]])
        if self._start[: len(tokenizer.opening)].tolist() != tokenizer.opening:
            self._start = _joined(tokenizer.opening, self._start)
        if has_encoder and self._finish[-1:].tolist() != [tokenizer.end_id]:
            self._finish = _joined(self._finish, [tokenizer.end_id])
        head, tail = tokenizer.encode([self._before.rstrip(" "), self._after])
        self._head, self._tail = _joined(self._start, head), _joined(tail, self._finish)
        self._space = "" if has_encoder or template[-1].isspace() else " "
        self.summary_opening = tokenizer.opening if has_encoder else []

    def room(self, summary_tokens: int) -> int:
        """How many tokens of a document fit beside the template and a summary."""
        return self.context - len(self._head) - len(self._tail) - (0 if self.has_encoder else summary_tokens)

    def prompts(self, documents: Sequence[str]) -> list[np.ndarray]:
        """Whole prompts, however long."""
        encoded = self.tokenizer.encode([self._before + document + self._after for document in documents])
        return [_joined(self._start, ids, self._finish) for ids in encoded]

    def summaries(self, texts: Sequence[str]) -> list[np.ndarray]:
        encoded = self.tokenizer.encode([self._space + text for text in texts])
        return [_joined(self.summary_opening, ids, [self.tokenizer.end_id]) for ids in encoded]

    def document_of(self, prompt: np.ndarray) -> np.ndarray:
        return prompt[len(self._head) : len(prompt) - len(self._tail)]

    def wrap(self, document: np.ndarray) -> np.ndarray:
        return _joined(self._head, document, self._tail)

    def examples(self, rows: Sequence[Row]) -> list[Example | None]:
        """A document that does not fit loses its end. A row whose summary leaves it no useful room gives None."""
        prompts, summaries = self.prompts([row.document for row in rows]), self.summaries([row.summary for row in rows])
        examples: list[Example | None] = []
        for prompt, summary in zip(prompts, summaries, strict=True):
            document, room = self.document_of(prompt), self.room(len(summary))
            if len(summary) > self.context or room < min(MIN_DOCUMENT_TOKENS, len(document)) or not len(prompt):
                examples.append(None)
            elif len(document) <= room:
                examples.append(Example(prompt, summary))
            else:
                examples.append(Example(self.wrap(document[:room]), summary, len(document) - room))
        return examples

    def output_cap(self, summaries: Sequence[str]) -> int:
        """A tenth above the 99th percentile of the summaries' lengths."""
        return math.ceil(1.1 * np.quantile([len(ids) for ids in self.summaries(summaries)], 0.99))

    @property
    def largest_cap(self) -> int:
        """The bound on a derived cap, which leaves half of a shared context to the document."""
        return self.context if self.has_encoder else max(1, self.room(0) // 2)

    def parts(self, document: np.ndarray, room: int) -> list[np.ndarray]:
        """Cuts a document into parts of similar length, each within `room`, at the end of a sentence if one is near."""
        parts = []
        while len(document) > room:
            size = math.ceil(len(document) / math.ceil(len(document) / room))
            ends = (end for end in range(size, size * 3 // 4, -1) if self._ends_sentence(int(document[end - 1])))
            end = next(ends, size)
            parts.append(document[:end])
            document = document[end:]
        return [*parts, document]

    def _ends_sentence(self, token: int) -> bool:
        return self.tokenizer.piece(token).endswith((".", "!", "?", "\n", "。"))

    def _encode_parts(self, parts: list[str]) -> np.ndarray:
        """Takes what `split_special` gives."""
        special, encode = self.tokenizer.special_ids, self.tokenizer.encode
        return _joined(*([special[part]] if place % 2 else encode([part])[0] for place, part in enumerate(parts)))


def _joined(*parts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([np.asarray(part, "int32") for part in parts])
