"""Readable run names, such as `gpt2 summary_only seed=1`."""

from collections.abc import Sequence

from summexp.config import Config

_NAMED = ("seed", "doc_type", "data.doc_type", "data.path", "model.", "train.", "eval.", "decode.")
_PATHS = ("data.path", "model.checkpoint")


def job_name(config: Config, overrides: Sequence[str]) -> str:
    typed = dict(override.lstrip("+").replace("'", "").partition("=")[::2] for override in overrides)
    parts = [config.model.name]
    if config.task.name == "evaluate" and config.model.family != "lead":
        parts.append("evaluated" if config.run else "untuned")
    elif config.model.family == "gpt2":
        parts.append(f"doc_weight={config.loss.doc_weight:g}" if "loss.doc_weight" in typed else config.loss.name)
    for key, value in typed.items():
        if key.startswith(_NAMED):
            shown = value.rstrip("/").rpartition("/")[2] if key in _PATHS else value
            parts.append(f"{key.removeprefix('train.').removeprefix('decode.')}={shown}")
    return " ".join(parts)


def sweep_name(overrides: Sequence[str]) -> str:
    shown = (override.replace("'", "") for override in overrides if not override.startswith("tracking."))
    return " ".join(["sweep", *shown])
