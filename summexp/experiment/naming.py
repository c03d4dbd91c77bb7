"""Readable run names, such as `gpt2 summary_only seed=1`."""

from collections.abc import Collection, Sequence
from pathlib import PurePath

from summexp.analysis.factors import file_names
from summexp.config import Config, typed_values

_NAMED = ("seed", "doc_type", "data.", "model.max_tokens", "model.template", "model.lr", "train.", "eval.", "decode")


def model_label(config: Config) -> str:
    """The model's name, or the checkpoint's where the command replaced it."""
    if config.model.family == "column":
        return str(config.model.column)
    if not config.model.has_checkpoint:
        return config.model.name
    typed = typed_values("model", config.model)
    replaced = typed.get("checkpoint") and "name" not in typed and config.run is None
    return PurePath(typed["checkpoint"]).name if replaced else config.model.name


def job_name(
    config: Config, overrides: Sequence[str], swept: Collection[str] | None, source: str = "", has_loss: bool = False
) -> str:
    """In a sweep, only the settings that tell its jobs apart are named. `source` names a run that is scored again."""
    typed = dict(override.lstrip("+").replace("'", "").partition("=")[::2] for override in overrides)
    parts = [source or model_label(config)]
    if config.task.name == "evaluate" and config.model.has_checkpoint:
        parts.append("evaluated" if config.run else "untuned")
    elif has_loss:
        parts.append(f"doc_weight={config.loss.doc_weight:g}" if "loss.doc_weight" in typed else config.loss.name)
    for key, value in typed.items():
        if key.startswith(_NAMED) and (swept is None or key in swept):
            shown = file_names(value) if key == "data.path" else value
            parts.append(f"{key.removeprefix('train.').removeprefix('decode.')}={shown}")
    return " ".join(parts)


def sweep_name(overrides: Sequence[str]) -> str:
    shown = (override.replace("'", "") for override in overrides if not override.startswith("tracking."))
    return " ".join(["sweep", *shown])
