"""Text to token ids and back: the template, shortening, and the parts of a long document."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models.checkpoints import read_json

DEFAULT_CAP = 128
MIN_DOCUMENT_TOKENS = 16
_TEXTS_PER_CALL = 256  # an Encoding is far larger than its ids
_CLOSED_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


@dataclass(frozen=True, slots=True)
class Example:
    prompt: np.ndarray
    summary: np.ndarray  # ends with the end token
    tokens_cut: int = 0

    def __len__(self) -> int:
        return len(self.prompt) + len(self.summary)


class Prompter:
    """With `shares_context` (GPT-2) the prompt and summary fit in `context` together; without (T5), each alone."""

    def __init__(self, folder: Path, template: str, context: int, end_id: int, shares_context: bool) -> None:
        self._tokenizer = _read_tokenizer(folder / "tokenizer.json")
        options = folder / "tokenizer_config.json"
        # As in Transformers, a checkpoint may ask for "June ." to be written "June.", unless its tokens are BPE's.
        tidies = options.exists() and read_json(options).get("clean_up_tokenization_spaces")
        self._closed_up = _CLOSED_UP if tidies and not isinstance(self._tokenizer.model, models.BPE) else ()
        self._spellings = self._spell_special_tokens()
        self._before, _, self._after = template.partition("{document}")
        self._context, self._shares_context = context, shares_context
        self._end = np.array([end_id], "int32")
        self._closing = self._end[:0] if shares_context else self._end
        self._head, tail = self.encode([self._before.rstrip(" "), self._after])
        self._tail = np.concatenate([tail, self._closing])

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        arrays = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            batch = list(texts[start : start + _TEXTS_PER_CALL])
            for encoding in self._tokenizer.encode_batch_fast(batch, add_special_tokens=False):
                ids = encoding.ids
                if not self._spellings.keys().isdisjoint(ids):
                    ids = [piece for token in ids for piece in self._spellings.get(token, [token])]
                arrays.append(np.array(ids, "int32"))
        return arrays

    def decode(self, ids: Sequence[int]) -> str:
        text = self._tokenizer.decode(list(ids), skip_special_tokens=True)
        for spaced in self._closed_up:
            text = text.replace(spaced, spaced.strip())
        return text.strip()

    def room(self, summary_tokens: int) -> int:
        """How many tokens of a document fit beside the template and a summary."""
        return self._context - len(self._head) - len(self._tail) - (summary_tokens if self._shares_context else 0)

    def prompts(self, documents: Sequence[str]) -> list[np.ndarray]:
        """Whole prompts, however long."""
        encoded = self.encode([self._before + document + self._after for document in documents])
        return [np.concatenate([ids, self._closing]) for ids in encoded]

    def document_of(self, prompt: np.ndarray) -> np.ndarray:
        return prompt[len(self._head) : len(prompt) - len(self._tail)]

    def wrap(self, document: np.ndarray) -> np.ndarray:
        return np.concatenate([self._head, document, self._tail])

    def shorten(self, prompt: np.ndarray, room: int) -> np.ndarray:
        document = self.document_of(prompt)
        return prompt if len(document) <= room else self.wrap(document[:room])

    def examples(self, rows: Sequence[Row]) -> list[Example]:
        """Leaves out the rows whose summary leaves no useful room for the document."""
        examples = []
        for prompt, summary in zip(self.prompts([row.document for row in rows]), self._summaries(rows), strict=True):
            room = self.room(len(summary))
            if len(summary) <= self._context and room >= min(MIN_DOCUMENT_TOKENS, len(self.document_of(prompt))):
                kept = self.shorten(prompt, room)
                examples.append(Example(kept, summary, len(prompt) - len(kept)))
        return examples

    def output_cap(self, rows: Sequence[Row]) -> int:
        """A tenth above the 99th percentile of the summaries' lengths."""
        lengths = [len(summary) for summary in self._summaries(rows)]
        cap = math.ceil(1.1 * np.quantile(lengths, 0.99)) if lengths else DEFAULT_CAP
        return min(cap, self.largest_cap)

    @property
    def largest_cap(self) -> int:
        """The bound on a derived cap, which leaves half of a shared context to the document."""
        return max(1, self.room(0) // 2) if self._shares_context else self._context

    def parts(self, document: np.ndarray, room: int) -> list[np.ndarray]:
        """Cuts a document into parts of similar length, each within `room`, at the end of a sentence if one is near."""
        parts = []
        while len(document) > room:
            size = math.ceil(len(document) / math.ceil(len(document) / room))
            ends = (end for end in range(size, size * 3 // 4, -1) if self._ends_sentence(document[end - 1]))
            end = next(ends, size)
            parts.append(document[:end])
            document = document[end:]
        return [*parts, document]

    def _ends_sentence(self, token: int) -> bool:
        return self._tokenizer.decode([token]).endswith((".", "!", "?", "\n", "。"))

    def _summaries(self, rows: Sequence[Row]) -> list[np.ndarray]:
        space = " " if self._shares_context else ""
        return [np.concatenate([ids, self._end]) for ids in self.encode([space + row.summary for row in rows])]

    def _spell_special_tokens(self) -> dict[int, list[int]]:
        """T5's vocabulary holds "</s>" as an ordinary piece too, so a user's "</s>" has to be spelled out."""
        unknown = self._tokenizer.token_to_id("<unk>")
        spellings = {}
        for token_id, token in self._tokenizer.get_added_tokens_decoder().items():
            if token.special and token_id != unknown:
                letters = [self._tokenizer.token_to_id(letter) for letter in token.content]
                spellings[token_id] = [(unknown or 0) if letter is None else letter for letter in letters]
        return spellings


def _read_tokenizer(path: Path) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"Cannot read {path} ({error}). Restore it, or choose another model.") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.Metaspace):
        # Flan-T5's file makes a token of trailing white space, which SentencePiece and Transformers drop.
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), tokenizer.pre_tokenizer])
    return tokenizer
