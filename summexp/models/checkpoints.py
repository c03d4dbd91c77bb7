"""Finds a Hugging Face checkpoint, on disk or on the Hub, and checks that it can be used."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from summexp.corpus.settings import local_path
from summexp.errors import UserError

logger = logging.getLogger(__name__)

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_SMALL_FILES = ("config.json", "summexp.json", *TOKENIZER_FILES)
_WEIGHTS, _WEIGHT_INDEX = "model.safetensors", "model.safetensors.index.json"
# Options that change the arithmetic, with the values that summexp implements. The first is Transformers' default.
_SUPPORTED: dict[str, dict[str, tuple[Any, ...]]] = {
    "gpt2": {
        "activation_function": ("gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
        "scale_attn_weights": (True,),
        "scale_attn_by_inverse_layer_idx": (False,),
        "add_cross_attention": (False,),
        "tie_word_embeddings": (True,),
    },
    "t5": {"feed_forward_proj": ("relu", "gated-gelu", "gated-relu"), "relative_attention_num_buckets": (32,)},
}


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    family: str
    fingerprint: str  # the Hub revision, or a digest of a folder's content


def resolve_checkpoint(hub_id_or_folder: str | Path) -> Checkpoint:
    """A Hub id is served from the cache when it is there, so that only its first use needs the network."""
    folder = local_path(hub_id_or_folder)
    if folder.is_dir():
        return Checkpoint(folder.resolve(), read_config(folder)["model_type"], _digest(folder))
    folder = _snapshot(str(hub_id_or_folder))
    return Checkpoint(folder, read_config(folder)["model_type"], folder.name)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} ({error}). Restore the file, or choose another model.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} does not hold a JSON object. Restore the file, or choose another model.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    # The old file may be a link to another model's, which must stay as it is.
    path.unlink(missing_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_config(folder: Path) -> dict[str, Any]:
    """The configuration of a complete checkpoint of a supported architecture."""
    if missing := _missing_files(folder):
        raise UserError(
            f"The checkpoint in {folder} has no {' and no '.join(missing)}. Set model.checkpoint to a Hugging Face "
            "model with safetensors weights and a tokenizer.json (Transformers' save_pretrained writes both)."
        )
    return _supported_config(folder / "config.json", str(folder))


def weight_files(folder: Path) -> list[Path]:
    if (folder / _WEIGHTS).exists() or not (folder / _WEIGHT_INDEX).exists():
        return [folder / _WEIGHTS]
    return [folder / Path(name).name for name in sorted(set(read_json(folder / _WEIGHT_INDEX)["weight_map"].values()))]


def _missing_files(folder: Path) -> list[str]:
    needed = [folder / "config.json", folder / "tokenizer.json", *weight_files(folder)]
    return [path.name for path in needed if not path.is_file()]


def _supported_config(path: Path, name: str) -> dict[str, Any]:
    config = read_json(path)
    family = config.get("model_type")
    remedy = "Set model.checkpoint to a GPT-2, T5 or Flan-T5 model."
    if family not in _SUPPORTED:
        raise UserError(f"{name} is a model of type {family!r}, which summexp cannot run. {remedy}")
    for option, values in _SUPPORTED[family].items():
        if config.get(option, values[0]) not in values:
            raise UserError(f"{name} has {option}={config[option]!r}, which summexp does not implement. {remedy}")
    if family == "t5" and config.get("num_decoder_layers") not in (None, config.get("num_layers", 6)):
        raise UserError(f"{name} has an encoder and a decoder of different depths, which KerasHub lacks. {remedy}")
    return config


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in [*(folder / name for name in _SMALL_FILES), *weight_files(folder)]:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _snapshot(hub_id: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub
    from huggingface_hub import errors, utils

    try:
        utils.validate_repo_id(hub_id)
        cached = hub.try_to_load_from_cache(hub_id, "config.json")
        if isinstance(cached, str) and not _missing_files(Path(cached).parent):
            return Path(cached).parent
        # The configuration comes first, so that an unsupported model is refused before its weights are fetched.
        _supported_config(Path(hub.hf_hub_download(hub_id, "config.json")), hub_id)
        logger.info("Downloading %s", hub_id)
        patterns = [*_SMALL_FILES, _WEIGHTS, _WEIGHT_INDEX, "model-*-of-*.safetensors"]
        return Path(hub.snapshot_download(hub_id, allow_patterns=patterns))
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise UserError(
            f"{hub_id!r} is neither a folder nor a model on the Hugging Face Hub that you can read. "
            "Check model.checkpoint, and set HF_TOKEN for a private model."
        ) from error
    except (OSError, errors.HfHubHTTPError) as error:
        raise UserError(
            f"{hub_id!r} is not a folder, is not in the cache, and could not be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check model.checkpoint and the connection."
        ) from error
