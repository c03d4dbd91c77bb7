"""Documents as a few numbers each, from which a copy can be recognised but the text cannot be read.

Sketches are published with models, so no number here is the hash of one word or phrase, which a dictionary would
undo. A count is shared by thousands of words, and a band is 24 bits of a hash of four word pairs from anywhere in
the document, which countless other pairs give too.

Stored sketches must stay comparable: any change to what this file computes needs a new `VERSION`.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, filterfalse
from zlib import crc32

import numpy as np
import regex

VERSION = 1
BANDS = 24
_PAIRS_PER_BAND = 4
_BANDS_WITH_FACTS = 4  # these tell the letters of one form apart, where the others are nearly all alike
_WORD_BINS = 128
_FACT_BINS = 64
SKETCH = np.dtype(
    [
        ("key", "<u8"),  # equal for documents with the same letters and digits, whatever their case
        ("length", "<u4"),  # in words
        ("bands", "<u4", BANDS),  # MinHash: the more word pairs two documents share, the more bands are equal
        ("words", "u1", _WORD_BINS),  # how many words hash to each bin, modulo 256
        ("facts", "u1", _FACT_BINS),  # the same for numbers and capitalised words
    ]
)

_BATCH_WORDS = 50_000
_ASCII_TO_SPACE = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def sketch(documents: Iterable[str]) -> np.ndarray:
    """One `SKETCH` for each document."""
    return np.concatenate([np.zeros(0, SKETCH), *map(_sketch_batch, _batches(documents))])


@cache
def _plain(character: str) -> str:
    """Punctuation parts words, and each character of a script without spaces is a word."""
    category = unicodedata.category(character)
    if character in "‘’" or category == "Cf":
        return ""
    if _UNSPACED.match(character):
        return f" {character} "
    return character if category[0] in "LMN" else " "


def _hash_words(document: str) -> tuple[int, list[int], list[int]]:
    """The document's key, and a hash of each word and of each fact."""
    text = document
    if not text.isascii():
        text = _BEYOND_ASCII.sub(lambda found: _plain(found[0]), unicodedata.normalize("NFKC", text))
    text = text.encode().translate(_ASCII_TO_SPACE, b"'").decode()
    words = text.casefold().encode().split() or [document.encode(errors="replace")]
    facts = [word for word in filterfalse(str.islower, text.split()) if word[0].isupper() or word[0].isdigit()]
    key = int.from_bytes(hashlib.sha256(b"".join(words)).digest()[:8])
    return key, list(map(crc32, words)), list(map(crc32, " ".join(facts).casefold().encode().split()))


def _batches(documents: Iterable[str]) -> Iterator[list[tuple[int, list[int], list[int]]]]:
    batch, size = [], 0
    for document in documents:
        batch.append(_hash_words(document))
        size += len(batch[-1][1]) + 20  # a short document costs its bins all the same
        if size > _BATCH_WORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _mix(values: np.ndarray) -> np.ndarray:
    """MurmurHash3's finalizer, after which every bit depends on every other."""
    values = (values ^ values >> 16) * np.uint32(0x85EBCA6B)
    values = (values ^ values >> 13) * np.uint32(0xC2B2AE35)
    return values ^ values >> 16


def _flat(lists: Iterable[list[int]]) -> np.ndarray:
    return _mix(np.fromiter(chain.from_iterable(lists), np.uint32))


def _counts(hashes: np.ndarray, lengths: np.ndarray, bins: int) -> np.ndarray:
    cells = np.repeat(np.arange(len(lengths)) * bins, lengths) + hashes % bins
    return np.bincount(cells, minlength=len(lengths) * bins).reshape(-1, bins).astype(np.uint8)


def _sketch_batch(batch: list[tuple[int, list[int], list[int]]]) -> np.ndarray:
    keys, word_lists, fact_lists = zip(*batch, strict=True)
    words, facts = _flat(word_lists), _flat(fact_lists)
    lengths = np.array(list(map(len, word_lists)))
    starts = lengths.cumsum() - lengths

    before = np.roll(words, 1)
    before[starts] = 0
    pairs = _mix(before * np.uint32(31) + words)
    orders = _mix(np.arange(1, BANDS * _PAIRS_PER_BAND + 1, dtype=np.uint32)) | 1
    least = np.stack([np.minimum.reduceat(pairs * order, starts) for order in orders], axis=1)
    bands = np.zeros((len(batch), BANDS), np.uint32)
    bands[:, :_BANDS_WITH_FACTS] = np.array([sum(hashes) % 2**32 for hashes in fact_lists])[:, None]
    for part in np.split(least, _PAIRS_PER_BAND, axis=1):
        bands = _mix(bands ^ part)

    sketches = np.zeros(len(batch), SKETCH)
    sketches["key"], sketches["length"], sketches["bands"] = np.array(keys, np.uint64), lengths, bands >> 8
    sketches["words"] = _counts(words, lengths, _WORD_BINS)
    sketches["facts"] = _counts(facts >> 16, np.array(list(map(len, fact_lists))), _FACT_BINS)
    return sketches
