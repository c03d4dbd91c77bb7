"""`summexp.json`: what a stored model needs, beyond its Hugging Face files, to summarize as it was trained to."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from summexp.errors import UserError
from summexp.models.checkpoints import read_json, write_json
from summexp.models.settings import DecodeSettings

FORMAT_VERSION = 1
MANIFEST_FILE = "summexp.json"
TEMPLATES = {"gpt2": "Summarize following text.\nText:{document}\nSummary:", "t5": "summarize: {document}"}


@dataclass(frozen=True)
class Manifest:
    family: str
    template: str
    max_tokens: int
    output_cap: int  # used when decode.max_new_tokens is not set
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    format_version: int = FORMAT_VERSION

    def cap(self, decode: DecodeSettings) -> int:
        return decode.max_new_tokens or max(self.output_cap, decode.min_new_tokens)


def read_manifest(folder: Path) -> Manifest | None:
    """None for a plain Hugging Face checkpoint."""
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
        decode = DecodeSettings(**content.pop("decode"))
        manifest = Manifest(**content, decode=decode)
        decode.check()
    except (KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Export the model again.") from error
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Also writes generation_config.json, so that Transformers decodes in the same way."""
    config = read_json(folder / "config.json")
    decode = manifest.decode
    generation = {
        "do_sample": False,
        "max_new_tokens": manifest.cap(decode),
        "num_beams": decode.beams,
        "eos_token_id": config["eos_token_id"],
        "pad_token_id": config["eos_token_id"] if config.get("pad_token_id") is None else config["pad_token_id"],
    }
    if decode.min_new_tokens:
        generation["min_new_tokens"] = decode.min_new_tokens
    if manifest.family == "t5":
        generation["decoder_start_token_id"] = config.get("decoder_start_token_id") or 0
        # For GPT-2, Transformers would also ban every n-gram of the document, which is another setting.
        if decode.no_repeat_ngram:
            generation["no_repeat_ngram_size"] = decode.no_repeat_ngram
    write_json(folder / "generation_config.json", generation)
    write_json(folder / MANIFEST_FILE, asdict(manifest))


def write_decode_settings(folder: Path, decode: DecodeSettings) -> None:
    """Replaces the decoding settings of a stored model."""
    manifest = read_manifest(folder)
    if manifest is None:
        raise UserError(f"{folder} has no {MANIFEST_FILE}, so summexp did not write it. Set run to a trained run.")
    write_manifest(folder, replace(manifest, decode=decode))
