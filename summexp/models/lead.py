"""The baseline: a document's opening."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from summexp.corpus.rows import Row
from summexp.text import UNSPACED_RANGES

# In a script without spaces, each character counts as a word.
_WORD = re.compile(rf"[{UNSPACED_RANGES}]|[^\s{UNSPACED_RANGES}]+")


@dataclass(frozen=True)
class Lead:
    words: int = 30

    @classmethod
    def fit(cls, train_rows: Sequence[Row]) -> "Lead":
        """Takes as many words as the median training summary has."""
        if not train_rows:
            return cls()
        return cls(max(1, round(statistics.median(len(_WORD.findall(row.summary)) for row in train_rows))))

    def summarize(self, document: str) -> str:
        words = list(islice(_WORD.finditer(document), self.words))
        return document[words[0].start() : words[-1].end()] if words else ""
