"""A checkpoint's own tokenizer, set up so that a user's text stays text and loses no character in silence."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from summexp.errors import UserError
from summexp.models.checkpoints import TOKENIZER_FILES, Checkpoint
from summexp.models.files import read_json, write_json
from summexp.models.spelling import Spelling

_TEXTS_PER_CALL = 256  # an Encoding is far larger than its ids
_CLOSED_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._folder = checkpoint.folder
        self._backend = _read(self._folder / "tokenizer.json")
        self.options = read_json(self._folder / "special_tokens_map.json", optional=True)
        self.options |= read_json(self._folder / "tokenizer_config.json", optional=True)
        added = self._backend.get_added_tokens_decoder()
        self.special_ids = {token.content: token_id for token_id, token in added.items() if token.special}
        self.end_id = self._find_end_id(checkpoint)
        marked = self._backend.encode("a")
        self.opening = marked.ids[: marked.special_tokens_mask.index(0)]  # such as BART's <s>
        self.unknown_id = self._backend.token_to_id("<unk>") if self._lacks_characters else None
        self.spelling = Spelling(lambda c: self._backend.token_to_id(c) is not None) if self._lacks_characters else None
        # As in Transformers, a checkpoint may ask for "June ." to be written "June.", unless its tokens are BPE's.
        tidies = self.options.get("clean_up_tokenization_spaces") and not isinstance(self._backend.model, models.BPE)
        self._closed_up = _CLOSED_UP if tidies else ()
        self._letters = self._letters_of_special_tokens()
        self._pieces: dict[int, str] = {}

    @cached_property
    def digest(self) -> str:
        """Equal for tokenizers with the same tokens, whose likelihoods can be compared."""
        return hashlib.sha256(repr(sorted(self._backend.get_vocab().items())).encode()).hexdigest()[:32]

    def special_token(self, role: str) -> str | None:
        """The text of the token that the tokenizer's settings name, such as its "eos_token"."""
        token = self.options.get(role)
        return token.get("content") if isinstance(token, dict) else token

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """A special token's name in a text is read as characters."""
        arrays = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            batch = [self.spelled(text) for text in texts[start : start + _TEXTS_PER_CALL]]
            for encoding in self._backend.encode_batch_fast(batch, add_special_tokens=False):
                ids = encoding.ids
                if not self._letters.keys().isdisjoint(ids):
                    ids = [piece for token in ids for piece in self._letters.get(token, [token])]
                arrays.append(np.array(ids, "int32"))
        return arrays

    def split_special(self, template: str) -> list[str]:
        """Plain text at the even places, and special tokens' names at the odd ones."""
        names = sorted(self.special_ids, key=len, reverse=True)
        return re.split(f"({'|'.join(map(re.escape, names))})", template) if names else [template]

    def decode(self, ids: Sequence[int] | np.ndarray) -> str:
        text = self._backend.decode([int(token) for token in ids if token != self.end_id], skip_special_tokens=True)
        for spaced in self._closed_up:
            text = text.replace(spaced, spaced.strip())
        return text.strip()

    def piece(self, token: int) -> str:
        """The text that a token adds in the middle of a summary, with any space before it."""
        if token not in self._pieces:
            self._pieces[token] = self._backend.decode([self._anchor, token]).removeprefix("a")
        return self._pieces[token]

    def is_token(self, text: str) -> bool:
        return len(self._backend.encode(text, add_special_tokens=False)) == 1

    def restore(self, summary: str, document: str) -> str:
        return self.spelling.restore(summary, document) if self.spelling else summary

    def spelled(self, text: str) -> str:
        return self.spelling.spell(text) if self.spelling else text

    def has_character(self, character: str) -> bool:
        """Whether the vocabulary has it as it is, or as its normalizer leaves it."""
        return self.unknown_id not in self._backend.encode(character, add_special_tokens=False).ids

    def save(self, folder: Path, for_transformers: bool = False) -> None:
        """Copies the checkpoint's files. `for_transformers` builds the spellings into them."""
        for name in TOKENIZER_FILES:
            if (self._folder / name).exists():
                shutil.copyfile(self._folder / name, folder / name)
        if self.spelling and for_transformers and not self.options.get("has_spellings"):
            backend = _read(self._folder / "tokenizer.json")
            rules = [normalizers.Replace(tokenizers.Regex(old), new) for old, new in self.spelling.rules.items()]
            backend.normalizer = normalizers.Sequence([*rules, *filter(None, [backend.normalizer])])
            backend.save(str(folder / "tokenizer.json"), pretty=False)
            # A family's own class in Transformers would build its normalizer anew, without the spellings.
            options = {"eos_token": self._backend.id_to_token(self.end_id), "pad_token": "<pad>", **self.options}
            options |= {"tokenizer_class": "PreTrainedTokenizerFast", "has_spellings": True}
            write_json(
                folder / "tokenizer_config.json", options | {"model_input_names": ["input_ids", "attention_mask"]}
            )

    @property
    def _lacks_characters(self) -> bool:
        return isinstance(self._backend.model, models.Unigram) and self._backend.token_to_id("<0x00>") is None

    @cached_property
    def _anchor(self) -> int:
        return int(self._backend.token_to_id("a") or 0)

    def _find_end_id(self, checkpoint: Checkpoint) -> int:
        """A config's end token is often stale, or a list, so the tokenizer's is taken first."""
        name = self.special_token("eos_token")
        if name is None and checkpoint.family.end_token in self.special_ids:
            name = checkpoint.family.end_token
        token = checkpoint.config.get("eos_token_id") if name is None else self._backend.token_to_id(name)
        if not isinstance(token, int) or not 0 <= token < checkpoint.architecture.vocabulary:
            raise UserError(
                f"The model in {self._folder} has no end token that it can write ({name or token!r}), so its summaries "
                "would never end. Set eos_token in its tokenizer_config.json to a token of its vocabulary."
            )
        return token

    def _letters_of_special_tokens(self) -> dict[int, list[int]]:
        """Some vocabularies hold "</s>" as an ordinary piece too, so a user's "</s>" has to be spelled out."""
        letters = {}
        for name, token_id in self.special_ids.items():
            if token_id != self.unknown_id:
                letters[token_id] = [self._backend.token_to_id(letter) or self.unknown_id or 0 for letter in name]
        return letters


def _read(path: Path) -> tokenizers.Tokenizer:
    try:
        backend = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"Cannot read {path} ({error}). Restore it, or choose another model.") from error
    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    if isinstance(backend.pre_tokenizer, pre_tokenizers.Metaspace) and isinstance(backend.model, models.Unigram):
        # Flan-T5's file makes a token of trailing white space, which SentencePiece and Transformers drop.
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), backend.pre_tokenizer])
    return backend
