"""Lays examples end to end, so that one matrix product serves them all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from summexp.models import backend
from summexp.models.backend import Tensor
from summexp.models.prompts import Example

_BLOCK_QUERIES = 256


class Group(NamedTuple):
    """What attends as one rectangle: an example or a block of one, or with static shapes all examples, padded."""

    queries: Tensor  # (B, Lq) rows of a stream
    keys: Tensor  # (B, Lk)
    visible: Tensor | None  # (B, Lq): how many keys each query sees; None for all


class Stream(NamedTuple):
    ids: Tensor  # (N,)
    positions: Tensor
    dropout_keys: Tensor
    groups: list[Group]


class Pack(NamedTuple):
    streams: list[Stream]  # the decoder's, then the encoder's if there is one
    cross_groups: list[Group]  # the scored positions' view of the last stream
    scored: Tensor | None  # the decoder's rows that have a target with weight; None for all
    targets: Tensor
    in_summary: Tensor  # 1 for a target in a summary
    in_prompt: Tensor


def bucket(size: int) -> int:
    """With static shapes, one of few sizes: a power of two up to 128, then a multiple of 128."""
    if not backend.STATIC_SHAPES:
        return size
    return 1 << (size - 1).bit_length() if size <= 128 else 128 * math.ceil(size / 128)


class Layout:
    """Where sequences of the given lengths lie in a flat stream."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.lengths = list(lengths)
        if backend.STATIC_SHAPES:
            count, width = bucket(len(lengths)), max(32, bucket(max(lengths)))
            self._spans, shapes = [width] * count, [(count, width)]
        else:
            self._spans, shapes = self.lengths, [(1, length) for length in lengths]
        ends = np.cumsum(self._spans)
        self.size, self.starts = int(ends[-1]), (ends - self._spans)[: len(lengths)]
        self._cuts = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
        self._shapes = shapes

    def flat(self, sequences: Sequence[np.ndarray], dtype: str = "int32") -> np.ndarray:
        flat = np.zeros(self.size, dtype)
        for start, sequence in zip(self.starts, sequences, strict=True):
            flat[start : start + len(sequence)] = sequence
        return flat

    def groups(self, keys: "Layout", positions: np.ndarray | None) -> list[Group]:
        """This layout's queries over the keys of another: up to the queries' `positions`, or else all of them."""
        if positions is not None:
            visible: Sequence[np.ndarray | None] = self._by_group(positions + 1)
        elif backend.STATIC_SHAPES:
            visible = self._by_group(
                self.flat([np.full(*pair) for pair in zip(self.lengths, keys.lengths, strict=True)])
            )
        else:
            visible = [None] * len(self.lengths)
        groups = [Group(*fields) for fields in zip(self._rows(), keys._rows(), visible, strict=True)]
        if positions is None or backend.STATIC_SHAPES:
            return groups
        return [block for group in groups for block in _causal_blocks(group)]

    def _rows(self) -> list[np.ndarray]:
        return self._by_group(np.arange(self.size, dtype="int32"))

    def _by_group(self, flat: np.ndarray) -> list[np.ndarray]:
        return [part.reshape(shape) for part, shape in zip(np.split(flat, self._cuts), self._shapes, strict=True)]


def _causal_blocks(group: Group) -> list[Group]:
    """Each block of queries takes only the keys that it can see, which nearly halves a long example's attention."""
    assert group.visible is not None
    count = math.ceil(group.queries.size / _BLOCK_QUERIES)
    blocks = zip(np.array_split(group.queries, count, 1), np.array_split(group.visible, count, 1), strict=True)
    return [Group(queries, group.keys[:, : visible.max()], visible) for queries, visible in blocks]


def lay_out(sequences: Sequence[np.ndarray], causal: bool, seeds: Sequence[int] = ()) -> tuple[Stream, Layout]:
    """An example's dropout keys come from its seed alone, so they do not depend on its neighbours."""
    layout = Layout([len(ids) for ids in sequences])
    positions = layout.flat([np.arange(length) for length in layout.lengths])
    keys = np.zeros_like(positions)
    if seeds:
        rngs = [np.random.default_rng([seed, causal]) for seed in seeds]
        keys = layout.flat([rng.integers(2**31, size=n) for rng, n in zip(rngs, layout.lengths, strict=True)])
    groups = layout.groups(layout, positions if causal else None)
    return Stream(layout.flat(sequences), positions, keys, groups), layout


def pack_continuations(examples: Sequence[Example], seeds: Sequence[int], scores_prompt: bool) -> Pack:
    """For a model that writes the summary after the prompt. The last token is only a target, so it is left out."""
    whole = [np.concatenate([example.prompt, example.summary]) for example in examples]
    stream, layout = lay_out([ids[:-1] for ids in whole], causal=True, seeds=seeds)
    positions = [np.arange(0 if scores_prompt else len(e.prompt) - 1, len(e) - 1) for e in examples]
    scored = Layout([len(part) for part in positions])
    in_summary = [part + 1 >= len(example.prompt) for part, example in zip(positions, examples, strict=True)]
    return Pack(
        streams=[stream],
        cross_groups=[] if scores_prompt else scored.groups(layout, scored.flat(positions)),
        scored=None if scores_prompt else scored.flat([p + s for p, s in zip(positions, layout.starts, strict=True)]),
        targets=scored.flat([ids[part + 1] for ids, part in zip(whole, positions, strict=True)]),
        in_summary=scored.flat(in_summary, "float32"),
        in_prompt=scored.flat([~flags for flags in in_summary], "float32"),
    )


def pack_pairs(examples: Sequence[Example], seeds: Sequence[int], start_id: int) -> Pack:
    """For a model that encodes the prompt and decodes the summary."""
    source, source_layout = lay_out([example.prompt for example in examples], causal=False, seeds=seeds)
    summaries = [example.summary for example in examples]
    stream, layout = lay_out([np.append(start_id, ids[:-1]) for ids in summaries], causal=True, seeds=seeds)
    real = layout.flat([np.ones(len(ids)) for ids in summaries], "float32")
    return Pack([stream, source], layout.groups(source_layout, None), None, layout.flat(summaries), real, 0 * real)


def share_out(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """The indices of the sequences, in few packs of at most `budget` tokens. A longer sequence goes alone."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    if backend.STATIC_SHAPES:
        packs = []
        while order:
            count = 1 << (max(1, budget // bucket(lengths[order[0]])).bit_length() - 1)
            packs.append(order[:count])
            order = order[count:]
        return packs
    # Even packs, because a small one multiplies slowly.
    count = math.ceil(sum(lengths) / budget)
    packs, sizes = [[] for _ in range(count)], np.zeros(count, int)
    for index in order:
        emptiest = int(sizes.argmin())
        if sizes[emptiest] and sizes[emptiest] + lengths[index] > budget:
            emptiest, sizes = len(packs), np.append(sizes, 0)
            packs.append([])
        packs[emptiest].append(index)
        sizes[emptiest] += lengths[index]
    return [pack for pack in packs if pack]
