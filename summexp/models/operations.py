"""How much arithmetic a model's matrix products take."""

import math

from summexp.models.architecture import Architecture
from summexp.models.weights import Slot, leaves, slots_of


def forward_operations(
    architecture: Architecture, prompt_tokens: float, summary_tokens: float, scores_prompt: bool
) -> float:
    """Two for each weight and token that the result needs. Training takes three times as many, and with LoRA twice."""
    kernels = [slot for slot in leaves(slots_of(architecture)) if slot.kind == "kernel" and slot.module != "head"]

    def tokens_through(slot: Slot) -> float:
        gives_keys = slot.module.endswith(("key", "value"))
        if architecture.has_encoder:
            is_for_prompt = slot.stack == "encoder" or (gives_keys and slot.module.startswith("cross"))
            return prompt_tokens if is_for_prompt else summary_tokens
        # Where nothing is predicted, the last layer need only give keys and values.
        is_spared = not scores_prompt and slot.layer == architecture.layers - 1 and not gives_keys
        return summary_tokens + (0 if is_spared else prompt_tokens)

    scored = summary_tokens + (prompt_tokens if scores_prompt and not architecture.has_encoder else 0)
    head = scored * architecture.width * architecture.vocabulary
    return 2 * (head + sum(math.prod(slot.shape) * tokens_through(slot) for slot in kernels))
