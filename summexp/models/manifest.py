"""`summexp.json`: what a stored model needs, beyond its Hugging Face files, to summarize as it was trained to."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from summexp.errors import UserError
from summexp.models.files import read_json, write_json
from summexp.models.settings import DecodeSettings

FORMAT_VERSION = 2
MANIFEST_FILE = "summexp.json"


@dataclass(frozen=True)
class Base:
    """The checkpoint that a LoRA adapter changes."""

    checkpoint: str  # a Hub id or a folder's absolute path
    revision: str


@dataclass(frozen=True)
class Manifest:
    template: str
    max_tokens: int
    output_cap: int  # used when decode.max_new_tokens is not set
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    base: Base | None = None

    def cap(self, decode: DecodeSettings) -> int:
        return decode.max_new_tokens or max(self.output_cap, decode.min_new_tokens)


def stored_decoding(values: dict[str, Any]) -> DecodeSettings:
    """Version 1 of models and runs had no rules of decoding, so settings that do not mention them are plain."""
    return replace(DecodeSettings("plain", clean=False), **values)


def read_manifest(folder: Path) -> Manifest | None:
    """Gives None for a plain Hugging Face checkpoint."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return None
    content = read_json(path)
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The model in {folder} has format version {content['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade summexp."
            )
        decode = stored_decoding(content["decode"])
        decode.check()
        base = Base(**content["base"]) if content.get("base") else None
        return Manifest(content["template"], content["max_tokens"], content["output_cap"], decode, base)
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Export the model again.") from error


def write_manifest(folder: Path, family: str, manifest: Manifest) -> None:
    write_json(folder / MANIFEST_FILE, {"format_version": FORMAT_VERSION, "family": family, **asdict(manifest)})
