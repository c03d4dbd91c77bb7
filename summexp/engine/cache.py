"""The keys and values that decoding keeps, in pages of a few tokens.

A document owns as many pages as it needs, so documents of any length share a step without padding, and a finished
one makes room for a waiting one. Its beams share its pages, and each sees only the tokens that it grew from.
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from summexp.engine.packing import HIDDEN, Array
from summexp.models.architecture import Architecture

PAGE_TOKENS = 32
_PAGES_PER_SIZE = 8  # oneDNN prepares anew for each size that it sees

Layers = Sequence[tuple[Array, Array]]  # each layer's keys and values


class PageView(NamedTuple):
    """The cache as one step sees it."""

    owners: Array  # (pages,): the document that each page belongs to
    mask: Array  # (pages, 1, beams, PAGE_TOKENS), to add to the scores
    offsets: Array  # (pages, PAGE_TOKENS): each key's position minus the query's
    table: Array  # (documents, most pages): each document's pages
    table_mask: Array  # (documents, most pages, 1, 1): hides the unused end of each row


class Places(NamedTuple):
    pages: np.ndarray
    offsets: np.ndarray


class Storage(Protocol):
    """Holds (pages, kv_heads, PAGE_TOKENS, head_width) keys and values for each layer."""

    def write(self, places: Places, layers: Layers) -> None:
        """Takes flat rows. Those beyond the places are padding."""

    def read(self, pages: int) -> Layers: ...


class HostStorage:
    """`zeros` gives so many bytes."""

    def __init__(self, architecture: Architecture, pages: int, dtype: str, zeros: Callable[[int], np.ndarray]) -> None:
        shape = (pages, architecture.block.kv_heads, PAGE_TOKENS, architecture.block.head_width)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self._arrays = [zeros(size).view(dtype).reshape(shape) for _ in range(2 * architecture.layers)]

    def write(self, places: Places, layers: Layers) -> None:
        for pages, rows in zip(self._arrays, chain.from_iterable(layers), strict=True):
            pages[places.pages, :, places.offsets] = np.asarray(rows).reshape(-1, *pages.shape[1::2])

    def read(self, pages: int) -> Layers:
        return pairs([array[:pages] for array in self._arrays])

    def move(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for pages in self._arrays:
            pages[targets] = pages[sources]


class KVCache:
    """Documents are known by their slots. Unless the pages are on the host, every view has the full, static shape."""

    def __init__(self, storage: Storage, pages: int, slots: int, most_pages: int, beams: int) -> None:
        self.storage = storage
        self._owners = np.full(pages, -1)
        self._table = np.zeros((slots, most_pages), "int32")
        self._filled = np.zeros(slots, int)
        self._visible = np.zeros((pages, beams, PAGE_TOKENS), bool)
        self._positions = np.zeros((pages, PAGE_TOKENS), "int32")

    def add_prompts(self, slots: np.ndarray, lengths: np.ndarray, layers: Layers) -> None:
        places = self.reserve(slots, lengths)
        self.storage.write(places, layers)
        self._visible[places.pages, :, places.offsets] = True
        self._positions[places] = _ranges(np.zeros_like(lengths), lengths)

    def reserve(self, slots: np.ndarray, counts: np.ndarray) -> Places:
        """The places for so many more tokens of each document. Nothing sees them yet."""
        filled = self._filled[slots]
        held = pages_for(filled)
        missing = pages_for(filled + counts) - held
        new = np.flatnonzero(self._owners < 0)[: missing.sum()]
        self._owners[new], self._visible[new] = np.repeat(slots, missing), False
        self._table[self._owners[new], _ranges(held, missing)] = new
        self._filled[slots] += counts
        columns, offsets = np.divmod(_ranges(filled, counts), PAGE_TOKENS)
        return Places(self._table[np.repeat(slots, counts), columns], offsets)

    def add_step(self, places: Places, positions: np.ndarray, layers: Layers) -> None:
        """Takes a token of each beam of each document, which only that beam will see."""
        self.storage.write(places, layers)
        beams = self._visible.shape[1]
        self._visible[places.pages, np.arange(len(places.pages)) % beams, places.offsets] = True
        self._positions[places] = np.repeat(positions, beams)

    def follow(self, parents: np.ndarray) -> None:
        """Each beam of each slot now sees what its parent saw."""
        used = np.flatnonzero(self._owners >= 0)
        self._visible[used] = self._visible[used[:, None], parents[self._owners[used]]]

    def release(self, slots: np.ndarray) -> None:
        self._owners[np.isin(self._owners, slots)] = -1
        self._filled[slots] = 0
        if not isinstance(self.storage, HostStorage):
            return
        # A step reads the pages up to the last one in use, so the last ones fill the gaps.
        used = self._owners >= 0
        count = used.sum()
        sources, targets = np.flatnonzero(used[count:]) + count, np.flatnonzero(~used[:count])
        self.storage.move(sources, targets)
        for array in (self._owners, self._visible, self._positions):
            array[targets] = array[sources]
        self._owners[sources] = -1
        renamed = np.arange(len(used), dtype="int32")
        renamed[sources] = targets
        self._table = renamed[self._table]

    def view(self, slots: np.ndarray, positions: np.ndarray) -> PageView:
        """For queries at these positions, one for each of `slots`. With static shapes, idle rows follow those."""
        documents, (most_slots, columns) = len(slots), self._table.shape
        pages, held, idle = len(self._owners), pages_for(self._filled[slots]), most_slots - documents
        if isinstance(self.storage, HostStorage):
            pages = min(pages, -(-int(held.sum()) // _PAGES_PER_SIZE) * _PAGES_PER_SIZE)
            columns, idle = held.max(), 0
        rows = np.zeros(most_slots + 1, "int32")  # a free page goes to the first row, whose table leaves it out
        rows[slots] = np.arange(documents)
        owners = rows[self._owners[:pages]]
        real = np.arange(columns) < np.pad(held, (0, idle))[:, None]
        return PageView(
            owners=owners,
            mask=_mask(self._visible[:pages, None]),
            offsets=self._positions[:pages] - positions[owners, None],
            table=np.pad(self._table[slots, :columns], [(0, idle), (0, 0)]) * real,
            table_mask=_mask(real[:, :, None, None]),
        )


def pairs(flat: Sequence[Array]) -> Layers:
    """From keys and values in turn."""
    return list(zip(flat[::2], flat[1::2], strict=True))


def pages_for(tokens: Array) -> Array:
    return -(-tokens // PAGE_TOKENS)


def _mask(visible: np.ndarray) -> np.ndarray:
    return ~visible * np.float32(HIDDEN)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many numbers from each start, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
