"""The decoding loop of both families.

The prompts' keys and values are written once, in bands of similar length, and shared by a document's beams. Only
the short memory of the summaries grows with each step.
"""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from summexp.models import backend, batching, head
from summexp.models.architecture import Architecture, Step
from summexp.models.attention import HIDDEN, split_heads
from summexp.models.backend import Tensor, Tree, kernel, ops, program, take
from summexp.models.cache import Memory
from summexp.models.network import Network, Parameters, map_projections
from summexp.models.packing import Stream, bucket, lay_out, share_out
from summexp.models.search import Search
from summexp.models.settings import DecodeSettings

_READ_TOKENS = 2048
_ROWS_WORTH_TRANSPOSING = 8


def decode(network: Network, prompts: Sequence[np.ndarray], settings: DecodeSettings, cap: int) -> list[list[int]]:
    """Each prompt's summary, with its end token unless the cap cut it off."""
    parameters = network.parameters()
    if len(prompts) * settings.beams >= _ROWS_WORTH_TRANSPOSING:
        parameters = parameters._replace(body=map_projections(_transposed, parameters.body))
    searches = [Search(settings, cap, network.architecture.end_id) for _ in prompts]
    with tqdm(total=len(prompts), desc="Summarizing", unit="doc", disable=None, leave=False, delay=1) as bar:
        for indices in batching.batches(network, [len(prompt) for prompt in prompts], settings, cap):
            batch = _Batch(network, parameters, [prompts[i] for i in indices], settings.beams, cap)
            batch.complete([searches[i] for i in indices])
            del batch  # before the next one fills its cache
            bar.update(len(indices))
    return [search.best for search in searches]


def _transposed(weights: Tree) -> Tree:
    """With few rows, oneDNN halves its speed on a matrix whose width is a multiple of 512."""
    if weights["kernel"].shape[1] % 512:
        return weights
    rest = {name: tensor for name, tensor in weights.items() if name != "kernel"}
    return rest | {"transposed": ops.transpose(weights["kernel"])}


class _Batch:
    def __init__(
        self, network: Network, parameters: Parameters, prompts: list[np.ndarray], beams: int, cap: int
    ) -> None:
        self._architecture, self._parameters, self._beams = network.architecture, parameters, beams
        read, first = zip(*map(self._architecture.split_prompt, prompts), strict=True)
        # With static shapes, copies of the first document fill the batch.
        self._documents = np.pad(np.arange(len(prompts)), (0, bucket(len(prompts)) - len(prompts)))
        self._lengths = np.array([len(ids) for ids in read], "int32")[self._documents]
        self._tokens = np.repeat(np.array(first, "int32")[self._documents], beams)
        self._cuts = batching.band_cuts(self._lengths)
        self._prompts = self._read(read)  # by layer, then band
        self._prompt_biases = self._hide_padding()
        # With static shapes the summaries' memory is a window of fixed length that starts out hidden.
        self._window = bucket(cap) if backend.STATIC_SHAPES else 0
        _, heads, _, width = self._prompts[0][0].keys.shape
        empty = ops.zeros((len(self._tokens), heads, self._window, width), network.precision)
        self._written = [Memory(empty, empty)] * len(self._prompts)

    def complete(self, searches: list[Search]) -> None:
        length, idle = 0, 0
        while live := [slot for slot, i in enumerate(self._documents[: len(searches)]) if not searches[i].done]:
            # Dropping finished rows copies the cache, so it waits until they have wasted about as much time.
            idle += len(self._documents) - len(live)
            if idle >= len(live) / 2 and not backend.STATIC_SHAPES:
                self._keep(np.array(live))
                live, idle = list(range(len(live))), 0
            self._advance({slot: searches[self._documents[slot]] for slot in live}, length)
            length += 1

    def _advance(self, searches: dict[int, Search], length: int) -> None:
        needed = max(search.candidates_needed for search in searches.values())
        count = min(1 << (needed - 1).bit_length(), self._architecture.vocabulary)
        slots = self._window or length + 1
        written_bias = np.where(np.arange(slots) < slots - length - 1, HIDDEN, 0).astype("float32")
        step = Step(np.repeat(self._lengths + length, self._beams), self._prompt_biases, written_bias, self._window > 0)
        scores, tokens, self._written = _step(
            self._architecture, self._parameters, self._tokens, step, self._prompts, self._written, count, self._beams
        )
        scores, tokens = ops.convert_to_numpy(scores).tolist(), ops.convert_to_numpy(tokens).tolist()
        parents = np.arange(len(self._tokens), dtype="int32")
        for slot, search in searches.items():
            first = slot * self._beams
            search.advance(scores[first : first + self._beams], tokens[first : first + self._beams])
            for row, beam in enumerate([] if search.done else search.beams, first):
                self._tokens[row], parents[row] = beam.ids[-1], first + beam.parent
        if self._beams > 1:
            self._select_written(parents)

    def _keep(self, slots: np.ndarray) -> None:
        rows = (slots[:, None] * self._beams + np.arange(self._beams)).ravel()
        self._documents, self._lengths, self._tokens = self._documents[slots], self._lengths[slots], self._tokens[rows]
        starts, self._cuts = [0, *self._cuts], np.searchsorted(slots, self._cuts).tolist()
        for band, (start, kept) in enumerate(zip(starts, np.split(slots, self._cuts), strict=True)):
            for layer in self._prompts:
                if len(kept) < layer[band].keys.shape[0]:
                    layer[band] = _take_rows(layer[band], (kept - start).astype("int32"))
        self._prompt_biases = self._hide_padding()
        self._select_written(rows)

    def _select_written(self, rows: np.ndarray) -> None:
        """A layer at a time, so that the memory is never held twice."""
        for i, memory in enumerate(self._written):
            self._written[i] = _take_rows(memory, rows.astype("int32"))

    def _hide_padding(self) -> list[Tensor]:
        bands = zip(self._prompts[0], np.split(self._lengths, self._cuts), strict=True)
        paddings = [np.arange(band.keys.shape[2]) >= lengths[:, None, None, None] for band, lengths in bands]
        return [ops.convert_to_tensor(np.where(padding, HIDDEN, 0).astype("float32")) for padding in paddings]

    def _read(self, prompts: Sequence[np.ndarray]) -> list[list[Memory]]:
        """Reads the prompts in packs, then spreads each layer's keys and values to each band's (documents, H, L, K)."""
        architecture, style, packs = self._architecture, self._architecture.style, []
        starts, size = np.zeros(len(prompts), "int32"), 0
        for indices in share_out([len(ids) for ids in prompts], _READ_TOKENS * (1 if backend.DEVICE == "cpu" else 8)):
            stream, layout = lay_out([prompts[i] for i in indices], causal=architecture.continues_prompt)
            packs.append(_read_pack(architecture, self._parameters, stream))
            starts[indices], size = size + layout.starts, size + layout.size
        bands = []
        for band in np.split(np.arange(len(self._documents)), self._cuts):
            lengths = self._lengths[band, None]
            columns = np.minimum(np.arange(bucket(int(lengths.max(initial=1))), dtype="int32"), lengths - 1)
            bands.append(starts[self._documents[band], None] + columns)
        memories = []
        for _ in range(architecture.layers):
            flat = [ops.concatenate(list(parts)) for parts in zip(*(pack.pop(0) for pack in packs), strict=True)]
            memories.append([Memory(*(split_heads(style, part, rows) for part in flat)) for rows in bands])
        return memories


@kernel
def _take_rows(memory: Memory, rows: Tensor) -> Memory:
    return Memory(*(take(part, rows) for part in memory))


@program
def _read_pack(architecture: Architecture, parameters: Parameters, stream: Stream) -> list[list[Tensor]]:
    stream = backend.to_device(stream)
    return architecture.read(parameters.body, _look_up(parameters.embedding, stream.ids), stream)


@program
def _step(
    architecture: Architecture,
    parameters: Parameters,
    tokens: Tensor,
    step: Step,
    prompts: list[list[Memory]],
    written: list[Memory],
    count: int,
    beams: int,
) -> Tree:
    step = backend.to_device(step)
    hidden = architecture.step(parameters.body, _look_up(parameters.embedding, tokens), step, prompts, written)
    return *head.best_tokens(parameters.head, hidden, count, beams > 1), written


@kernel
def _look_up(embedding: Tensor, ids: Tensor) -> Tensor:
    return take(embedding, ids)
