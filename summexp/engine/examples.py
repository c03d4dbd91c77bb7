"""Turns examples into packs: what the model reads, and which token it should predict at each scored row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from summexp.engine import backend
from summexp.engine.device import current_device
from summexp.engine.packing import Array, Layout, Shape, lay_out, pack
from summexp.engine.shapes import choose_shapes
from summexp.engine.transformer import Inputs
from summexp.models.architecture import Architecture
from summexp.models.prompts import Example

# Tokens times layers times width in one pack. It bounds the activations that wait for the backward pass.
_PACK_VOLUME = 1024 * 6 * 768
_MIN_PACK_TOKENS, _MAX_PACK_TOKENS = 1024, 4096  # smaller matrices multiply slowly
_GPU_BYTES_PER_VOLUME, _MAX_GPU_PACK_TOKENS = 400, 32_768  # of a GPU's memory, activations then take about a third


class Pack(NamedTuple):
    inputs: Inputs
    targets: Array  # at each scored row
    in_summary: Array  # 1 for a target in a summary
    in_prompt: Array
    owners: Array  # which of the pack's examples each target belongs to


class PackPlan(NamedTuple):
    indices: list[int]  # of examples
    shapes: tuple[Shape, ...] | tuple[None, None]


def pack_tokens(architecture: Architecture) -> int:
    volume = architecture.layers * architecture.width
    if backend.DEVICE != "cpu":
        return min(
            max(current_device().memory // _GPU_BYTES_PER_VOLUME // volume, _MIN_PACK_TOKENS), _MAX_GPU_PACK_TOKENS
        )
    # An encoder's tokens stay out of the head, whose logits are large.
    tokens = _PACK_VOLUME * (3 if architecture.has_encoder else 2) // 2 // volume
    return min(max(tokens, _MIN_PACK_TOKENS), _MAX_PACK_TOKENS)


def plan_packs(
    architecture: Architecture, examples: Sequence[Example], batches: Sequence[Sequence[int]], scores_prompt: bool
) -> list[list[PackPlan]]:
    """Divides each batch of examples into packs. With static shapes, all batches share a few."""
    budget = pack_tokens(architecture)
    packs = [
        [[batch[i] for i in each] for each in pack([len(examples[i]) for i in batch], budget)] for batch in batches
    ]
    if not backend.STATIC_SHAPES:
        return [[PackPlan(indices, (None, None)) for indices in batch] for batch in packs]

    def stream_lengths(chosen: list[Example]) -> list[list[int]]:
        summaries = [len(example.summary) for example in chosen]
        if architecture.has_encoder:
            return [summaries, [len(example.prompt) for example in chosen]]
        return [[len(example) - 1 for example in chosen], *([] if scores_prompt else [summaries])]

    shapes = iter(choose_shapes([stream_lengths([examples[i] for i in each]) for batch in packs for each in batch]))
    return [[PackPlan(indices, next(shapes)) for indices in batch] for batch in packs]


def make_pack(
    architecture: Architecture,
    examples: Sequence[Example],
    plan: PackPlan,
    scores_prompt: bool,
    seed: int | None = None,
) -> Pack:
    """`seed` decides dropout, along with each example's place in `examples`."""
    chosen = [examples[i] for i in plan.indices]
    seeds = [] if seed is None else [seed + i for i in plan.indices]
    if architecture.decoder_start_id is None:
        inputs, scored, targets = _continuations(chosen, seeds, plan, scores_prompt)
    else:
        source, source_layout = lay_out([example.prompt for example in chosen], False, plan.shapes[1], seeds)
        targets = [example.summary for example in chosen]
        shifted = [np.append(architecture.decoder_start_id, ids[:-1]) for ids in targets]
        stream, scored = lay_out(shifted, True, plan.shapes[0], seeds)
        inputs = Inputs([stream, source], scored.attending(source_layout, None), None, None)
    in_summary = [np.arange(-len(ids), 0) >= -len(each.summary) for ids, each in zip(targets, chosen, strict=True)]
    return Pack(
        inputs=inputs,
        targets=scored.flat(targets),
        in_summary=scored.flat(in_summary, "float32"),
        in_prompt=scored.flat([~flags for flags in in_summary], "float32"),
        owners=scored.flat([np.repeat(np.arange(len(chosen)), scored.lengths)]),
    )


def _continuations(
    examples: list[Example], seeds: list[int], plan: PackPlan, scores_prompt: bool
) -> tuple[Inputs, Layout, list[np.ndarray]]:
    """For a model that writes the summary after the prompt. The last token is only a target, so it is left out."""
    whole = [np.concatenate([example.prompt, example.summary]) for example in examples]
    stream, layout = lay_out([ids[:-1] for ids in whole], True, plan.shapes[0], seeds)
    if scores_prompt:
        return Inputs([stream], None, None, None), layout, [ids[1:] for ids in whole]
    positions = [np.arange(len(example.prompt) - 1, len(example) - 1) for example in examples]
    scored = Layout([len(part) for part in positions], plan.shapes[1])
    rows = scored.flat([part + start for part, start in zip(positions, layout.starts, strict=True)])
    # Fused attention needs queries and keys to be the same rows.
    attention = None if backend.STATIC_SHAPES else scored.attending(layout, scored.flat(positions))
    return Inputs([stream], None, rows, attention), scored, [example.summary for example in examples]
