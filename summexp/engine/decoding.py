"""The decoding loop. It needs only NumPy, and leaves the model's arithmetic to a runtime."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from tqdm import tqdm

from summexp.engine.cache import PAGE_TOKENS, KVCache, Layers, PageView, Storage, pages_for
from summexp.engine.packing import Array, Shape
from summexp.engine.search import Search
from summexp.models.architecture import Architecture
from summexp.models.settings import DecodeSettings


class StepInputs(NamedTuple):
    tokens: Array  # (documents * beams,)
    positions: Array
    own: PageView  # the decoder's own tokens, with the prompt if there is no encoder
    encoded: PageView | None


@dataclass(frozen=True)
class Limits:
    """The defaults suit a processor."""

    rows: int = 128  # a step reads all weights for any number of rows, so more are cheaper
    prefill_tokens: int = 2048
    cache_bytes: int = 1 << 30
    static: bool = False  # whether each shape has to be compiled


class Runtime(Protocol):
    architecture: Architecture
    cache_dtype: str

    @property
    def limits(self) -> Limits: ...

    def storage(self, pages: int) -> Storage: ...

    def prefill(self, prompts: Sequence[np.ndarray], shape: Shape | None) -> Layers: ...

    def step(
        self, inputs: StepInputs, own: Layers, encoded: Layers | None, count: int, normalized: bool
    ) -> tuple[np.ndarray, np.ndarray, Layers]: ...


def decode(
    runtime: Runtime,
    prompts: Sequence[np.ndarray],
    new_search: Callable[[int], Search],
    settings: DecodeSettings,
    cap: int,
) -> list[list[int]]:
    """The tokens that each prompt's search chose. They end with the end token unless the summary was cut off."""
    found: list[list[int]] = [[] for _ in prompts]
    if not prompts:
        return found
    batch = _Batch(runtime, prompts, settings, cap)
    with tqdm(total=len(prompts), desc="Summarizing", unit="doc", disable=None, leave=False, delay=1) as bar:
        while batch.admit(new_search):
            for index, search in batch.advance():
                found[index] = search.best
                bar.update()
    return found


class _Batch:
    """The documents being decoded, each in a slot. The longest go first, and waiting ones replace finished ones."""

    def __init__(self, runtime: Runtime, prompts: Sequence[np.ndarray], settings: DecodeSettings, cap: int) -> None:
        self._runtime, self._beams, self._static = runtime, settings.beams, runtime.limits.static
        architecture, start = runtime.architecture, runtime.architecture.decoder_start_id
        # Without an encoder, the prompt's last token is the first step's input.
        self._prefilled = prompts if start is not None else [prompt[:-1] for prompt in prompts]
        self._first = np.array([prompt[-1] if start is None else start for prompt in prompts], "int32")
        self._lengths = np.array([len(ids) for ids in self._prefilled])
        written = cap * settings.beams
        self._needs = pages_for(self._lengths + (0 if architecture.has_encoder else written))
        token_size = 2 * architecture.layers * architecture.block.kv_heads * architecture.block.head_width
        budget = runtime.limits.cache_bytes // (token_size * PAGE_TOKENS * np.dtype(runtime.cache_dtype).itemsize)
        most_rows = max(1, (settings.batch_size or runtime.limits.rows) // settings.beams)
        slots = min(most_rows, self._size(len(prompts)))
        if architecture.has_encoder:
            slots = max(1, min(slots, budget // 2 // pages_for(written)))
            budget -= slots * pages_for(written)
        order = np.argsort(-self._lengths, kind="stable")
        most = int(self._needs[order[0]])
        self._free_pages = max(most, min(budget, self._size(int(self._needs[order[:slots]].sum()))))
        self._waiting = self._prefill_groups(order, slots)
        self._prompts = self._own = self._new_cache(self._free_pages, slots, self._size(most))
        if architecture.has_encoder:
            self._own = self._new_cache(slots * pages_for(written), slots, pages_for(written))
        self._searches: dict[int, Search] = {}  # by slot
        self._documents = np.full(slots, -1)
        self._tokens = np.zeros((slots, settings.beams), "int32")
        self._positions = np.zeros(slots, "int32")

    def admit(self, new_search: Callable[[int], Search]) -> bool:
        """Prefills as many waiting documents as there is room for, and tells whether any work is left."""
        while self._waiting:
            group, free = self._waiting[0], np.flatnonzero(self._documents < 0)
            if len(group) > len(free) or self._needs[group].sum() > self._free_pages:
                break
            self._waiting.popleft()
            slots, lengths = free[: len(group)], self._lengths[group]
            self._free_pages -= int(self._needs[group].sum())
            if prompts := [self._prefilled[i] for i in group[lengths > 0]]:
                self._prompts.add_prompts(slots, lengths, self._runtime.prefill(prompts, self._prefill_shape))
            self._documents[slots], self._tokens[slots] = group, self._first[group, None]
            self._positions[slots] = lengths if self._own is self._prompts else 0
            self._searches |= {slot: new_search(i) for slot, i in zip(slots.tolist(), group.tolist(), strict=True)}
        return bool(self._searches)

    def advance(self) -> list[tuple[int, Search]]:
        """Takes one step, and gives the documents that it finished."""
        slots, beams = np.array(list(self._searches)), self._beams
        scores, tokens = self._step(slots)
        parents, finished = np.zeros_like(self._tokens), []
        for row, (slot, search) in enumerate(self._searches.items()):
            search.advance(scores[row], tokens[row])
            if search.done:
                finished.append(slot)
                continue
            for place, beam in enumerate(search.beams):
                self._tokens[slot, place], parents[slot, place] = beam.token, beam.parent
        self._positions[slots] += 1
        if beams > 1:
            self._own.follow(parents)
        return self._release(finished) if finished else []

    def _step(self, slots: np.ndarray) -> tuple[list[list[list[float]]], list[list[list[int]]]]:
        beams, positions = self._beams, self._positions[slots]
        places = self._own.reserve(slots, np.full(len(slots), beams))
        own = self._own.view(slots, positions)
        encoded = None if self._own is self._prompts else self._prompts.view(slots, positions)
        idle = (0, (len(own.table) - len(slots)) * beams)
        rows = (np.pad(values, idle) for values in (self._tokens[slots].ravel(), np.repeat(positions, beams)))
        needed = max(search.candidates_needed for search in self._searches.values())
        scores, tokens, new = self._runtime.step(
            StepInputs(next(rows), next(rows), own, encoded),
            self._own.storage.read(len(own.owners)),
            encoded and self._prompts.storage.read(len(encoded.owners)),
            min(_power_of_two(needed), self._runtime.architecture.vocabulary),
            beams > 1,
        )
        self._own.add_step(places, positions, new)
        shape = (len(slots), beams, -1)
        return scores[: len(slots) * beams].reshape(shape).tolist(), tokens[: len(slots) * beams].reshape(
            shape
        ).tolist()

    def _release(self, slots: list[int]) -> list[tuple[int, Search]]:
        documents = self._documents[slots]
        for cache in {self._own, self._prompts}:
            cache.release(np.array(slots))
        self._free_pages += int(self._needs[documents].sum())
        self._documents[slots] = -1
        return [(index, self._searches.pop(slot)) for index, slot in zip(documents.tolist(), slots, strict=True)]

    def _prefill_groups(self, order: np.ndarray, slots: int) -> deque[np.ndarray]:
        """Each group is small beside the batch, so that it need not wait long for room."""
        most_documents = slots if slots >= len(order) else max(1, slots // 4)
        most_pages = self._free_pages if self._needs.sum() <= self._free_pages else self._free_pages // 4
        groups: deque[np.ndarray] = deque()
        while len(order):
            ahead = order[:most_documents]
            fits = np.cumsum(self._lengths[ahead]) <= self._runtime.limits.prefill_tokens
            size = max(1, int((fits & (np.cumsum(self._needs[ahead]) <= most_pages)).sum()))
            groups.append(order[:size])
            order = order[size:]
        self._prefill_shape = None
        if self._static:
            tokens = max(int(self._lengths[group].sum()) for group in groups)
            self._prefill_shape = Shape(
                *map(_power_of_two, (tokens, max(map(len, groups)), max(64, self._lengths.max())))
            )
        return groups

    def _new_cache(self, pages: int, slots: int, most_pages: int) -> KVCache:
        return KVCache(self._runtime.storage(pages), pages, slots, most_pages, self._beams)

    def _size(self, needed: int) -> int:
        """With static shapes, one of few sizes, so that similar inputs share their compiled code."""
        step = max(1, _power_of_two(needed) // 8) if self._static else 1
        return -(-needed // step) * step


def _power_of_two(size: int) -> int:
    return 1 << max(0, int(size) - 1).bit_length()
