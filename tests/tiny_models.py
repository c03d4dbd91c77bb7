"""Tiny random Hugging Face checkpoints with a byte-level tokenizer, for tests that need a real model fast."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

WIDTH, HEADS, LAYERS, INNER = 16, 2, 2, 32
# The merges keep the templates short. "!" has id 0 in the GPT-2 vocabulary, as in the real one.
WORDS = ("Summarize", "Ġfollowing", "Ġtext", "Text", "Summary", "summarize", "Ġthe", "Ġand")


def _tokenizer(first=(), last=()):
    vocabulary = [*first, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    merges = []
    for word in WORDS:
        for end in range(2, len(word) + 1):
            if word[:end] not in vocabulary:
                vocabulary.append(word[:end])
                merges.append((word[: end - 1], word[end - 1]))
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate([*vocabulary, *last])}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([*first, *last])
    return tokenizer


def _write(folder, config, tokenizer, special_tokens, shapes, seed):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    tensors = {}
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and name.endswith("weight")
        tensors[name] = rng.normal(float(is_scale), 0.1 if len(shape) == 1 else 0.3, shape).astype("float32")
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer_config = {"tokenizer_class": "PreTrainedTokenizerFast", **special_tokens}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    return folder


def write_tiny_gpt2(folder, positions=1024, seed=0):
    tokenizer = _tokenizer(last=["<|endoftext|>"])
    size = tokenizer.get_vocab_size()
    config = {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        "vocab_size": size,
        "n_positions": positions,
        "n_embd": WIDTH,
        "n_head": HEADS,
        "n_layer": LAYERS,
        "n_inner": INNER,
        "bos_token_id": size - 1,
        "eos_token_id": size - 1,
    }
    shapes = {"wte.weight": (size, WIDTH), "wpe.weight": (positions, WIDTH)}
    parts = {"ln_f": (WIDTH,)}
    for i in range(LAYERS):
        parts |= {
            f"h.{i}.ln_1": (WIDTH,),
            f"h.{i}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"h.{i}.attn.c_proj": (WIDTH, WIDTH),
            f"h.{i}.ln_2": (WIDTH,),
            f"h.{i}.mlp.c_fc": (WIDTH, INNER),
            f"h.{i}.mlp.c_proj": (INNER, WIDTH),
        }
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return _write(folder, config, tokenizer, {"eos_token": "<|endoftext|>"}, shapes, seed)


def write_tiny_t5(folder, gated=False, seed=0):
    """With `gated`, the model has Flan-T5's shape: a gated activation and a head of its own."""
    tokenizer = _tokenizer(first=["<pad>", "</s>", "<unk>"])
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    size, head_width = tokenizer.get_vocab_size(), 6
    config = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "vocab_size": size,
        "d_model": WIDTH,
        "d_kv": head_width,
        "d_ff": INNER,
        "num_heads": HEADS,
        "num_layers": LAYERS,
        "feed_forward_proj": "gated-gelu" if gated else "relu",
        "tie_word_embeddings": not gated,
        "decoder_start_token_id": 0,
        "pad_token_id": 0,
        "eos_token_id": 1,
    }
    shapes = {"shared": (size, WIDTH)} | ({"lm_head": (size, WIDTH)} if gated else {})
    for stack, attentions in (("encoder", ["SelfAttention"]), ("decoder", ["SelfAttention", "EncDecAttention"])):
        shapes[f"{stack}.final_layer_norm"] = (WIDTH,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (32, HEADS)
        for i in range(LAYERS):
            for j, part in enumerate([*attentions, "DenseReluDense"]):
                layer = f"{stack}.block.{i}.layer.{j}"
                shapes[f"{layer}.layer_norm"] = (WIDTH,)
                if part in attentions:
                    shapes |= {f"{layer}.{part}.{name}": (HEADS * head_width, WIDTH) for name in "qkv"}
                    shapes[f"{layer}.{part}.o"] = (WIDTH, HEADS * head_width)
                else:
                    inputs = ("wi_0", "wi_1") if gated else ("wi",)
                    shapes |= {f"{layer}.{part}.{name}": (INNER, WIDTH) for name in inputs}
                    shapes[f"{layer}.{part}.wo"] = (WIDTH, INNER)
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    return _write(folder, config, tokenizer, {"eos_token": "</s>", "pad_token": "<pad>"}, shapes, seed)


def write_tiny_bart(folder, positions=512, seed=0):
    """It has no "model." before its names, as the first BART checkpoints do not."""
    tokenizer = _tokenizer(first=["<s>", "<pad>", "</s>", "<unk>"])
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    size = tokenizer.get_vocab_size()
    config = {
        "model_type": "bart",
        "architectures": ["BartModel"],
        "vocab_size": size,
        "d_model": WIDTH,
        "max_position_embeddings": positions,
        "activation_dropout": 0.1,
        "num_beams": 4,
        "no_repeat_ngram_size": 3,
    }
    shapes, parts = {"shared.weight": (size, WIDTH)}, {}
    for stack, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        config |= {f"{stack}_layers": LAYERS, f"{stack}_attention_heads": HEADS, f"{stack}_ffn_dim": INNER}
        shapes[f"{stack}.embed_positions.weight"] = (positions + 2, WIDTH)
        parts[f"{stack}.layernorm_embedding"] = (WIDTH,)
        for layer in (f"{stack}.layers.{i}" for i in range(LAYERS)):
            for part in attentions:
                parts |= {f"{layer}.{part}.{name}_proj": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
                parts[f"{layer}.{part}_layer_norm"] = (WIDTH,)
            parts |= {f"{layer}.fc1": (INNER, WIDTH), f"{layer}.fc2": (WIDTH, INNER)}
            parts[f"{layer}.final_layer_norm"] = (WIDTH,)
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return _write(folder, config, tokenizer, {"eos_token": "</s>", "pad_token": "<pad>"}, shapes, seed)


def write_tiny_llama(folder, model_type="llama", seed=0):
    """It has a chat template, and a config whose end token is not the tokenizer's. Qwen2's head is not tied."""
    tokenizer = _tokenizer(first=["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    size, heads, kv_heads = tokenizer.get_vocab_size(), 4, 2
    head_width = 6 if model_type == "qwen3" else WIDTH // heads
    config = {
        "model_type": model_type,
        "vocab_size": size,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_width,
        "max_position_embeddings": 4096,
        "rope_theta": 500.0,
        "tie_word_embeddings": model_type != "qwen2",
        "bos_token_id": 1,
        "eos_token_id": 0,
    }
    if model_type == "llama":
        scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
        config["rope_scaling"] = {"rope_type": "llama3", "original_max_position_embeddings": 256, **scaling}
    shapes = {"model.embed_tokens.weight": (size, WIDTH), "model.norm.weight": (WIDTH,)}
    if model_type == "qwen2":
        shapes["lm_head.weight"] = (size, WIDTH)
    for layer in (f"model.layers.{i}" for i in range(LAYERS)):
        for name, count in (("q", heads), ("k", kv_heads), ("v", kv_heads)):
            shapes[f"{layer}.self_attn.{name}_proj.weight"] = (count * head_width, WIDTH)
            if model_type == "qwen2":
                shapes[f"{layer}.self_attn.{name}_proj.bias"] = (count * head_width,)
            if model_type == "qwen3" and name != "v":
                shapes[f"{layer}.self_attn.{name}_norm.weight"] = (head_width,)
        shapes[f"{layer}.self_attn.o_proj.weight"] = (WIDTH, heads * head_width)
        shapes |= {f"{layer}.mlp.{name}_proj.weight": (INNER, WIDTH) for name in ("gate", "up")}
        shapes[f"{layer}.mlp.down_proj.weight"] = (WIDTH, INNER)
        shapes |= {f"{layer}.{name}_layernorm.weight": (WIDTH,) for name in ("input", "post_attention")}
    chat = (
        "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content + eos_token }}\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    return _write(folder, config, tokenizer, {"eos_token": "<|im_end|>", "chat_template": chat}, shapes, seed)


WRITERS = {
    "gpt2": write_tiny_gpt2,
    "t5": write_tiny_t5,
    "flan": partial(write_tiny_t5, gated=True),
    "bart": write_tiny_bart,
    "llama": write_tiny_llama,
    "qwen2": partial(write_tiny_llama, model_type="qwen2"),
    "qwen3": partial(write_tiny_llama, model_type="qwen3"),
}
