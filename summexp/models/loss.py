"""The weighted loss of a step and its gradients, a pack of examples at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from summexp.models import backend, head
from summexp.models.architecture import Architecture
from summexp.models.backend import Tensor, Tree, ops, program, take, tree
from summexp.models.dropout import draw_table
from summexp.models.network import Network, Parameters
from summexp.models.packing import Pack, share_out
from summexp.models.prompts import Example

_HEAD_ROWS = 512  # 100 MB of GPT-2's logits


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
    return [take(parameters.embedding, stream.ids) for stream in pack.streams]


@program
def _pack_nll(architecture: Architecture, parameters: Parameters, pack: Pack) -> Tensor:
    pack = backend.to_device(pack)
    hidden = architecture.forward(parameters.body, _embed(parameters, pack), pack, None)
    return ops.concatenate([head.nll(parameters.head, hidden[s], pack.targets[s]) for s in _chunks(hidden.shape[0])])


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
        part, d_part, d_head = head.gradients(parameters.head, hidden[rows], pack.targets[rows], weights[rows], d_head)
        nll.append(part)
        d_hidden.append(d_part)
    d_body, d_embedded = pull_back(ops.concatenate(d_hidden))
    return ops.concatenate(nll), d_head, [ops.cast(leaf, "float32") for leaf in tree.flatten(d_body)], d_embedded
