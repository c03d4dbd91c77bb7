"""The baseline: a document's opening."""

import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from summexp.corpus.rows import Row
from summexp.models.results import Generation

# Thai, kana and Han are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


@dataclass(frozen=True)
class LeadSummarizer:
    words: int = 30

    @classmethod
    def fit(cls, train_rows: Sequence[Row]) -> "LeadSummarizer":
        """Returns a summarizer for the median length of the training summaries."""
        if not train_rows:
            return cls()
        return cls(max(1, round(statistics.median(len(_WORD.findall(row.summary)) for row in train_rows))))

    def generate(self, documents: Sequence[str]) -> Generation:
        started = time.perf_counter()
        texts = [self._opening(document) for document in documents]
        return Generation(texts, time.perf_counter() - started)

    def _opening(self, document: str) -> str:
        words = list(islice(_WORD.finditer(document), self.words))
        return document[words[0].start() : words[-1].end()] if words else ""
