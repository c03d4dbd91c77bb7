"""Which prompts are decoded together, and which of those are padded to one length."""

from collections.abc import Iterator

import numpy as np

from summexp.models import backend
from summexp.models.network import Network
from summexp.models.packing import bucket
from summexp.models.settings import DecodeSettings

_BANDS = 4  # a fixed number, because each number is traced anew
_DOCUMENTS_WORTH_BANDS = 8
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
        while size > 1 and _padded_tokens(ahead[:size]) + bucket(size) * settings.beams * bucket(cap) > room:
            size -= 1 + size // 32
        yield order[:size].tolist()
        order = order[size:]


def band_cuts(lengths: np.ndarray) -> list[int]:
    """Where falling lengths divide into bands, each cut saving the most padding. A band may be empty."""
    cuts: list[int] = []
    for _ in range(0 if backend.STATIC_SHAPES or len(lengths) < _DOCUMENTS_WORTH_BANDS else _BANDS - 1):
        bands = _bands(lengths, cuts)
        savings = np.concatenate([(band[0] - band) * np.arange(len(band), 0, -1) for band in bands])
        cuts = sorted([*cuts, int(savings.argmax()) if savings.any() else len(lengths)])
    return cuts


def _bands(lengths: np.ndarray, cuts: list[int]) -> list[np.ndarray]:
    return [band for band in np.split(lengths, cuts) if len(band)]


def _padded_tokens(lengths: np.ndarray) -> int:
    return sum(bucket(len(band)) * bucket(int(band[0])) for band in _bands(lengths, band_cuts(lengths)))
