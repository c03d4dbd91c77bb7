"""T5 and Flan-T5: an encoder-decoder with relative positions."""

from typing import Any

from summexp.models.architecture import Architecture, BlockConfig, RelativePositions
from summexp.models.families.family import ConfigJson, Family, Names

_STORED, _KERAS = "{stack}.block.{layer}.layer", "transformer_{stack}_layer_{layer}"
_KERAS_GELU = {"class_name": "function", "config": "keras_hub>gelu_approximate", "module": "builtins"}
_LONGEST_USEFUL_INPUT = 4096  # no weight limits it, but T5 was pretrained on 512 tokens


def _describe(config: ConfigJson) -> Architecture:
    feed_forward, tied = config.get("feed_forward_proj", "relu"), config.get("tie_word_embeddings", True)
    # Transformers 5 calls every T5 tied when it saves one, and marks the untied kind with this option.
    scales_output = config.get("scale_decoder_outputs", tied)
    width, heads = config.get("d_model", 512), config.get("num_heads", 8)
    return Architecture(
        block=BlockConfig(
            heads=heads,
            kv_heads=heads,
            head_width=config.get("d_kv", 64),
            attention_scale=1.0,
            norm="rms",
            epsilon=config.get("layer_norm_epsilon", 1e-6),
            activation="relu" if feed_forward.endswith("relu") else "gelu_tanh",
            drops_activations=True,
        ),
        positions=RelativePositions(32, config.get("relative_attention_max_distance", 128)),
        max_positions=_LONGEST_USEFUL_INPUT,
        vocabulary=config.get("vocab_size", 32128),
        layers=config.get("num_layers", 6),
        width=width,
        inner_width=config.get("d_ff", 2048),
        dropout=config.get("dropout_rate", 0.1),
        biases="none",
        decoder_start_id=config.get("decoder_start_token_id") or 0,
        gated=feed_forward.startswith("gated"),
        tied=tied and scales_output,
        output_scale=width**-0.5 if scales_output else 1.0,
    )


def _names(model: Architecture, stack: str) -> Names:
    # KerasHub numbers its norms and gives both position tables one path, so their order tells them apart.
    norm, dense = f"{_KERAS}/t5_layer_norm*", f"{_STORED}.{2 if stack == 'decoder' else 1}"
    up = ("wi_1", "gate_projector") if model.gated else ("wi", "input_projector")
    names = {
        "embedding": ("shared", "token_embedding"),
        "head": ("lm_head", "token_embedding"),
        "positions": ("{stack}.block.0.layer.0.SelfAttention.relative_attention_bias", "self_attention"),
        "norm": ("{stack}.final_layer_norm", "{stack}_output_layer_norm"),
        "attention.norm": (f"{_STORED}.0.layer_norm", norm),
        "cross.norm": (f"{_STORED}.1.layer_norm", norm),
        "feed_forward.norm": (f"{dense}.layer_norm", norm),
        "feed_forward.gate": (f"{dense}.DenseReluDense.wi_0", f"{_KERAS}/input_projector"),
        "feed_forward.up": (f"{dense}.DenseReluDense.{up[0]}", f"{_KERAS}/{up[1]}"),
        "feed_forward.down": (f"{dense}.DenseReluDense.wo", f"{_KERAS}/output_projector"),
    }
    for part in ("query", "key", "value", "output"):
        names[f"attention.{part}"] = (f"{_STORED}.0.SelfAttention.{part[0]}", f"{_KERAS}/self_attention/{part}_*")
        names[f"cross.{part}"] = (f"{_STORED}.1.EncDecAttention.{part[0]}", f"{_KERAS}/cross_attention/{part}_*")
    return names


def _backbone_options(model: Architecture, config: ConfigJson) -> dict[str, Any]:
    return {
        "num_heads": model.block.heads,
        "key_value_dim": model.block.head_width,
        "activation": "relu" if model.block.activation == "relu" else _KERAS_GELU,
        "use_gated_activation": model.gated,
        "layer_norm_epsilon": model.block.epsilon,
        "tie_embedding_weights": model.tied,
    }


T5 = Family(
    name="t5",
    title="T5",
    describe=_describe,
    supported=lambda config: {
        "feed_forward_proj": ("relu", "gated-gelu", "gated-relu"),
        "relative_attention_num_buckets": (32,),
        "num_decoder_layers": (None, config.get("num_layers", 6)),
    },
    names=_names,
    backbone="T5Backbone",
    backbone_options=_backbone_options,
    lr=4e-4,
    lora_lr=3e-3,
    end_token="</s>",
    template="summarize: {document}",
    head_is_optional=True,
)
