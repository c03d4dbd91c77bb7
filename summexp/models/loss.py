"""The weighted loss and its gradients. The vocabulary head is fused with the cross-entropy and runs in chunks."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from summexp.models import backend
from summexp.models.architecture import Architecture
from summexp.models.backend import Tensor, Tree, kernel, ops, program, tree
from summexp.models.dropout import draw_table
from summexp.models.network import Network, Parameters
from summexp.models.packing import Pack, share_out
from summexp.models.prompts import Example

_HEAD_ROWS = 512  # 100 MB of GPT-2's logits
_SMALLEST_PROBABILITY = 1e-37  # float32 ends here, so one token's NLL is read as 85 at most; its gradient is exact


def measure(network: Network, examples: Sequence[Example], doc_weight: float) -> tuple[float, float]:
    """The loss and the NLL per summary token, without dropout."""
    if not examples:
        return math.nan, math.nan
    parameters = network.parameters()
    in_prompts = in_summaries = 0.0
    for pack in _packs(network, examples, doc_weight, seeds=[]):
        nll = ops.convert_to_numpy(_pack_nll(network.architecture, parameters, pack)).astype("float64")
        in_prompts += float(np.sum(nll * pack.in_prompt))
        in_summaries += float(np.sum(nll * pack.in_summary))
    loss = (doc_weight * in_prompts + in_summaries) / _total_weight(network, examples, doc_weight)
    return loss, in_summaries / _total_weight(network, examples, 0)


def loss_and_gradients(
    network: Network, examples: Sequence[Example], doc_weight: float, dropout: float, rng: np.random.Generator
) -> tuple[float, list[Tensor]]:
    """Of one optimizer step. The gradients are in the order of `network.weights`."""
    parameters, total = network.parameters(), _total_weight(network, examples, doc_weight)
    seeds = rng.integers(2**63, size=len(examples)).tolist()
    noise_table = draw_table(rng, dropout)
    loss, d_head = 0.0, None
    d_body: list[Tensor] = []
    lookups: list[tuple[np.ndarray, Tensor]] = []
    for pack in _packs(network, examples, doc_weight, seeds):
        weights = ((pack.in_summary + doc_weight * pack.in_prompt.astype("float64")) / total).astype("float32")
        nll, d_head, shares, d_embedded = _pack_gradients(
            network.architecture, parameters, pack, weights, noise_table, d_head
        )
        for i, earlier in enumerate(d_body):
            shares[i], d_body[i] = shares[i] + earlier, None
        d_body = shares
        loss += float(np.sum(ops.convert_to_numpy(nll) * weights, dtype="float64"))
        lookups += zip([stream.ids for stream in pack.streams], d_embedded, strict=True)
    ids, rows = np.concatenate([ids for ids, _ in lookups]), ops.concatenate([rows for _, rows in lookups])
    gradients = {"body": tree.pack_sequence_as(parameters.body, d_body)}
    if "head" in network.tree:
        gradients["head"], d_head = ops.transpose(d_head), ops.zeros_like(parameters.embedding)
    gradients["embedding"] = ops.scatter_update(d_head, ids[:, None], rows, reduction="add")
    return loss, tree.flatten(gradients)


def logits(head: Tensor, hidden: Tensor) -> Tensor:
    return ops.cast(ops.matmul(ops.cast(hidden, head.dtype), ops.transpose(head, (1, 0))), "float32")


def _total_weight(network: Network, examples: Sequence[Example], doc_weight: float) -> float:
    prompt_weight = doc_weight if network.architecture.continues_prompt else 0
    return sum(prompt_weight * (len(example.prompt) - 1) + len(example.summary) for example in examples)


def _packs(network: Network, examples: Sequence[Example], doc_weight: float, seeds: list[int]) -> Iterator[Pack]:
    for indices in share_out([len(example) for example in examples], network.pack_tokens):
        chosen = [examples[i] for i in indices]
        yield network.architecture.pack(chosen, seeds and [seeds[i] for i in indices], scores_prompt=doc_weight > 0)


def _chunks(rows: int) -> list[slice]:
    size = math.ceil(rows / math.ceil(rows / _HEAD_ROWS))
    return [slice(start, start + size) for start in range(0, rows, size)]


def _embed(parameters: Parameters, pack: Pack) -> list[Tensor]:
    return [ops.take(parameters.embedding, stream.ids, axis=0) for stream in pack.streams]


@program
def _pack_nll(architecture: Architecture, parameters: Parameters, pack: Pack) -> Tensor:
    pack = backend.to_device(pack)
    hidden = architecture.forward(parameters.body, _embed(parameters, pack), pack, None)
    return ops.concatenate([_head_nll(parameters.head, hidden[s], pack.targets[s]) for s in _chunks(hidden.shape[0])])


@program
def _pack_gradients(
    architecture: Architecture,
    parameters: Parameters,
    pack: Pack,
    weights: Tensor,
    noise_table: Tensor | None,
    d_head: Tensor | None,
) -> Tree:
    """The NLLs, `d_head` with this pack's share added, and the gradients of the body and of the embedded tokens.

    Differentiating from the embedded tokens spares a second gradient of the size of the vocabulary.
    """
    pack = backend.to_device(pack)
    hidden, pull_back = backend.vjp(
        lambda inputs: architecture.forward(inputs[0], inputs[1], pack, noise_table),
        (parameters.body, _embed(parameters, pack)),
    )
    nll, d_hidden = [], []
    for rows in _chunks(hidden.shape[0]):
        part, d_part, d_head = _head_gradients(parameters.head, hidden[rows], pack.targets[rows], weights[rows], d_head)
        nll.append(part)
        d_hidden.append(d_part)
    d_body, d_embedded = pull_back(ops.concatenate(d_hidden))
    return ops.concatenate(nll), d_head, [ops.cast(leaf, "float32") for leaf in tree.flatten(d_body)], d_embedded


def _predict(head: Tensor, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """All probabilities, flattened; where the targets' are among them; and those."""
    probabilities = ops.reshape(ops.softmax(logits(head, hidden)), (-1,))
    places = ops.arange(ops.shape(targets)[0], dtype="int32") * ops.shape(head)[0] + targets
    return probabilities, places, ops.take(probabilities, places, axis=0)


def _nll(probability: Tensor) -> Tensor:
    return -ops.log(ops.where(probability < _SMALLEST_PROBABILITY, _SMALLEST_PROBABILITY, probability))


@kernel
def _head_nll(head: Tensor, hidden: Tensor, targets: Tensor) -> Tensor:
    return _nll(_predict(head, hidden, targets)[2])


@kernel
def _head_gradients(head: Tensor, hidden: Tensor, targets: Tensor, weights: Tensor, d_head: Tensor | None) -> Tree:
    probabilities, places, right = _predict(head, hidden, targets)
    errors = ops.scatter_update(probabilities, places[:, None], right - 1)
    errors = ops.cast(ops.reshape(errors, (-1, ops.shape(head)[0])), head.dtype)
    # The weights scale the narrow matrices, which saves a pass over the wide one.
    d_hidden = ops.cast(ops.matmul(errors, head), "float32") * weights[:, None]
    weighted = ops.cast(hidden * weights[:, None], head.dtype)
    share = ops.cast(ops.matmul(ops.transpose(errors, (1, 0)), weighted), "float32")
    return _nll(right), d_hidden, share if d_head is None else share + d_head
