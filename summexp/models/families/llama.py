"""The Llama architecture, which SmolLM2 has too: RoPE, grouped key-value heads, RMS norm and gated SiLU."""

import math
from typing import Any

from summexp.models.architecture import Architecture, BlockConfig, RotaryPositions
from summexp.models.families.family import ConfigJson, Family

_STORED, _KERAS = "model.layers.{layer}", "transformer_layer_{layer}"
_NAMES = {
    "embedding": ("model.embed_tokens", "token_embedding"),
    "head": ("lm_head", "token_embedding"),
    "norm": ("model.norm", "sequence_output_layernorm"),
    "attention.norm": (f"{_STORED}.input_layernorm", f"{_KERAS}/self_attention_layernorm"),
    "attention.query": (f"{_STORED}.self_attn.q_proj", f"{_KERAS}/self_attention/query"),
    "attention.key": (f"{_STORED}.self_attn.k_proj", f"{_KERAS}/self_attention/key"),
    "attention.value": (f"{_STORED}.self_attn.v_proj", f"{_KERAS}/self_attention/value"),
    "attention.output": (f"{_STORED}.self_attn.o_proj", f"{_KERAS}/self_attention/attention_output"),
    "attention.query_norm": (f"{_STORED}.self_attn.q_norm", f"{_KERAS}/self_attention/query_dense_layernorm"),
    "attention.key_norm": (f"{_STORED}.self_attn.k_norm", f"{_KERAS}/self_attention/key_dense_layernorm"),
    "feed_forward.norm": (f"{_STORED}.post_attention_layernorm", f"{_KERAS}/feedforward_layernorm"),
    "feed_forward.gate": (f"{_STORED}.mlp.gate_proj", f"{_KERAS}/feedforward_gate_dense"),
    "feed_forward.up": (f"{_STORED}.mlp.up_proj", f"{_KERAS}/feedforward_intermediate_dense"),
    "feed_forward.down": (f"{_STORED}.mlp.down_proj", f"{_KERAS}/feedforward_output_dense"),
}


def _rope(config: ConfigJson) -> dict[str, Any]:
    """Transformers 5 keeps these together, and earlier releases in two places."""
    stored = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), **stored}


def _frequencies(rope: dict[str, Any], head_width: int) -> tuple[float, ...]:
    plain = [rope["rope_theta"] ** (-i / head_width) for i in range(0, head_width, 2)]
    if rope.get("rope_type") != "llama3":
        return tuple(plain)
    # Llama 3 slows the rotations that make few turns within its first context, and blends those in between.
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    turns = [frequency * rope["original_max_position_embeddings"] / (2 * math.pi) for frequency in plain]
    kept = [min(1, max(0, (count - low) / (high - low))) for count in turns]
    return tuple(each * (share + (1 - share) / rope["factor"]) for each, share in zip(plain, kept, strict=True))


def _describe(config: ConfigJson) -> Architecture:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_width = config.get("head_dim") or width // heads
    return Architecture(
        block=BlockConfig(
            heads=heads,
            kv_heads=config.get("num_key_value_heads") or heads,
            head_width=head_width,
            attention_scale=head_width**-0.5,
            norm="rms",
            epsilon=config.get("rms_norm_eps", 1e-6),
            activation="silu",
        ),
        positions=RotaryPositions(_frequencies(_rope(config), head_width)),
        max_positions=config.get("max_position_embeddings", 2048),
        vocabulary=config["vocab_size"],
        layers=config["num_hidden_layers"],
        width=width,
        inner_width=config["intermediate_size"],
        dropout=config.get("attention_dropout", 0.0),
        biases="none",
        gated=True,
        tied=config.get("tie_word_embeddings", False),
    )


def _backbone_options(model: Architecture, config: ConfigJson) -> dict[str, Any]:
    rope = _rope(config)
    options = {
        "num_query_heads": model.block.heads,
        "num_key_value_heads": model.block.kv_heads,
        "rope_max_wavelength": rope["rope_theta"],
        "layer_norm_epsilon": model.block.epsilon,
        "tie_word_embeddings": model.tied,
    }
    if rope.get("rope_type") == "llama3":
        options |= {
            "rope_frequency_adjustment_factor": rope["factor"],
            "rope_low_freq_factor": rope["low_freq_factor"],
            "rope_high_freq_factor": rope["high_freq_factor"],
            "rope_pretraining_sequence_length": rope["original_max_position_embeddings"],
        }
    return options


def supported_options(rope_types: tuple[str, ...]) -> dict[str, tuple[Any, ...]]:
    rope = {f"rope_{place}.{key}": rope_types for place in ("parameters", "scaling") for key in ("rope_type", "type")}
    return {"hidden_act": ("silu",), "attention_bias": (False,), "mlp_bias": (False,), **rope}


LLAMA = Family(
    name="llama",
    title="Llama",
    describe=_describe,
    supported=lambda config: {
        **supported_options(("default", "llama3")),
        "head_dim": (None, config["hidden_size"] // config["num_attention_heads"]),
    },
    names=lambda model, stack: _NAMES,
    backbone="LlamaBackbone",
    backbone_options=_backbone_options,
    lr=1e-4,
    lora_lr=1e-3,
    prefix="model.",
)
