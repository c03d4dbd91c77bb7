"""What a summary is like beside its document: its length, repeats, copying and ending."""

from collections.abc import Sequence

import regex

from summexp.numerals import unsupported_numbers
from summexp.text import is_unspaced, ngrams, novel_share, words

_RUN_WORDS = 4
_RUN_CHARACTERS = 10  # the same stretch in a script whose `words` are single characters

# Searching in reverse, from the end of the text, keeps the time linear.
_TRAILER = regex.compile(r"""(?r)[\s\p{Pe}\p{Pf}\p{Pi}\p{So}\p{Sk}\p{Cf}\p{Variation_Selector}"'*_]*""")
# Thai and Lao end a sentence with no mark, and Greek ends a question with a semicolon.
_ENDING = regex.compile(r"(?r)[\p{Sentence_Terminal}…།\u037e\p{Thai}\p{Lao}]|\p{Greek}\p{M}*;")
_TITLE = regex.compile(r"(?r)\b(?:Mrs?|Ms|Dr|Prof|vs|e\.g|i\.e)\.")


def describe(summary: str, document: str) -> dict[str, float]:
    summary_words, document_words = words(summary), words(document)
    trigrams = list(ngrams(summary_words, 3))
    return {
        "copied": _copied_share(summary_words, document_words, _run_length(summary)),
        "length_ratio": len(summary) / max(len(document), 1),
        "repetition": 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0,
        "novel_1grams": novel_share(summary_words, document_words, 1),
        "novel_2grams": novel_share(summary_words, document_words, 2),
        "unsupported_number": float(bool(unsupported_numbers(summary, document))),
        "loops": float(loops(summary)),
        "unfinished": float(is_unfinished(summary)),
    }


def loops(text: str) -> bool:
    """Whether two or more of the text's four-word runs repeat an earlier one."""
    runs = list(ngrams(words(text), _run_length(text)))
    return len(runs) - len(set(runs)) >= 2


def is_unfinished(text: str) -> bool:
    """Whether the text stops before the end of a sentence. An empty text does."""
    body = text[: _TRAILER.match(text).start()]
    return not _ENDING.match(body) or bool(_TITLE.match(body))


def _run_length(text: str) -> int:
    return _RUN_CHARACTERS if is_unspaced(text) else _RUN_WORDS


def _copied_share(summary_words: Sequence[str], document_words: Sequence[str], length: int) -> float:
    """The share of the summary's words that lie in a run which the document also has."""
    if not summary_words:
        return 0.0
    length = min(length, len(summary_words))
    runs = list(ngrams(summary_words, length))
    shared = set(runs).intersection(ngrams(document_words, length))
    covered = {place for start, run in enumerate(runs) if run in shared for place in range(start, start + length)}
    return len(covered) / len(summary_words)
