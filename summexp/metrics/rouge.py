"""Stemmed ROUGE F1 from rouge-score, with words of any script. Importing this takes seconds (nltk)."""

from collections.abc import Sequence
from functools import lru_cache

from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer

from summexp.metrics.registry import ROUGE
from summexp.text import sentences, words

_stem = lru_cache(maxsize=200_000)(PorterStemmer().stem)


class _Tokenizer:
    """Gives rouge-score's own tokens for ASCII text, and keeps what its tokenizer would drop from other text."""

    def tokenize(self, text: str) -> list[str]:
        tokens = words(text) or [symbol for symbol in "".join(text.split()) if not symbol.isascii()]
        return [_stem(token) if len(token) > 3 else token for token in tokens]


_SCORER = RougeScorer(list(ROUGE), tokenizer=_Tokenizer())


def rouge(references: Sequence[str], prediction: str) -> dict[str, float]:
    """Each ROUGE score against the reference that suits it best."""
    scores = _SCORER.score_multi([_sentence_a_line(text) for text in references], _sentence_a_line(prediction))
    return {name: float(score.fmeasure) for name, score in scores.items()}


def _sentence_a_line(text: str) -> str:
    """The form that ROUGE-Lsum expects."""
    return "\n".join(sentences(text))
