"""GPT-2: a decoder with learned positions."""

from summexp.models.architecture import Architecture, BlockConfig, LearnedPositions
from summexp.models.families.family import ConfigJson, Family

_STORED, _KERAS = "transformer.h.{layer}", "transformer_layer_{layer}"
_NAMES = {
    "embedding": ("transformer.wte", "token_embedding"),
    "positions": ("transformer.wpe", "position_embedding"),
    "norm": ("transformer.ln_f", "layer_norm"),
    "attention.norm": (f"{_STORED}.ln_1", f"{_KERAS}/self_attention_layer_norm"),
    "attention.query": (f"{_STORED}.attn.c_attn", f"{_KERAS}/self_attention/query"),
    "attention.key": (f"{_STORED}.attn.c_attn", f"{_KERAS}/self_attention/key"),
    "attention.value": (f"{_STORED}.attn.c_attn", f"{_KERAS}/self_attention/value"),
    "attention.output": (f"{_STORED}.attn.c_proj", f"{_KERAS}/self_attention/attention_output"),
    "feed_forward.norm": (f"{_STORED}.ln_2", f"{_KERAS}/feedforward_layer_norm"),
    "feed_forward.up": (f"{_STORED}.mlp.c_fc", f"{_KERAS}/feedforward_intermediate_dense"),
    "feed_forward.down": (f"{_STORED}.mlp.c_proj", f"{_KERAS}/feedforward_output_dense"),
}


def _describe(config: ConfigJson) -> Architecture:
    width, heads = config.get("n_embd", 768), config.get("n_head", 12)
    return Architecture(
        block=BlockConfig(
            heads=heads,
            kv_heads=heads,
            head_width=width // heads,
            attention_scale=(width // heads) ** -0.5,
            norm="layer",
            epsilon=config.get("layer_norm_epsilon", 1e-5),
            activation="gelu_tanh",
        ),
        positions=LearnedPositions(),
        max_positions=config.get("n_positions", 1024),
        vocabulary=config.get("vocab_size", 50257),
        layers=config.get("n_layer", 12),
        width=width,
        inner_width=config.get("n_inner") or 4 * width,
        dropout=config.get("resid_pdrop", 0.1),
        biases="all",
    )


GPT2 = Family(
    name="gpt2",
    title="GPT-2",
    describe=_describe,
    supported=lambda config: {
        "activation_function": ("gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
        "scale_attn_weights": (True,),
        "scale_attn_by_inverse_layer_idx": (False,),
        "add_cross_attention": (False,),
        "tie_word_embeddings": (True,),
    },
    names=lambda model, stack: _NAMES,
    backbone="GPT2Backbone",
    backbone_options=lambda model, config: {"num_heads": model.block.heads, "max_sequence_length": model.max_positions},
    lr=2e-4,
    lora_lr=1e-3,
    end_token="<|endoftext|>",
    prefix="transformer.",
    stores_transposed=False,
)
