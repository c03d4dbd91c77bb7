"""What a summary is like beside its document: its length, repeats, copying and ending."""

from collections.abc import Sequence

from summexp.numerals import unsupported_numbers
from summexp.text import is_unfinished, loops, ngrams, novel_share, run_length, words


def describe(summary: str, document: str) -> dict[str, float]:
    summary_words, document_words = words(summary), words(document)
    trigrams = list(ngrams(summary_words, 3))
    return {
        "copied": _copied_share(summary_words, document_words, run_length(summary)),
        "length_ratio": len(summary) / max(len(document), 1),
        "repetition": 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0,
        "novel_1grams": novel_share(summary_words, document_words, 1),
        "novel_2grams": novel_share(summary_words, document_words, 2),
        "unsupported_number": float(bool(unsupported_numbers(summary, document))),
        "loops": float(loops(summary)),
        "unfinished": float(is_unfinished(summary)),
    }


def _copied_share(summary_words: Sequence[str], document_words: Sequence[str], length: int) -> float:
    """The share of the summary's words that lie in a run which the document also has."""
    if not summary_words:
        return 0.0
    length = min(length, len(summary_words))
    runs = list(ngrams(summary_words, length))
    shared = set(runs).intersection(ngrams(document_words, length))
    covered = {place for start, run in enumerate(runs) if run in shared for place in range(start, start + length)}
    return len(covered) / len(summary_words)
