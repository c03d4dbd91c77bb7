"""When two texts count as the same."""

import hashlib
import unicodedata

from rensa import RMinHash, RMinHashDeduplicator

NEAR_THRESHOLD = 0.8  # Jaccard similarity of word trigrams
_SLOTS = 128
_BANDS = 16  # finds 95% of the pairs at the threshold, and nearly all above 0.85
_SEED = 0
_LONGEST_USUAL_WORD = 20


def _folded_words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).casefold().split()


def _hash(words: list[str]) -> bytes:
    return hashlib.sha256(" ".join(words).encode(errors="replace")).digest()[:16]


def fingerprint(text: str) -> bytes:
    """Equal for texts that differ only in case and spacing. Splits derive from it, so it must never change."""
    return _hash(_folded_words(text))


def _shingles(words: list[str]) -> list[str]:
    letters = "".join(words)
    if len(letters) > _LONGEST_USUAL_WORD * len(words):  # a script written without spaces
        return [letters[start : start + 5] for start in range(len(letters) - 4)]
    return list(map(" ".join, zip(words, words[1:], words[2:], strict=False))) or [letters]


class DuplicateIndex:
    """Remembers texts by signature, about 2 kB each however long they are."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._exact: dict[bytes, str] = {}
        self._near = RMinHashDeduplicator(NEAR_THRESHOLD, _SLOTS, use_lsh=True, num_bands=_BANDS, seed=_SEED)

    def add(self, key: str, text: str) -> str | None:
        """The key of an earlier exact or near duplicate of `text`; if there is none, remember the text."""
        words = _folded_words(text.encode(errors="replace").decode())
        exact = _hash(words)
        if exact in self._exact:
            return self._exact[exact]
        signature = RMinHash(_SLOTS, _SEED)
        signature.update(_shingles(words))
        if matches := self._near.get_duplicates(signature):
            return self._keys[min(map(int, matches))]
        self._near.add(str(len(self._keys)), signature)
        self._keys.append(key)
        self._exact[exact] = key
        return None
