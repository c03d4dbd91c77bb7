"""BART: an encoder-decoder with learned positions, whose norms follow the residual sums."""

from summexp.models.architecture import Architecture, BlockConfig, LearnedPositions
from summexp.models.families.family import ConfigJson, Family, Names

_STORED, _KERAS = "model.{stack}.layers.{layer}", "transformer_{stack}_layer_{layer}"


def _describe(config: ConfigJson) -> Architecture:
    width, heads = config.get("d_model", 1024), config.get("encoder_attention_heads", 16)
    return Architecture(
        block=BlockConfig(
            heads=heads,
            kv_heads=heads,
            head_width=width // heads,
            attention_scale=(width // heads) ** -0.5,
            norm="layer",
            epsilon=1e-5,
            activation="gelu",
            norm_first=False,
            drops_activations=config.get("activation_dropout", 0) > 0,
        ),
        positions=LearnedPositions(),
        max_positions=config.get("max_position_embeddings", 1024),
        vocabulary=config.get("vocab_size", 50265),
        layers=config.get("encoder_layers", 12),
        width=width,
        inner_width=config.get("encoder_ffn_dim", 4096),
        dropout=config.get("dropout", 0.1),
        biases="all",
        decoder_start_id=config.get("decoder_start_token_id", 2),
    )


def _names(model: Architecture, stack: str) -> Names:
    names = {
        "embedding": ("model.shared", "token_embedding"),
        "positions": ("model.{stack}.embed_positions", "{stack}_position_embedding"),
        "norm": ("model.{stack}.layernorm_embedding", "{stack}_embeddings_layer_norm"),
        "attention.norm": (f"{_STORED}.self_attn_layer_norm", f"{_KERAS}/self_attention_layer_norm"),
        "cross.norm": (f"{_STORED}.encoder_attn_layer_norm", f"{_KERAS}/cross_attention_layer_norm"),
        "feed_forward.norm": (f"{_STORED}.final_layer_norm", f"{_KERAS}/feedforward_layer_norm"),
        "feed_forward.up": (f"{_STORED}.fc1", f"{_KERAS}/feedforward_intermediate_dense"),
        "feed_forward.down": (f"{_STORED}.fc2", f"{_KERAS}/feedforward_output_dense"),
    }
    for part, stored in (("query", "q"), ("key", "k"), ("value", "v"), ("output", "out")):
        names[f"attention.{part}"] = (f"{_STORED}.self_attn.{stored}_proj", f"{_KERAS}/self_attention*/*{part}")
        names[f"cross.{part}"] = (f"{_STORED}.encoder_attn.{stored}_proj", f"{_KERAS}/cross_attention/*{part}")
    return names


BART = Family(
    name="bart",
    title="BART",
    describe=_describe,
    supported=lambda config: {
        "activation_function": ("gelu",),
        "scale_embedding": (False,),
        "tie_word_embeddings": (True,),
        # KerasHub gives the encoder and the decoder one size.
        "decoder_layers": (config.get("encoder_layers", 12),),
        "decoder_attention_heads": (config.get("encoder_attention_heads", 16),),
        "decoder_ffn_dim": (config.get("encoder_ffn_dim", 4096),),
    },
    names=_names,
    backbone="BartBackbone",
    backbone_options=lambda model, config: {"num_heads": model.block.heads, "max_sequence_length": model.max_positions},
    lr=1e-4,
    lora_lr=1e-3,
    end_token="</s>",
    template="{document}",
    prefix="model.",
    aliases={"model.shared.weight": ("model.decoder.embed_tokens.weight", "model.encoder.embed_tokens.weight")},
    unused_positions=2,
)
