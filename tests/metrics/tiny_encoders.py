"""Tiny random BERT and DeBERTa-v3 checkpoints that can both judge and embed. Each character is a token."""

import json
import string

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WIDTH, INNER, LAYERS = 16, 32, 2
EMBEDDED_TOKENS = 64
DEBERTA_OPTIONS = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "pooler_hidden_size": WIDTH,
}


def _tokenizer():
    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({token: place for place, token in enumerate(tokens)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.enable_truncation(8)  # published files carry such a limit, which must not cut a text
    return tokenizer


def _tensors(kind, vocabulary):
    is_bert = kind == "bert"
    tables = {"embeddings.word_embeddings": vocabulary}
    modules = {"embeddings.LayerNorm": (WIDTH,)}
    if is_bert:
        tables |= {"embeddings.position_embeddings": 512, "embeddings.token_type_embeddings": 2}
    else:
        tables |= {"encoder.rel_embeddings": 2 * DEBERTA_OPTIONS["position_buckets"]}
        modules |= {"encoder.LayerNorm": (WIDTH,)}
    for layer in range(LAYERS):
        parts = {
            f"attention.self.{part}{'' if is_bert else '_proj'}": (WIDTH, WIDTH) for part in ("query", "key", "value")
        }
        parts |= {"attention.output.dense": (WIDTH, WIDTH), "attention.output.LayerNorm": (WIDTH,)}
        parts |= {"intermediate.dense": (INNER, WIDTH), "output.dense": (WIDTH, INNER), "output.LayerNorm": (WIDTH,)}
        modules |= {f"encoder.layer.{layer}.{name}": shape for name, shape in parts.items()}
    prefix = "bert." if is_bert else "deberta."
    modules = {prefix + name: shape for name, shape in modules.items()}
    modules |= {f"{prefix * is_bert}pooler.dense": (WIDTH, WIDTH), "classifier": (3, WIDTH)}
    rng = np.random.RandomState(0)  # unlike default_rng, it promises the same numbers in every version of NumPy
    tensors = {f"{prefix}{name}.weight": rng.normal(0, 1, (rows, WIDTH)) for name, rows in tables.items()}
    for name, shape in modules.items():
        tensors[f"{name}.weight"] = rng.normal(float(len(shape) == 1), 0.4, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    return {name: tensor.astype("float32") for name, tensor in tensors.items()}


def write_tiny_encoder(folder, kind, pooling="mean", **options):
    (folder / "1_Pooling").mkdir(parents=True)
    tokenizer = _tokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(_tensors(kind, tokenizer.get_vocab_size()), folder / "model.safetensors", metadata={"format": "pt"})
    config = {
        "model_type": kind,
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "max_position_embeddings": 512,
        "layer_norm_eps": 1e-7,
        "id2label": {"0": "contradiction", "1": "ENTAILMENT", "2": "neutral"},
    }
    files = {
        "config.json": config | ({} if kind == "bert" else DEBERTA_OPTIONS) | options,
        "tokenizer_config.json": {},
        "modules.json": [],
        "sentence_bert_config.json": {"max_seq_length": EMBEDDED_TOKENS},
        "1_Pooling/config.json": {"pooling_mode": pooling},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)
