"""Lays sequences end to end, so that one matrix product serves them all and sees no padding."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array here, and a tensor once it is on the device

HIDDEN = -1e9  # added to the score of a key that a query must not see
_BLOCK_QUERIES = 256
# In pairs of a query and a key: what one more call costs, and how large a group still stays in the cache.
_CALL_COST, _LARGEST_GROUP = 8_000, 256 * 256


class Shape(NamedTuple):
    """What a stream is padded to where shapes are static."""

    tokens: int
    sequences: int
    longest: int


class Group(NamedTuple):
    """What attends as one rectangle: a few short sequences, one of usual length, or a block of a long one."""

    queries: Array  # (B, Lq) rows of a stream
    keys: Array  # (B, Lk)
    visible: Array  # (B, Lq): how many keys each query sees, which is 0 for padding; None for all


class Grouping(NamedTuple):
    groups: list[Group]
    order: Array | None  # where each query lies among the groups' rows; None if those have no padding
    causal: bool


class Stream(NamedTuple):
    ids: Array  # (N,)
    positions: Array
    dropout_keys: Array
    attention: Grouping


class Layout:
    """Where sequences of the given lengths lie in a flat stream."""

    def __init__(self, lengths: Sequence[int], shape: Shape | None = None) -> None:
        self.lengths, self.shape = np.array(lengths), shape
        self.starts = np.cumsum(lengths) - self.lengths
        self.size = shape.tokens if shape else int(self.lengths.sum())

    def flat(self, sequences: Sequence[np.ndarray], dtype: str = "int32") -> np.ndarray:
        joined = np.concatenate(sequences).astype(dtype)
        return np.pad(joined, (0, self.size - len(joined)))

    def attending(self, keys: "Layout", positions: np.ndarray | None) -> Grouping:
        """This layout's queries over the keys of another: up to the queries' `positions`, or else all of them."""
        causal = positions is not None
        visible = self.flat([np.repeat(keys.lengths, self.lengths)]) if positions is None else positions + 1
        groups: list[Group] = []
        for run in [np.arange(len(self.lengths))] if self.shape else _runs(self.lengths, keys.lengths):
            queries, real = self._rows(run)
            group = Group(queries, keys._rows(run)[0], np.where(real, visible[queries], 0).astype("int32"))
            groups += [group] if self.shape or len(run) > 1 else _blocks(group)
        order = np.flatnonzero(np.concatenate([np.ravel(group.visible) for group in groups]))
        if self.shape or len(order) < sum(group.queries.size for group in groups):
            return Grouping(groups, self.flat([order]), causal)
        if not causal:
            groups = [each._replace(visible=None) if len(each.keys) == 1 else each for each in groups]
        return Grouping(groups, None, causal)

    def _rows(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sequences' rows as a rectangle, and which of them are not padding."""
        starts, lengths = self.starts[run], self.lengths[run]
        if self.shape:
            starts, lengths = (np.pad(each, (0, self.shape.sequences - len(run))) for each in (starts, lengths))
        columns = np.arange(self.shape.longest if self.shape else lengths.max())
        return ((starts[:, None] + columns) % self.size).astype("int32"), columns < lengths[:, None]


def _runs(queries: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """Joins neighbours for as long as their padding costs less than another call."""
    runs: list[list[int]] = [[0]]
    for index in range(1, len(queries)):
        run = runs[-1]
        apart = len(run) * queries[run].max() * keys[run].max() + queries[index] * keys[index]
        together = (len(run) + 1) * queries[[*run, index]].max() * keys[[*run, index]].max()
        if together <= min(apart + _CALL_COST, _LARGEST_GROUP):
            run.append(index)
        else:
            runs.append([index])
    return [np.array(run) for run in runs]


def _blocks(group: Group) -> list[Group]:
    """Each block of queries takes only the keys that it can see, which nearly halves a long causal attention."""
    count = math.ceil(group.queries.size / _BLOCK_QUERIES)
    blocks = zip(
        np.array_split(group.queries, count, 1), np.array_split(np.array(group.visible), count, 1), strict=True
    )
    return [Group(queries, group.keys[:, : visible.max()], visible) for queries, visible in blocks]


def lay_out(
    sequences: Sequence[np.ndarray], causal: bool, shape: Shape | None = None, seeds: Sequence[int] = ()
) -> tuple[Stream, Layout]:
    """A sequence's dropout keys come from its seed alone, so they do not depend on its neighbours."""
    layout = Layout([len(ids) for ids in sequences], shape)
    positions = layout.flat([np.arange(length) for length in layout.lengths])
    keys = np.zeros_like(positions)
    if seeds:
        rngs = [np.random.default_rng([seed, causal]) for seed in seeds]
        keys = layout.flat([rng.integers(2**31, size=n) for rng, n in zip(rngs, layout.lengths, strict=True)])
    attention = layout.attending(layout, positions if causal else None)
    return Stream(layout.flat(sequences), positions, keys, attention), layout


def pack(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """The indices of the sequences, in few packs of at most `budget` tokens. A longer sequence goes alone.

    The packs come out even, because a small one multiplies slowly.
    """
    count = math.ceil(sum(lengths) / budget)
    packs: list[list[int]] = [[] for _ in range(count)]
    sizes = np.zeros(count, int)
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        emptiest = int(sizes.argmin())
        if sizes[emptiest] and sizes[emptiest] + lengths[index] > budget:
            emptiest, sizes = len(packs), np.append(sizes, 0)
            packs.append([])
        packs[emptiest].append(index)
        sizes[emptiest] += lengths[index]
    return [indices for indices in packs if indices]
