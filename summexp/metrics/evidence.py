"""Finds the passages of a document, of any length, that bear on a claim."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from summexp.text import words

_STEM_LETTERS = 5
_WEIGHT_KEPT = 0.3  # by a word once a chosen passage has it, so that the next passage covers the rest of the claim


class Passage(NamedTuple):
    text: str
    tokens: int


class Evidence:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._stems = [_stems(passage.text) for passage in passages]
        self._places = defaultdict(list)
        for place, stems in enumerate(self._stems):
            for stem in stems:
                self._places[stem].append(place)

    def about(self, claim: str, tokens: int) -> str:
        """The passages that share most of the claim's rarer words, in the document's order, within `tokens`.

        The document's opening fills any room that is left.
        """
        count = len(self._passages)
        found = sorted(_stems(claim) & self._places.keys())
        weights = {stem: math.log(1 + count / len(self._places[stem])) for stem in found}
        chosen: set[int] = set()
        while len(chosen) < count:
            gains: defaultdict[int, float] = defaultdict(float)
            for stem, weight in weights.items():
                for place in self._places[stem]:
                    gains[place] += weight
            best = max((place for place in range(count) if place not in chosen), key=lambda place: gains[place])
            tokens -= self._passages[best].tokens
            if tokens < 0 and chosen:
                break
            chosen.add(best)
            for stem in self._stems[best] & weights.keys():
                weights[stem] *= _WEIGHT_KEPT
        return " ".join(self._passages[place].text for place in sorted(chosen))


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in words(text)}
