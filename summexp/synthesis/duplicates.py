"""Finds the documents that a teacher writes twice, one at a time as they arrive.

`corpus/copies.py` needs all documents at once. A finished journal gives the same rows only while these verdicts stay.
"""

from rensa import RMinHash

from summexp.corpus.fingerprints import fingerprint, folded_words

_NEAR_THRESHOLD = 0.8  # Jaccard similarity of word trigrams
_SLOTS = 128
_BAND = 8  # slots; finds 95% of the pairs at the threshold, and nearly all above 0.85
_SEED = 0
_LONGEST_USUAL_WORD = 20


def _shingles(words: list[str]) -> list[str]:
    letters = "".join(words)
    if len(letters) > _LONGEST_USUAL_WORD * len(words):  # a script written without spaces
        return [letters[start : start + 5] for start in range(len(letters) - 4)]
    return list(map(" ".join, zip(words, words[1:], words[2:], strict=False))) or [letters]


class DuplicateIndex:
    """Remembers texts by signature, under 3 kB each however long they are.

    Each band of a signature points to the first text that had it. rensa's own index lists every such text, which
    takes quadratic time on form letters, where all share most of their words.
    """

    def __init__(self) -> None:
        self._texts: list[tuple[str, RMinHash]] = []
        self._exact: dict[bytes, str] = {}
        self._first_with_band: dict[int, int] = {}

    def add(self, key: str, text: str) -> str | None:
        """The key of an earlier exact or near duplicate of `text`; if there is none, remember the text."""
        exact = fingerprint(text)
        if exact in self._exact:
            return self._exact[exact]
        signature = RMinHash(_SLOTS, _SEED)
        signature.update(_shingles(folded_words(text.encode(errors="replace").decode())))
        slots = signature.digest()
        bands = [hash((start, *slots[start : start + _BAND])) for start in range(0, _SLOTS, _BAND)]
        holders = {band: self._first_with_band[band] for band in bands if band in self._first_with_band}
        for index in sorted(set(holders.values())):
            earlier, its_signature = self._texts[index]
            if signature.jaccard(its_signature) >= _NEAR_THRESHOLD:
                return earlier
        self._first_with_band.update(dict.fromkeys(bands, len(self._texts)) | holders)
        self._texts.append((key, signature))
        self._exact[exact] = key
        return None
