"""The rules of clean decoding: what each next token costs in one document's summary, and when the summary is over."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from summexp.models.tokenizer import Tokenizer
from summexp.text import UNSPACED_RANGES, loops

# Taken off a token's log-probability. A ban would force the model into words that it finds absurd.
REPEAT_PENALTY, INVENTION_PENALTY = 3.0, 5.0

WORD = re.compile(rf"[{UNSPACED_RANGES}]|[^\W_{UNSPACED_RANGES}]+")
# A name or a number is judged whole, so "3.5" and "20,000" are one term each.
_TERM = re.compile(rf"[^\W_{UNSPACED_RANGES}]+(?:(?<=\d)[.,](?:\d[^\W_{UNSPACED_RANGES}]*|$))*")
_SENTENCE_START = re.compile(r"""(?:^|[.!?:\n]["”’')]*)\s*["“‘'(*-]*\s*$""")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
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
        self._tokenizer, self._labels, self._document = tokenizer, tuple(labels), document
        terms = {term.rstrip(".,") for term in _TERM.findall(document)}
        terms |= {part for term in terms if not term.isalpha() for part in re.findall(r"\d[\d.,]*|[^\W\d_]+", term)}
        self._known = {term.lower() for term in terms}
        terms |= {str(number) for number, word in enumerate(_NUMBER_WORDS.split()) if word in self._known}
        terms |= {term.replace(",", "") for term in terms if "," in term}
        self._names = sorted(term for term in terms if _is_name(term))
        self._known |= {name.lower() for name in self._names} | {"i", "a"}

    def extend(self, draft: Draft, token: int) -> tuple[Draft, float]:
        """The draft with one more token, and that token's penalty."""
        ends = token == self._tokenizer.end_id
        piece = " " if ends else self._tokenizer.piece(token)
        text, term_start, invented_at = draft.text + piece, len(draft.text) + len(piece), draft.invented_at
        # Nothing is written by a special token, or by an end before the first word.
        penalty = INVENTION_PENALTY if (not draft.text.strip() if ends else draft.text and not piece) else 0.0
        for term in _TERM.finditer(text, draft.term_start):
            is_open = term.end() == len(text) or text[term.end() :] == "\ufffd"
            term_start = term.start() if is_open else term_start
            if _is_name(term[0]) and term.start() != invented_at and not self._is_supported(text, term, is_open):
                penalty, invented_at = INVENTION_PENALTY, term.start()
        words, word_start, history, is_over = draft.words, len(text), draft.history, text.endswith(self._labels)
        for word in WORD.finditer(text, draft.word_start):
            if word.start() >= len(draft.text) and self._repeats(words, history, piece.strip()):
                penalty += REPEAT_PENALTY
            if word.end() == len(text):
                word_start = word.start()
                penalty += REPEAT_PENALTY * self._joins_itself((*words, word[0].lower()))
                break
            words += (word[0].lower(),)
            is_over |= len(words) > 4 and f" {' '.join(words[-4:])} " in history and loops(text[: word.end()])
            history += f"{words[-1]} "
        return Draft(text, words, word_start, term_start, invented_at, history, is_over), penalty

    def _repeats(self, words: tuple[str, ...], history: str, word: str) -> bool:
        """Only a common word counts, which is one token in lower case. A name or a rare word has no stand-in."""
        if not word.islower() or not words:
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
        name = term[0]
        whole = name.rstrip(".,").lower()
        if whole in self._known or (name.isalpha() and whole.removesuffix("s") in self._known):
            return True
        place = bisect_left(self._names, name)
        if place < len(self._names) and self._names[place].startswith(name):
            # A document that says "Prussian" supports "Prussia".
            return is_open or (name.isalpha() and len(name) >= max(_SHORTEST_STEM, len(self._names[place]) - 2))
        at_start = _SENTENCE_START.search(text, max(0, term.start() - 8), term.start())
        return bool(at_start) and name.isalpha() and self._tokenizer.is_token(f" {whole}")


def _is_name(term: str) -> bool:
    return term[0].isupper() or not term.isalpha()
