"""Readable run names, such as `gpt2 summary_only seed=1`."""

from collections.abc import Collection, Sequence
from pathlib import PurePath

from summexp.analysis.commands import key_of
from summexp.analysis.factors import file_names
from summexp.config import Config

_LONG_NAME = 80
_NAMED = ("seed", "doc_type", "data.", "model.max_tokens", "model.template", "model.lr", "train.", "eval.", "decode")


def model_label(config: Config, overrides: Sequence[str]) -> str:
    """The model's name, or the checkpoint's where the command replaced it."""
    model, typed = config.model, set(map(key_of, overrides))
    if model.family == "column":
        return str(model.column)
    replaced = model.has_checkpoint and "model.checkpoint" in typed and "model.name" not in typed and config.run is None
    return PurePath(str(model.checkpoint)).name if replaced else model.name


def job_name(
    config: Config,
    overrides: Sequence[str],
    swept: Collection[str] | None,
    source: str = "",
    has_loss: bool | None = None,
) -> str:
    """In a sweep, only the settings that tell its jobs apart are named. `source` names a stored model that is scored.

    `has_loss` is None for a job that never got as far as its checkpoint.
    """
    if has_loss is None:
        has_loss = config.model.has_checkpoint and not {"loss", "loss.doc_weight"}.isdisjoint(swept or ())
    typed = dict(override.lstrip("+").replace("'", "").partition("=")[::2] for override in overrides)
    parts = [source or model_label(config, overrides)]
    if config.task.name == "evaluate" and config.model.has_checkpoint:
        parts.append("evaluated" if config.run or source else "untuned")
    elif has_loss:
        parts.append(f"doc_weight={config.loss.doc_weight:g}" if "loss.doc_weight" in typed else config.loss.name)
    for key, value in typed.items():
        if key.startswith(_NAMED) and (swept is None or key in swept):
            shown = file_names(value) if key == "data.path" else value
            parts.append(f"{key.removeprefix('train.').removeprefix('decode.')}={shown}")
    return " ".join(parts)


def sweep_name(overrides: Sequence[str], swept: Collection[str]) -> str:
    """What was swept comes first, since a list of runs shows only the start of a name. A page shows all of it."""
    shown = [override.replace("'", "") for override in overrides if not override.startswith("tracking.")]
    name = " ".join(["sweep", *(override for override in shown if key_of(override) in swept)])
    for override in (override for override in shown if key_of(override) not in swept):
        if len(name) + len(override) > _LONG_NAME:
            return f"{name} …"
        name += f" {override}"
    return name
