"""The decoding loop of both families.

The prompts' keys and values are written once and shared by a document's beams. Only the short memory of the
summaries grows with each step.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from tqdm import tqdm

from summexp.models import backend, loss
from summexp.models.architecture import Architecture, Step
from summexp.models.attention import HIDDEN, Memory, split_heads
from summexp.models.backend import Tensor, Tree, kernel, ops, program
from summexp.models.network import Network, Parameters, map_projections
from summexp.models.packing import Stream, bucket, lay_out, share_out
from summexp.models.search import Search
from summexp.models.settings import DecodeSettings

_CACHE_BYTES = 1024 << 20
_READ_TOKENS = 1024
_ROWS_WORTH_TRANSPOSING = 8


def decode(network: Network, prompts: Sequence[np.ndarray], settings: DecodeSettings, cap: int) -> list[list[int]]:
    """Each prompt's summary, with its end token unless the cap cut it off."""
    parameters = network.parameters()
    if len(prompts) * settings.beams >= _ROWS_WORTH_TRANSPOSING:
        parameters = parameters._replace(body=map_projections(_transposed, parameters.body))
    searches = [Search(settings, cap, network.architecture.end_id) for _ in prompts]
    with tqdm(total=len(prompts), desc="Summarizing", unit="doc", disable=None, leave=False, delay=1) as bar:
        for indices in _batches(network, [len(prompt) for prompt in prompts], settings, cap):
            batch = _Batch(network, parameters, [prompts[i] for i in indices], settings.beams, cap)
            batch.complete([searches[i] for i in indices])
            del batch  # before the next one fills its cache
            bar.update(len(indices))
    return [search.best for search in searches]


def _transposed(weights: Tree) -> Tree:
    """With few rows, oneDNN halves its speed on a matrix whose rows are a multiple of 2 KB apart."""
    if weights["kernel"].shape[1] % 512:
        return weights
    rest = {name: tensor for name, tensor in weights.items() if name != "kernel"}
    return rest | {"transposed": ops.transpose(weights["kernel"])}


def _batches(network: Network, lengths: list[int], settings: DecodeSettings, cap: int) -> Iterator[list[int]]:
    """Prompts of similar length, as many as the setting and the cache's size allow."""
    shape = network.architecture
    token_size = 2 * shape.layers * shape.style.heads * shape.head_width
    token_bytes = token_size * (4 if network.precision == "float32" else 2)
    weights_size = sum(math.prod(weight.shape) for weight in network.weights)
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    while order:
        fitting = _CACHE_BYTES // (token_bytes * (lengths[order[0]] + settings.beams * cap))
        most = max(1, min(fitting, settings.batch_size // settings.beams))
        # Even batches, because a step over few rows still reads all the weights.
        size = math.ceil(len(order) / math.ceil(len(order) / most))
        # For the same reason, a batch may hold as much padding as the weights are large.
        padding = np.cumsum([lengths[order[0]] - lengths[index] for index in order[:size]]) * token_size
        size = int(np.searchsorted(padding, weights_size, side="right"))
        yield order[:size]
        order = order[size:]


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
        self._prompts = self._read(read)
        self._prompt_bias = self._hide_padding()
        # With static shapes the summaries' memory is a window of fixed length that starts out hidden.
        self._window = bucket(cap) if backend.STATIC_SHAPES else 0
        _, heads, _, width = self._prompts[0].keys.shape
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
        step = Step(np.repeat(self._lengths + length, self._beams), self._prompt_bias, written_bias, self._window > 0)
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
            _select(self._written, parents)

    def _keep(self, slots: np.ndarray) -> None:
        rows = (slots[:, None] * self._beams + np.arange(self._beams)).ravel()
        self._documents, self._lengths, self._tokens = self._documents[slots], self._lengths[slots], self._tokens[rows]
        self._prompt_bias = self._hide_padding()
        _select(self._prompts, slots)
        _select(self._written, rows)

    def _hide_padding(self) -> Tensor:
        padding = np.arange(self._prompts[0].keys.shape[2]) >= self._lengths[:, None, None, None]
        return ops.convert_to_tensor(np.where(padding, HIDDEN, 0).astype("float32"))

    def _read(self, prompts: Sequence[np.ndarray]) -> list[Memory]:
        """Reads the prompts in packs, then spreads each layer's keys and values to (documents, H, L, K)."""
        architecture, packs = self._architecture, []
        starts, size = np.zeros(len(prompts), "int32"), 0
        for indices in share_out([len(ids) for ids in prompts], _READ_TOKENS * (1 if backend.DEVICE == "cpu" else 16)):
            stream, layout = lay_out([prompts[i] for i in indices], causal=architecture.continues_prompt)
            packs.append(_read_pack(architecture, self._parameters, stream))
            starts[indices], size = size + layout.starts, size + layout.size
        columns = np.minimum(np.arange(bucket(int(self._lengths.max())), dtype="int32"), self._lengths[:, None] - 1)
        rows = starts[self._documents, None] + columns
        memories = []
        for _ in range(architecture.layers):
            flat = [ops.concatenate(list(parts)) for parts in zip(*(pack.pop(0) for pack in packs), strict=True)]
            memories.append(Memory(*(split_heads(architecture.style, part, rows) for part in flat)))
        return memories


def _select(memories: list[Memory], rows: np.ndarray) -> None:
    """A layer at a time, so that the cache is never held twice."""
    for i, memory in enumerate(memories):
        memories[i] = _take_rows(memory, rows.astype("int32"))


@kernel
def _take_rows(memory: Memory, rows: Tensor) -> Memory:
    return Memory(*(ops.take(part, rows, axis=0) for part in memory))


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
    prompts: list[Memory],
    written: list[Memory],
    count: int,
    beams: int,
) -> Tree:
    step = backend.to_device(step)
    hidden = architecture.step(parameters.body, _look_up(parameters.embedding, tokens), step, prompts, written)
    return *_best_tokens(parameters.head, hidden, count, beams > 1), written


@kernel
def _look_up(embedding: Tensor, ids: Tensor) -> Tensor:
    return ops.take(embedding, ids, axis=0)


@kernel
def _best_tokens(head: Tensor, hidden: Tensor, count: int, normalized: bool) -> tuple[Tensor, Tensor]:
    """Greedy decoding needs only the order of the logits."""
    logits = loss.logits(head, hidden)
    scores, tokens = ops.top_k(logits, count)
    if normalized:
        scores = scores - scores[:, :1] + ops.log(ops.max(ops.softmax(logits), axis=-1, keepdims=True))
    return scores, tokens
