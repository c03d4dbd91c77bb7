"""A model's folder in Hugging Face's format: finding it, and checking that the engine can run it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from summexp.corpus import trained_on
from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.models import hub
from summexp.models.architecture import Architecture
from summexp.models.families import FAMILIES
from summexp.models.families.family import Family
from summexp.models.files import read_json
from summexp.models.manifest import MANIFEST_FILE, Manifest, read_manifest

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
WEIGHTS_FILE, ADAPTER_FILE = "model.safetensors", "adapter.safetensors"
INT8_FILES = ("prefill.onnx", "step.onnx", "int8.bin")
_WEIGHT_INDEX = "model.safetensors.index.json"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    family: Family
    config: dict[str, Any]
    manifest: Manifest | None  # None unless summexp wrote the folder
    hub_id: str | None = None

    @property
    def is_int8(self) -> bool:
        return (self.folder / INT8_FILES[0]).exists()

    @property
    def is_adapter(self) -> bool:
        return bool(self.manifest and self.manifest.base)

    @cached_property
    def architecture(self) -> Architecture:
        if self.is_adapter:
            return self.base.architecture
        architecture = self.family.describe(self.config)
        if self.family.head_is_optional and not self.is_int8 and "lm_head.weight" not in self.tensor_files:
            return replace(architecture, tied=True)
        return architecture

    @cached_property
    def tensor_files(self) -> dict[str, Path]:
        """The file that holds each tensor."""
        found: dict[str, Path] = {}
        for path in self.weight_files:
            try:
                with safe_open(path, "numpy") as file:
                    found |= dict.fromkeys(file.keys(), path)
            except SafetensorError as error:
                raise self.damaged(str(error)) from error
        return found

    @cached_property
    def revision(self) -> str:
        """The Hub's commit, or a digest of the weights, the configuration and the tokenizer."""
        if self.hub_id:
            return self.folder.name
        digest = hashlib.sha256(self.manifest.base.revision.encode() if self.manifest and self.manifest.base else b"")
        for path in [*(self.folder / name for name in ("config.json", *TOKENIZER_FILES)), *self.weight_files]:
            if path.is_file():
                with path.open("rb") as file:
                    digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @cached_property
    def base(self) -> "Checkpoint":
        """The checkpoint that a LoRA adapter changes, exactly as it was in training."""
        assert self.manifest and self.manifest.base
        name, revision = self.manifest.base.checkpoint, self.manifest.base.revision
        is_folder = Path(name).is_absolute()
        base = None if is_folder and not Path(name).is_dir() else resolve_checkpoint(name, revision)
        if base is None or base.revision != revision:
            raise UserError(
                f"This model is a LoRA adapter for {name}, which is gone or has changed. Put that folder back as it "
                "was. An export holds both, and does not need it."
            )
        return base

    def damaged(self, cause: str) -> UserError:
        return UserError(f"The weights in {self.folder} are damaged: {cause}. Fetch or export the model again.")

    @property
    def weight_files(self) -> list[Path]:
        if self.is_int8:
            return [self.folder / name for name in INT8_FILES]
        return [self.folder / ADAPTER_FILE] if self.is_adapter else _full_weights(self.folder)


def resolve_checkpoint(hub_id_or_folder: str | Path, revision: str | None = None) -> Checkpoint:
    """A Hub id is served from the cache when it is there, so that only its first use needs the network."""
    name, folder = str(hub_id_or_folder), local_path(hub_id_or_folder)
    if folder.is_dir():
        return _open(folder.resolve())
    # The configuration comes first, so that an unsupported model is refused before its weights are fetched.
    folder = hub.snapshot(name, revision)
    _family_of(read_json(folder / "config.json"), name)
    weights = [WEIGHTS_FILE, _WEIGHT_INDEX, "model-*-of-*.safetensors"]
    hub.complete(name, folder, [*TOKENIZER_FILES, MANIFEST_FILE, trained_on.FILE_NAME, *weights])
    return _open(folder, name)


def _open(folder: Path, hub_id: str | None = None) -> Checkpoint:
    _require_files(folder, [folder / "config.json", folder / "tokenizer.json"])
    config = read_json(folder / "config.json")
    checkpoint = Checkpoint(folder, _family_of(config, str(folder)), config, read_manifest(folder), hub_id)
    _require_files(folder, checkpoint.weight_files)
    return checkpoint


def _full_weights(folder: Path) -> list[Path]:
    if (folder / WEIGHTS_FILE).exists() or not (folder / _WEIGHT_INDEX).exists():
        return [folder / WEIGHTS_FILE]
    return [folder / Path(name).name for name in sorted(set(read_json(folder / _WEIGHT_INDEX)["weight_map"].values()))]


def _require_files(folder: Path, paths: list[Path]) -> None:
    if missing := [path.name for path in paths if not path.is_file()]:
        raise UserError(
            f"The checkpoint in {folder} has no {' and no '.join(missing)}. Set model.checkpoint to a Hugging Face "
            "model with safetensors weights and a tokenizer.json (Transformers' save_pretrained writes both)."
        )


def _family_of(config: dict[str, Any], name: str) -> Family:
    titles = ", ".join(family.title for family in FAMILIES.values())
    remedy = f"Set model.checkpoint to a model of one of these architectures: {titles}."
    family = FAMILIES.get(str(config.get("model_type")))
    if family is None:
        raise UserError(f"{name} is a model of type {config.get('model_type')!r}, which summexp cannot run. {remedy}")
    try:
        for option, values in family.supported(config).items():
            section, _, key = option.rpartition(".")
            value = ((config.get(section) or {}) if section else config).get(key, values[0])
            if value not in values:
                raise UserError(f"{name} has {option}={value!r}, which summexp does not implement. {remedy}")
        family.describe(config)
    except (KeyError, TypeError, ZeroDivisionError) as error:
        raise UserError(f"The config.json of {name} is damaged ({error!r}). Fetch or export it again.") from error
    return family
