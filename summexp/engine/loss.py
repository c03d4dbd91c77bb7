"""The weighted loss and its gradients, a pack of examples at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import optree

from summexp.engine import head
from summexp.engine.backend import Tensor, ops, program, to_tensors, vjp
from summexp.engine.examples import Pack, make_pack, plan_packs
from summexp.engine.parameters import head_of
from summexp.engine.transformer import forward, look_up
from summexp.models.architecture import Architecture
from summexp.models.prompts import Example
from summexp.models.weights import Adapter, Weights, linears, with_adapters


class Gradients(NamedTuple):
    """The sums over a step's packs so far."""

    loss: Tensor
    embedding: Tensor | None  # None when it is frozen
    head: Tensor | None  # None when it is frozen or tied
    rest: list[Tensor]  # of the body's weights, or of its adapters

    def flat(self) -> list[Tensor]:
        """In the order of the variables that are trained."""
        head = None if self.head is None else ops.transpose(self.head)
        return [each for each in (self.embedding, head, *self.rest) if each is not None]


def summed_nll(
    architecture: Architecture, parameters: Weights[Tensor], examples: Sequence[Example], scores_prompt: bool
) -> np.ndarray:
    """(examples, 2): the NLL of each prompt's tokens, if they are scored, and of each summary's."""
    sums = np.zeros((len(examples), 2))
    for plan in plan_packs(architecture, examples, [range(len(examples))], scores_prompt)[0] if examples else []:
        pack = make_pack(architecture, examples, plan, scores_prompt)
        nll = ops.convert_to_numpy(_pack_nll(architecture, parameters, pack)).astype("float64")
        for part, flags in enumerate((pack.in_prompt, pack.in_summary)):
            sums[plan.indices, part] = np.bincount(pack.owners, nll * flags)
    return sums


def total_weight(examples: Sequence[Example], doc_weight: float) -> float:
    """A prompt's first token is not a target."""
    return sum(doc_weight * (len(example.prompt) - 1) + len(example.summary) for example in examples)


@program
def add_gradients(
    architecture: Architecture,
    parameters: Weights[Tensor],
    pack: Pack,
    weights: Tensor,
    dropout_table: Tensor | None,
    earlier: Gradients | None,
) -> Gradients:
    """Adds a pack's share of the step's loss and gradients. `weights` has each target's weight over the step's total.

    Differentiating from the embedded tokens spares a second gradient of the size of the vocabulary.
    """
    pack, body = to_tensors(pack), parameters.body
    embedded = _embed(parameters, pack)
    adapters: list[Adapter[Tensor]] = [linear.adapter for linear in linears(body) if linear.adapter]
    if adapters:
        hidden, pull_back = vjp(
            lambda own: forward(architecture, with_adapters(body, own), embedded, pack.inputs, dropout_table), adapters
        )
    else:
        hidden, pull_back = vjp(
            lambda own: forward(architecture, own[0], own[1], pack.inputs, dropout_table), cast(Any, (body, embedded))
        )
    d_head = earlier and (earlier.embedding if architecture.tied else earlier.head)
    loss, d_hidden, d_head = head.gradients(head_of(parameters), hidden, pack.targets, weights, d_head, bool(adapters))
    pulled: Any = pull_back(d_hidden)
    d_embedding = None
    if not adapters:
        pulled, d_embedded = pulled
        if architecture.tied:
            d_embedding, d_head = d_head, None
        else:
            d_embedding = earlier.embedding if earlier else ops.zeros_like(parameters.embedding)
        ids = ops.concatenate([stream.ids for stream in pack.inputs.streams])
        d_embedding = ops.scatter_update(d_embedding, ids[:, None], ops.concatenate(d_embedded), reduction="add")
    rest = optree.tree_leaves(pulled)
    del pulled
    for i, gradient in enumerate(rest):  # one at a time, so that the sums are never held twice
        rest[i] = ops.cast(gradient, "float32") + earlier.rest[i] if earlier else ops.cast(gradient, "float32")
        if earlier:
            earlier.rest[i] = None
    return Gradients(loss + earlier.loss if earlier else loss, d_embedding, d_head, rest)


def _embed(parameters: Weights[Tensor], pack: Pack) -> list[Tensor]:
    return [look_up(parameters.embedding, stream.ids) for stream in pack.inputs.streams]


@program
def _pack_nll(architecture: Architecture, parameters: Weights[Tensor], pack: Pack) -> Tensor:
    pack = to_tensors(pack)
    hidden = forward(architecture, parameters.body, _embed(parameters, pack), pack.inputs, None)
    return head.nll(head_of(parameters), hidden, pack.targets)
