"""The checkpoint of a model that scores: a BERT or DeBERTa-v3 encoder, in a folder or on the Hugging Face Hub."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.models import hub
from summexp.models.files import read_json

CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
# Options that change the arithmetic: Transformers' default, and the value that graph.py implements.
_OPTIONS: dict[str, dict[str, tuple[Any, Any]]] = {
    "bert": {"hidden_act": ("gelu", "gelu"), "position_embedding_type": ("absolute", "absolute")},
    "deberta-v2": {
        "hidden_act": ("gelu", "gelu"),
        "pooler_hidden_act": ("gelu", "gelu"),
        "relative_attention": (False, True),
        "share_att_key": (False, True),
        "position_biased_input": (True, False),
        "norm_rel_ebd": ("none", "layer_norm"),
        "type_vocab_size": (0, 0),
        "conv_kernel_size": (0, 0),
        "max_relative_positions": (-1, -1),
    },
}


@dataclass(frozen=True)
class EncoderCheckpoint:
    name: str
    setting: str  # the one that named it
    folder: Path
    config: dict[str, Any]
    revision: str  # the Hub's commit, or a digest of a folder's files

    def refusal(self, cause: str) -> UserError:
        return _refusal(self.name, self.setting, cause)


def open_encoder(name: str, setting: str, further_files: tuple[str, ...] = ()) -> EncoderCheckpoint:
    """Only the first use of a Hub id needs the network. An unsupported model is refused before its weights come."""
    is_folder = bool(name) and local_path(name).is_dir()
    folder = local_path(name) if is_folder else hub.snapshot(name, None, setting)
    config = _supported_config(folder, name, setting)
    files = (CONFIG, TOKENIZER, *further_files, WEIGHTS)
    if not is_folder:
        hub.complete(name, folder, [*files, "tokenizer_config.json"], setting)
    for file in files:
        if not (folder / file).is_file():
            raise _refusal(name, setting, f"has no {file}")
    return EncoderCheckpoint(name, setting, folder, config, _digest(folder, files) if is_folder else folder.name)


def _refusal(name: str, setting: str, cause: str) -> UserError:
    return UserError(f"{name} {cause}. Set {setting} to another checkpoint, or leave it out for the default.")


def _supported_config(folder: Path, name: str, setting: str) -> dict[str, Any]:
    config = read_json(folder / CONFIG)
    kind = str(config.get("model_type"))
    if kind not in _OPTIONS:
        raise _refusal(name, setting, f"is a model of type {kind!r}, and only BERT and DeBERTa-v3 models can score")
    for option, (default, implemented) in _OPTIONS[kind].items():
        if (value := config.get(option, default)) != implemented:
            raise _refusal(name, setting, f"has {option}={value!r}, which summexp does not implement")
    terms = config.get("pos_att_type") or []
    if kind == "deberta-v2" and not ("c2p" in terms and "p2c" in terms):
        raise _refusal(name, setting, f"has pos_att_type={terms!r}, which summexp does not implement")
    return config


def _digest(folder: Path, files: tuple[str, ...]) -> str:
    digest = hashlib.sha256()
    for name in files:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
