"""Words, sentences and n-grams of a text, in any script."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TypeVar

import regex

T = TypeVar("T")

# Scripts that do not put spaces between words (or, like Korean, join several into one) count by character.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_LETTER = r"[\p{L}\p{N}]"
_SPACED = rf"[{_LETTER}--{_UNSPACED}]"
_WORD = regex.compile(rf"{_SPACED}[{_SPACED}\p{{M}}]*|{_LETTER}\p{{M}}*", regex.V1)
_UNSPACED_LETTER = regex.compile(rf"[{_LETTER}&&{_UNSPACED}]", regex.V1)
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_SYMBOL = regex.compile(r"[\p{So}\u200b]")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]")
_PART_OF_WORD = regex.compile(r"[\p{L}\p{N}\p{M}\p{Cf}]")
_ASCII_BYTES = bytes(range(128))
_LOWER_OR_SPACE = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))

_SENTENCE_END = re.compile(r"""[.!?…؟।։።]["'”’»)\]]*+\s+|[。！？]+[」』”’）]*\s*""")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|Mt|Gen|Sen|Rep|Gov|Capt|Lt|Fig|vs|approx)$"
)

_RUN_WORDS = 4
_RUN_CHARACTERS = 10  # the same stretch in a script whose `words` are single characters

# Searching in reverse, from the end of the text, keeps the time linear.
_TRAILER = regex.compile(r"""(?r)[\s\p{Pe}\p{Pf}\p{Pi}\p{So}\p{Sk}\p{Cf}\p{Variation_Selector}"'*_]*""")
# Thai and Lao end a sentence with no mark, and Greek ends a question with a semicolon.
_ENDING = regex.compile(r"(?r)[\p{Sentence_Terminal}…།\u037e\p{Thai}\p{Lao}]|\p{Greek}\p{M}*;")
# Unlike "U.S.", these never end a sentence.
_TITLE = regex.compile(r"(?r)\b(?:Mrs?|Ms|Dr|Prof|vs|e\.g|i\.e)\.")

# Thai, kana and Han for `re`, which is faster than `regex`, in a class of characters.
UNSPACED_RANGES = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits. ASCII text splits exactly as it does in rouge-score."""
    if text.isascii() or not _PART_OF_WORD.search(_beyond_ascii(text)):
        return text.encode("ascii", "replace").translate(_LOWER_OR_SPACE).decode().split()
    # Symbols go first, because normalising would glue "TM" to the word before "™".
    visible = _INVISIBLE.sub("", _SYMBOL.sub(" ", text))
    return _WORD.findall(unicodedata.normalize("NFKC", visible).lower())


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word starts and ends."""
    return [word.span() for word in _WORD.finditer(text)]


def _beyond_ascii(text: str) -> str:
    return text.encode(errors="replace").translate(None, _ASCII_BYTES).decode()


def is_unspaced(text: str) -> bool:
    """Whether most of the text's `words` are single characters of a script such as Chinese or Thai."""
    return not text.isascii() and 2 * len(_UNSPACED_LETTER.findall(text)) > len(words(text))


def is_mostly_latin(text: str) -> bool:
    """Whether at least half of the text's letters are of the Latin alphabet."""
    return text.isascii() or 2 * len(_LATIN_LETTER.findall(text)) >= sum(map(str.isalpha, text))


def sentences(text: str) -> list[str]:
    """Split at line breaks and closing punctuation, but not after titles, initials or list numbers."""
    found = []
    for line in text.splitlines():
        start = 0
        for end in _SENTENCE_END.finditer(line):
            before = line[max(start, end.start() - 12) : end.start()]
            goes_on = line[end.end() : end.end() + 1].islower() and end.group().rstrip() != "."
            shortened = line[end.start()] == "." and (before.strip().isdigit() or _ABBREVIATION.search(before))
            if not goes_on and not shortened:
                found.append(line[start : end.end()].strip())
                start = end.end()
        found.append(line[start:].strip())
    return [sentence for sentence in found if sentence]


def ends_in_abbreviation(text: str) -> bool:
    """Whether the text's final full stop is that of a title or an initial."""
    return text.endswith(".") and bool(_ABBREVIATION.search(text[-13:-1]))


def ngrams(tokens: Sequence[T], n: int) -> Iterator[tuple[T, ...]]:
    return zip(*(tokens[offset:] for offset in range(n)), strict=False)


def novel_share(summary_words: Sequence[str], document_words: Sequence[str], n: int) -> float:
    """The share of the summary's distinct n-grams that the document lacks; 0 when it has none."""
    unseen = set(ngrams(summary_words, n))
    total = len(unseen)
    unseen.difference_update(ngrams(document_words, n))
    return len(unseen) / total if total else 0.0


def loops(text: str) -> bool:
    """Whether two or more of the text's four-word runs repeat an earlier one."""
    runs = list(ngrams(words(text), run_length(text)))
    return len(runs) - len(set(runs)) >= 2


def is_unfinished(text: str) -> bool:
    """Whether the text stops before the end of a sentence. An empty text does."""
    body = text[: _TRAILER.match(text).start()]
    return not _ENDING.match(body) or bool(_TITLE.match(body))


def run_length(text: str) -> int:
    """How many of its `words` make a run that is not shared by chance."""
    return _RUN_CHARACTERS if is_unspaced(text) else _RUN_WORDS
