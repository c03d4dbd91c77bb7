"""The keys and values that decoding keeps, and one new token's attention over them."""

import itertools
from typing import NamedTuple

from summexp.models.attention import HIDDEN, scaled, score
from summexp.models.backend import Tensor, Tree, ops, shape
from summexp.models.layers import Style, linear, normalize


class Memory(NamedTuple):
    keys: Tensor  # (B, H, L, K)
    values: Tensor


class Source(NamedTuple):
    """What the rows attend to, in bands of consecutive rows. Each band has its own length, and the first is longest.

    If there are fewer entries than rows, consecutive rows share one: a document's beams.
    """

    bands: list[Memory]
    biases: list[Tensor]  # added to each band's scores


def attend(style: Style, query: Tensor, sources: list[Source]) -> Tensor:
    """One softmax over all sources, for a (rows, H * K) query."""
    rows, width = shape(query)
    query = ops.reshape(scaled(style, query), (rows, style.heads, width // style.heads))
    scores = [_scores(query, source) for source in sources]
    weights = ops.cast(ops.softmax(ops.concatenate(scores, axis=-1)), query.dtype)
    start, found = 0, []
    for source, part in zip(sources, scores, strict=True):
        end = start + shape(part)[2]
        found.append(_weighted_values(weights[:, :, start:end], source))
        start = end
    return ops.reshape(sum(found[1:], found[0]), (rows, width))


def extend(style: Style, weights: Tree, x: Tensor, written: Memory, slides: bool) -> tuple[Tensor, Memory]:
    """The new token's query, and the memory with its key and value. A memory that `slides` keeps its length."""
    normed = normalize(style, weights["norm"], x)
    rows, heads, _, width = shape(written.keys)

    def append(old: Tensor, name: str) -> Tensor:
        new = ops.reshape(linear(weights[name], normed), (rows, heads, 1, width))
        return ops.concatenate([old[:, :, 1:] if slides else old, new], axis=2)

    return linear(weights["query"], normed), Memory(append(written.keys, "key"), append(written.values, "value"))


def _scores(query: Tensor, source: Source) -> Tensor:
    bands = zip(_by_band(query, source), source.bands, source.biases, strict=True)
    first, *rest = (score(part, band.keys) + bias for part, band, bias in bands)
    padded = (
        ops.pad(part, [[0, 0]] * 3 + [[0, shape(first)[3] - shape(part)[3]]], constant_values=HIDDEN) for part in rest
    )
    return _by_row([first, *padded])


def _weighted_values(weights: Tensor, source: Source) -> Tensor:
    parts = zip(_by_band(weights, source), source.bands, strict=True)
    return _by_row([ops.matmul(part[..., : shape(band.values)[2]], band.values) for part, band in parts])


def _by_band(x: Tensor, source: Source) -> list[Tensor]:
    """From (rows, H, X) to each band's (B, H, beams, X)."""
    ends = list(itertools.accumulate(shape(band.keys)[0] for band in source.bands))
    x = ops.transpose(ops.reshape(x, (ends[-1], -1, *shape(x)[1:])), (0, 2, 1, 3))
    return [x[start:end] for start, end in itertools.pairwise([0, *ends])] if ends[1:] else [x]


def _by_row(parts: list[Tensor]) -> Tensor:
    x = ops.transpose(ops.concatenate(parts), (0, 2, 1, 3))
    return ops.reshape(x, (-1, *shape(x)[2:]))
