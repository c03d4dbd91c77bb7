"""How long a summary is asked to be, and which lengths are accepted."""

import math
from collections.abc import Callable
from typing import NamedTuple

from summexp.synthesis.settings import DEFAULT_SUMMARY_RATIO, GenerateSettings
from summexp.text import words

_FEWEST_GENERATED_WORDS = 5
_FEWEST_WORDS = 12  # a teacher that is asked for fewer seldom keeps to it
_MOST_WORDS = 150
_LARGEST_SHARE = 0.75
_FIRST_UNSPACED = "\u0e00"  # Thai; the scripts that `words` divides into characters all come after it
_WORDS_PER_CHARACTER = 0.45


class SummaryLength(NamedTuple):
    words: int  # what is asked for
    shortest: float  # by `measure`
    longest: float
    measure: Callable[[str], float]


def count_words(text: str) -> float:
    """Comparable between languages: a character of Chinese, Japanese, Korean or Thai is about half a word."""
    found = words(text)
    if text.isascii():
        return len(found)
    return sum(_WORDS_PER_CHARACTER if len(word) < 3 and word >= _FIRST_UNSPACED else 1 for word in found)


def length_for_any(document: str, settings: GenerateSettings) -> SummaryLength:
    """For a document of any size and language."""
    size = count_words(document)
    wanted = settings.summary_words or max(round(size * settings.summary_ratio), _FEWEST_WORDS)
    if settings.summary_words is None and settings.summary_ratio == DEFAULT_SUMMARY_RATIO:
        wanted = min(wanted, _MOST_WORDS)
    wanted = max(min(wanted, math.ceil(size * max(_LARGEST_SHARE, settings.summary_ratio))), 1)
    if settings.instruction and settings.summary_words is None:
        return SummaryLength(wanted, 0, math.inf, count_words)
    tolerance = settings.summary_tolerance
    return SummaryLength(wanted, wanted / tolerance, min(wanted * tolerance, size), count_words)


def length_for_generated(document: str, settings: GenerateSettings) -> SummaryLength:
    """For a document that the teacher wrote. Stored journals hold requests for these lengths."""
    if settings.instruction or settings.summary_words or settings.language:
        return length_for_any(document, settings)
    wanted = max(round(len(words(document)) * settings.summary_ratio), _FEWEST_GENERATED_WORDS)
    characters, tolerance = settings.summary_ratio * len(document), settings.summary_tolerance
    return SummaryLength(wanted, characters / tolerance, min(characters * tolerance, len(document) - 1), len)
