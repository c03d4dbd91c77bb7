"""Chooses the few shapes to which packs are padded where each shape has to be compiled."""

from collections.abc import Sequence

import numpy as np

from summexp.engine.packing import Shape

_MOST_SHAPES, _ENOUGH_PADDING = 6, 0.14
_PACKS_WORTH_A_SHAPE = 4


def choose_shapes(packs: Sequence[Sequence[Sequence[int]]]) -> list[tuple[Shape, ...]]:
    """Takes the lengths of the sequences in each stream of each pack, and gives the shape of each stream of each.

    Packs of similar size share their shapes. Each new cut between sizes is the one that saves the most padding.
    """
    sizes = np.array([[sum(stream) for stream in pack] for pack in packs])
    order = np.argsort(sizes.sum(axis=1), kind="stable")
    rounded, cuts = _round_up(sizes[order], 32), [0, len(packs)]
    while len(cuts) <= min(_MOST_SHAPES, len(packs) // _PACKS_WORTH_A_SHAPE):
        bands = np.split(rounded, cuts[1:-1])
        if sizes.sum() >= (1 - _ENOUGH_PADDING) * sum(_padded_so_far(band)[-1] for band in bands):
            break
        savings = np.concatenate([_savings(band) for band in bands])
        if not savings.any():
            break
        cuts = sorted([*cuts, int(savings.argmax())])
    sequences = max(len(pack[0]) for pack in packs)
    longest = _round_up(np.array([[max(stream) for stream in pack] for pack in packs]), 64)
    shapes: list[tuple[Shape, ...]] = [()] * len(packs)
    for band in np.split(order, cuts[1:-1]):
        streams = zip(_round_up(sizes[band], 32).max(axis=0).tolist(), longest[band].max(axis=0).tolist(), strict=True)
        shared = tuple(Shape(tokens, sequences, length) for tokens, length in streams)
        for index in band:
            shapes[index] = shared
    return shapes


def _round_up(sizes: np.ndarray, multiple: int) -> np.ndarray:
    return -(-sizes // multiple) * multiple


def _padded_so_far(band: np.ndarray) -> np.ndarray:
    """For each count of the band's first packs, their tokens if they had a shape of their own."""
    return np.maximum.accumulate(band).sum(axis=1) * np.arange(1, len(band) + 1)


def _savings(band: np.ndarray) -> np.ndarray:
    """The padding that a cut before each pack would save."""
    before, after = _padded_so_far(band), _padded_so_far(band[::-1])[::-1]
    return before[-1] - np.append(0, before[:-1]) - after
