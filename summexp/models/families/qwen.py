"""Qwen2 is Llama with biases on queries, keys and values. Qwen3 instead normalizes its queries and keys."""

from dataclasses import replace

from summexp.models.families.llama import LLAMA, supported_options

QWEN2 = replace(
    LLAMA,
    name="qwen2",
    title="Qwen2",
    describe=lambda config: replace(LLAMA.describe(config), biases="qkv"),
    supported=lambda config: {**supported_options(("default",)), "use_sliding_window": (False,)},
    backbone="QwenBackbone",
    lr=5e-5,
    lora_lr=5e-4,
)
QWEN3 = replace(
    QWEN2,
    name="qwen3",
    title="Qwen3",
    describe=lambda config: replace(LLAMA.describe(config), qk_norm=True),
    backbone="Qwen3Backbone",
    backbone_options=lambda model, config: {
        **LLAMA.backbone_options(model, config),
        "head_dim": model.block.head_width,
        "sliding_window_size": None,
    },
)
