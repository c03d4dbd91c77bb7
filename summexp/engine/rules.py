"""The rules of clean decoding: which token may come next in one document's summary."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from summexp.models.tokenizer import Tokenizer

CONTEXT = 2
GROUND = 1
_RUN = 4
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# A name or a number is judged whole, so "3.5" and "20,000" are one term each.
_TERM = re.compile(rf"[^\W_{_UNSPACED}]+(?:(?<=\d)[.,](?:\d[^\W_{_UNSPACED}]*|$))*")
_SENTENCE_START = re.compile(r"""(?:^|[.!?:\n]["”’')]*)\s*["“‘'(*-]*\s*$""")
_NUMBER_WORDS = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]


class Draft(NamedTuple):
    """What the rules remember of a summary so far."""

    text: str = ""
    words: tuple[str, ...] = ()  # the finished ones, in lower case
    word_start: int = 0  # where in `text` the word that may still grow starts
    term_start: int = 0
    runs: str = "|"  # every run of four words so far, between bars
    repeats: int = 0  # of such runs
    is_over: bool = False


class Rules:
    def __init__(self, tokenizer: Tokenizer, document: str, labels: Sequence[str]) -> None:
        self._tokenizer, self._labels = tokenizer, tuple(labels)
        terms = {term.rstrip(".,") for term in _TERM.findall(document)}
        terms |= {part for term in terms if not term.isalpha() for part in re.findall(r"\d[\d.,]*|[^\W\d_]+", term)}
        self._known = {term.lower() for term in terms}
        terms |= {str(number) for number, word in enumerate(_NUMBER_WORDS) if word in self._known}
        terms |= {term.replace(",", "") for term in terms if "," in term}
        self._names = sorted(term for term in terms if _is_name(term))
        self._known |= {name.lower() for name in self._names} | {"i", "a"}
        self._document = f" {' '.join(_WORD.findall(document.lower()))} "

    def extend(self, draft: Draft, token: int, lenient: bool = False) -> Draft | None:
        """The draft with one more token, or None if the token is refused."""
        ends = token == self._tokenizer.end_id
        piece = " " if ends else self._tokenizer.piece(token)
        text = draft.text + piece
        if not piece and draft.text:
            return None
        if ends and not draft.text.strip() and not lenient:
            return None
        term_start = len(text)
        for term in _TERM.finditer(text, draft.term_start):
            is_open = term.end() == len(text) or text[term.end() :] == "\ufffd"
            term_start = term.start() if is_open else term_start
            if GROUND and not lenient and _is_name(term[0]) and not self._is_supported(text, term, is_open):
                return None
        words, word_start, runs, repeats = draft.words, len(text), draft.runs, draft.repeats
        for word in _WORD.finditer(text, draft.word_start):
            if word.start() >= len(draft.text) and not lenient and self._repeats(words, piece):
                return None
            if word.end() == len(text):
                word_start = word.start()
                break
            words += (word[0].lower(),)
            run = f"{' '.join(words[-_RUN:])}|"
            repeats += len(words) > _RUN and f"|{run}" in runs
            runs += run
        is_over = repeats > 1 or text.endswith(self._labels)
        return Draft(text, words, word_start, term_start, runs, repeats, is_over)

    def way_out(self, draft: Draft, tokens: Sequence[int]) -> tuple[int, Draft]:
        """For when every likely token is refused: finish a name as the document writes it, or give the rules up."""
        started = draft.text[draft.term_start :]
        if started and (name := self._completion(started)) and name != started:
            rest = name[len(started) :]
            pieces = (self._tokenizer.inner_token(rest[:size]) for size in range(len(rest), 0, -1))
            tokens = [*filter(None, pieces), *tokens]
        for token in tokens:
            if longer := self.extend(draft, token, lenient=True):
                return token, longer
        return self._tokenizer.end_id, draft

    def _repeats(self, words: tuple[str, ...], piece: str) -> bool:
        """Only a common word is ever refused as a repeat, since a name or a rare word has no stand-in."""
        word = piece.strip()
        if not word.islower() or not words:
            return False
        if word == words[-1]:
            return f" {word} {word} " not in self._document
        return len(words) > CONTEXT and f" {' '.join(words[-CONTEXT:])} {word} " in f" {' '.join(words)} "

    def _is_supported(self, text: str, term: re.Match[str], is_open: bool) -> bool:
        name = term[0]
        whole = name.rstrip(".,").lower()
        if whole in self._known or whole.removesuffix("s") in self._known or (is_open and self._completion(name)):
            return True
        at_start = _SENTENCE_START.search(text, max(0, term.start() - 8), term.start())
        return bool(at_start) and name.isalpha() and self._tokenizer.is_token(f" {whole}")

    def _completion(self, start: str) -> str | None:
        place = bisect_left(self._names, start)
        return self._names[place] if place < len(self._names) and self._names[place].startswith(start) else None


def _is_name(term: str) -> bool:
    return term[0].isupper() or not term.isalpha()
