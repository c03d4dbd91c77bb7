"""Which prompts are decoded together, and which of those are padded to one length."""

from collections.abc import Iterator

import numpy as np

from summexp.models import backend
from summexp.models.network import Network
from summexp.models.settings import DecodeSettings

MANY_ROWS = 8  # fewer repay neither bands nor transposed weights
_BANDS = 4  # a fixed number, because each number is traced anew
_CACHE_BYTES = 1024 << 20


def batches(network: Network, lengths: list[int], settings: DecodeSettings, cap: int) -> Iterator[list[int]]:
    """The longest prompts first, as many as the setting and the cache allow: a step reads all weights for any count."""
    model = network.architecture
    token_bytes = 2 * model.layers * model.style.heads * model.head_width * (4 if network.precision == "float32" else 2)
    room = _CACHE_BYTES // token_bytes
    order = np.argsort(-np.array(lengths, int), kind="stable")
    while len(order):
        ahead = np.take(lengths, order[: max(1, settings.batch_size // settings.beams)])
        size = len(ahead)
        while size > 1 and _padded_tokens(ahead[:size]) + size * settings.beams * cap > room:
            size -= 1 + size // 32
        yield order[:size].tolist()
        order = order[size:]


def band_cuts(lengths: np.ndarray) -> list[int]:
    """Where falling lengths divide into bands, each cut saving the most padding. A band may be empty."""
    cuts = [0, len(lengths)]
    for _ in range(0 if backend.STATIC_SHAPES or len(lengths) < MANY_ROWS else _BANDS - 1):
        bands = [band for band in np.split(lengths, cuts[1:-1]) if len(band)]
        savings = np.concatenate([(band[0] - band) * np.arange(len(band), 0, -1) for band in bands])
        cuts = sorted([*cuts, int(savings.argmax()) or len(lengths)])
    return cuts[1:-1]


def _padded_tokens(lengths: np.ndarray) -> int:
    return sum(len(band) * band.max(initial=0) for band in np.split(lengths, band_cuts(lengths)))
