"""The rules of clean decoding: what each next token costs in one document's summary, and when the summary is over."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from summexp.engine.tidying import ending_label, loop_start
from summexp.models.tokenizer import Tokenizer
from summexp.numerals import unsupported_numbers
from summexp.text import UNSPACED_RANGES, ends_in_abbreviation

# Taken off a token's log-probability. A ban would force the model into words that it finds absurd.
REPEAT_PENALTY, INVENTION_PENALTY = 3.0, 5.0
_BAN = 100.0

_WORD = re.compile(rf"[{UNSPACED_RANGES}]|[^\W_{UNSPACED_RANGES}]+")
# A name or a number is judged whole, so "3.5" and "20,000" are one term each.
_TERM = re.compile(rf"[^\W_{UNSPACED_RANGES}]+(?:(?<=\d)[.,](?:\d[^\W_{UNSPACED_RANGES}]*|$))*")
_SENTENCE_START = re.compile(r"""(?:^|[.!?:\n]["”’')]*)\s*["“‘'(*-]*\s*$""")
_SHORTEST_STEM = 5


class Draft(NamedTuple):
    """What the rules remember of a summary so far."""

    text: str = ""
    words: tuple[str, ...] = ()  # the finished ones, in lower case
    word_start: int = 0  # where in `text` the word that may still grow starts
    term_start: int = 0
    invented_at: int = -1  # the start of the last term that was paid for as invented
    history: str = " "  # those words again, each followed by a space, for searching
    is_over: bool = False


class Rules:
    def __init__(self, tokenizer: Tokenizer, document: str, labels: Sequence[str]) -> None:
        document = unicodedata.normalize("NFC", document)
        self._tokenizer, self._labels, self._document = tokenizer, tuple(labels), document
        terms = {term.rstrip(".,") for term in _TERM.findall(document)}
        terms |= {part for term in terms if not term.isalpha() for part in re.findall(r"\d[\d.,]*|[^\W\d_]+", term)}
        self._known = {_folded(term) for term in terms} | {"i", "a"}
        has_capitals = not document.islower()
        self._names = sorted(_folded(term) for term in terms if _is_name(term) or not has_capitals)
        self._has_number = cache(lambda number: not unsupported_numbers(number, document))

    def extend(self, draft: Draft, token: int) -> tuple[Draft, float]:
        """The draft with one more token, and that token's penalty."""
        ends = token == self._tokenizer.end_id
        piece = " " if ends else self._tokenizer.piece(token)
        text, term_start, invented_at = draft.text + piece, len(draft.text) + len(piece), draft.invented_at
        penalty = 0.0 if piece else INVENTION_PENALTY  # a special token writes nothing
        if (ends or not piece) and not draft.text.strip():
            penalty = _BAN  # bart-large-cnn would rather repeat <s> than start
        for term in _TERM.finditer(text, draft.term_start):
            is_open = term.end() == len(text) or text[term.end() :] == "\ufffd"
            term_start = term.start() if is_open else term_start
            if _is_name(term[0]) and term.start() != invented_at and not self._is_supported(text, term, is_open):
                penalty, invented_at = INVENTION_PENALTY, term.start()
        words, word_start, history, is_over = draft.words, len(text), draft.history, self._runs_on(text)
        for word in _WORD.finditer(text, draft.word_start):
            if word.start() >= len(draft.text) and self._repeats(words, history, piece):
                penalty += REPEAT_PENALTY
            if word.end() == len(text):
                word_start = word.start()
                penalty += REPEAT_PENALTY * self._joins_itself((*words, word[0].lower()))
                break
            words += (word[0].lower(),)
            if len(words) > 4 and f" {' '.join(words[-4:])} " in history:
                is_over |= loop_start(text[: word.end()], self._document) is not None
            history += f"{words[-1]} "
        return Draft(text, words, word_start, term_start, invented_at, history, is_over), penalty

    def _runs_on(self, text: str) -> bool:
        return text.endswith(self._labels) and bool(ending_label(text, self._labels))

    def _repeats(self, words: tuple[str, ...], history: str, piece: str) -> bool:
        """Only a common word counts: one token in lower case. A name, a rare word or a unit has no stand-in."""
        word = piece.strip()
        if not word.islower() or word == piece or not words or words[-1].isdecimal():
            return False
        if word == words[-1]:
            return f"{word} {word}" not in self._document
        return len(words) > 2 and f" {words[-2]} {words[-1]} {word} " in history

    def _joins_itself(self, words: tuple[str, ...]) -> bool:
        """As in "Dennis and Dennis" or "the rent and the rent", unless the document says so, as in "more and more"."""
        for size in (1, 2):
            phrase = words[-2 * size - 1 :]
            if len(words) > 2 * size and phrase[size] in ("and", "or") and phrase[:size] == phrase[size + 1 :]:
                return " ".join(phrase) not in self._document.lower()
        return False

    def _is_supported(self, text: str, term: re.Match[str], is_open: bool) -> bool:
        name = _folded(term[0])
        whole = name.rstrip(".")
        if whole in self._known or (name.isalpha() and whole.removesuffix("s") in self._known):
            return True
        place = bisect_left(self._names, name)
        longer = self._names[place] if place < len(self._names) else ""
        # A document that says "Prussian" supports "Prussia".
        is_stem = name.isalpha() and len(name) >= max(_SHORTEST_STEM, len(longer) - 2)
        if longer.startswith(name) and (is_open or is_stem):
            return True
        if name[0].isdecimal():
            return self._has_number(whole)
        # A common word takes a capital at the start of a sentence.
        before = text[: term.start()]
        at_start = _SENTENCE_START.search(before, max(0, len(before) - 8)) and not ends_in_abbreviation(before.rstrip())
        return bool(at_start) and name.isalpha() and self._tokenizer.is_token(f" {whole}")


def _is_name(term: str) -> bool:
    return term[0].isupper() or not term.isalpha()


def _folded(term: str) -> str:
    return term.lower().replace(",", "")
