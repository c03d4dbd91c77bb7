"""Which documents are copies of one another, perhaps lightly edited, judged from their sketches in linear time.

Two letters of one form also share most of their words. They are not copies if they differ in their facts: the words
that vary from letter to letter or, where there are too few letters to see that, numbers and names.
"""

from collections.abc import Iterator

import numpy as np

from summexp.corpus.sketches import BANDS

_SHARE_OF_SHORTER = 0.75  # of its words must be in the other document
_SHARE_OF_LONGER = 0.5
_FEWEST_WORDS = 6  # in a shorter document any change makes another one
_FEWEST_LETTERS = 3  # that show a form
_MOST_PER_BAND = 8  # a form's letters share bands, and comparing them all would take quadratic time


class CopyIndex:
    """`sketches` holds one sketch for each distinct key, in the keys' order. `places` maps those given to it."""

    def __init__(self, sketches: np.ndarray) -> None:
        self._keys, first, self.places = np.unique(sketches["key"], return_index=True, return_inverse=True)
        self.sketches = sketches[first]
        bands = _numbered_bands(self.sketches).ravel()
        order = bands.argsort(kind="stable")
        self._bands, self._holders = bands[order], order // BANDS

    def copies(self, queries: np.ndarray) -> Iterator[list[int]]:
        """For each query, the places in `sketches` of the documents that it is a copy of."""
        for start in range(0, len(queries), 4096):
            yield from self._copies(queries[start : start + 4096])

    def _copies(self, queries: np.ndarray) -> Iterator[list[int]]:
        bands = _numbered_bands(queries)
        firsts = self._bands.searchsorted(bands)
        sizes = self._bands.searchsorted(bands, "right") - firsts
        places = self._keys.searchsorted(queries["key"])
        is_known = self._keys.searchsorted(queries["key"], "right") > places
        has_others = sizes.max(axis=1) > is_known
        steps = np.arange(_MOST_PER_BAND)
        for number, place in enumerate(places.tolist()):
            found = [place] if is_known[number] else []
            if has_others[number]:
                query, size = queries[number], sizes[number, :, None]
                # Each query starts somewhere else in a crowded band, so that together they see all of it.
                chosen = firsts[number, :, None] + (int(query["key"]) % 2**31 + steps) % np.maximum(size, 1)
                others = np.unique(self._holders[chosen[steps < size]])
                others = others[self._keys[others] != query["key"]]
                found += others[_are_copies(query, self.sketches.take(others))].tolist()
            yield found


def _numbered_bands(sketches: np.ndarray) -> np.ndarray:
    return sketches["bands"] | np.arange(BANDS, dtype=np.uint32) << 24


def _surplus(counts: np.ndarray) -> np.ndarray:
    return np.maximum(counts, 0).sum(axis=1)


def _are_copies(query: np.void, others: np.ndarray) -> np.ndarray:
    """Which of the documents that share a band with the query are copies of it."""
    words, facts = ((others[name] - query[name]).view(np.int8).astype(np.int16) for name in ("words", "facts"))
    lengths = others["length"].astype(int)
    shorter, longer = np.minimum(lengths, query["length"]), np.maximum(lengths, query["length"])
    shared = lengths - _surplus(words)
    related = shared >= _SHARE_OF_LONGER * longer
    alike = related & (shorter >= _FEWEST_WORDS) & (shared >= _SHARE_OF_SHORTER * shorter)
    # In long documents the words that differ cancel out in their bins, so the bands have to agree as well.
    alike &= (others["bands"] == query["bands"]).sum(axis=1) >= np.minimum(shorter // 50, BANDS // 5)
    if not alike.any():
        return alike
    if _is_form(words[related]):
        alike[related] &= _have_same_facts(words[related], facts[related])
        return alike
    # A line that was rewritten also changes a name or two, but mostly other words.
    changed_facts = np.minimum(_surplus(facts), _surplus(-facts))
    return alike & ((changed_facts < 2) | (2 * changed_facts < shorter - shared))


def _template(letters: np.ndarray) -> np.ndarray:
    """The counts that three in four of these documents reach."""
    sample = letters[:32]
    return np.sort(sample, axis=0)[max(len(sample) // 4, 1)]


def _is_form(letters: np.ndarray) -> bool:
    """Letters fill a template's blanks, whereas versions of one document replace some of its words."""
    return len(letters) >= _FEWEST_LETTERS and 2 * ((letters - _template(letters)).sum(axis=1) > 0).sum() > len(letters)


def _have_same_facts(words: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """Whether the query adds to the template what each letter does. Counts are the letter's minus the query's."""
    template = _template(words)
    own = _surplus(words - template)
    replaced_facts = np.minimum(_surplus(facts - np.maximum(_template(facts), 0)), _surplus(-facts))
    lost = np.maximum(_surplus(words - np.maximum(template, 0)), replaced_facts)
    # One fact may hold a typo, if no other letter comes nearly as close.
    holds_letter = (lost < own) & (lost <= np.maximum(own // 8, np.partition(lost, 1)[1] >= 3))
    lies_in_letter = (template < 0).any() & (words >= 0).all(axis=1) & (replaced_facts == 0)
    # Equal counts under another key mean that facts changed places, or were replaced within a bin.
    return (holds_letter | lies_in_letter) & words.any(axis=1)
