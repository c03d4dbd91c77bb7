"""Let people type paths, ids and labels as they are.

Hydra's override grammar rejects `résumé.csv`, `data (1).csv` and `~/a.csv`, and reads `12e4` as a number.
"""

import os
from collections.abc import Collection, Sequence

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from summexp.config import CONF_DIR
from summexp.errors import UserError
from summexp.redaction import holds_secret
from summexp.terminal import show

# A comma in these separates the jobs of a sweep, or the items of a [list].
_SWEEPABLE = {
    "data.path",
    "data.doc_type",
    "data.columns.document",
    "data.columns.summary",
    "eval.doc_type",
    "model.checkpoint",
    "model.column",
    "run",
    "teacher.model",
}
_SINGLE = {
    "input",
    "model.template",
    "output",
    "eval.encoder",
    "eval.judge",
    "generate.dir",
    "generate.instruction",
    "generate.judge",
    "generate.language",
    "generate.terms_file",
    "generate.prompts_file",
    "hydra.run.dir",
    "hydra.sweep.dir",
    "teacher.base_url",
    "tracking.experiment",
    "tracking.uri",
}
_LISTS = {"clean.keep", "compare.runs", "eval.metrics"}
_OWN_FOLDERS = ("hydra.run.dir", "hydra.sweep.dir")
_CONFIG_OPTIONS = ("--config-dir", "-cd", "--config-name", "-cn", "--config-path", "-cp")
_NOT_TEXT = {"null", "true", "false", "inf", "nan"}


def quote(text: str) -> str:
    """The text as one string value in an override."""
    return QuotedString(text, Quote.single).with_quotes()


def quote_text_values(argument: str) -> str:
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if not equals or name not in _SWEEPABLE | _SINGLE | _LISTS or value == "null":
        return argument
    # Unlike pathlib, os.path takes a name that is too long or an unknown ~user without raising.
    is_path = os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
    if is_path:
        return f"{key}={quote(value)}"
    if "${" in value or value.startswith(("'", '"', "['", '["', "choice(")):
        return argument
    if name in _SINGLE:
        return f"{key}={quote(value)}"
    bracketed = value.startswith("[") and value.endswith("]")
    if bracketed and "],[" in value:
        return f"{key}=" + ",".join(f"[{_quote_items(items)}]" for items in value[1:-1].split("],["))
    items = _quote_items(value[1:-1] if bracketed else value)
    return f"{key}=[{items}]" if bracketed or name in _LISTS else f"{key}={items}"


def tidy_arguments(arguments: list[str], groups: Collection[str]) -> list[str]:
    """Also keeps Hydra from taking only the last of `group=[a,b]`, and from crashing on a number as an option."""
    tidied = []
    for argument in arguments:
        group, equals, value = argument.partition("=")
        if holds_secret(argument):
            raise UserError(
                f"{group} holds a password or a key, and settings are saved to disk. Put it in the environment: "
                "a store's address in MLFLOW_TRACKING_URI, a teacher's key in GEMINI_API_KEY or TEACHER_API_KEY."
            )
        if not equals or group not in groups or "(" in value or value.startswith(("'", '"')):
            tidied.append(quote_text_values(argument))
        elif value.startswith("["):
            hint = f", or write data.doc_type={value} for one job on several types" if group == "doc_type" else ""
            raise UserError(f"{group} takes one option. Sweep with -m {group}={value.strip('[]')}{hint}.")
        elif not (group in ("experiment", "cluster") and value.lower() in ("none", "null")):
            options = (
                item if item.isidentifier() and item.isascii() and item not in _NOT_TEXT else quote(item)
                for item in value.split(",")
            )
            tidied.append(f"{group}={','.join(options)}")
    return tidied


def repeatable(arguments: Sequence[str]) -> list[str]:
    """What a later command needs of these arguments to do the same, as they were typed. Options come first."""
    pairs = zip(["", *arguments], arguments, strict=False)
    joined = [f"{before}={argument}" if before in _CONFIG_OPTIONS else argument for before, argument in pairs]
    kept = [each for each in joined if "=" in each and each.partition("=")[0] not in _OWN_FOLDERS]
    return sorted(kept, key=lambda each: not each.startswith("-"))


def showing_first_job(arguments: list[str]) -> list[str]:
    """Hydra cannot show the settings of a sweep, so `--cfg` and `--info` get those of its first job."""
    options = {argument.partition("=")[0] for argument in arguments if argument.startswith("-")}
    if "--resolve" in options and options.isdisjoint({"--cfg", "-c", "--help", "-h"}):
        raise UserError("--resolve goes with --cfg job.")
    if options.isdisjoint({"--cfg", "-c", "--info", "-i"}):
        return arguments
    kept, varied = [], []
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        for argument in arguments:
            is_override = "=" in argument and not argument.startswith("-")
            if is_override and (override := parser.parse_override(argument)).is_discrete_sweep():
                varied.append(override.key_or_group)
                kept.append(f"{override.get_key_element()}={next(override.sweep_string_iterator())}")
            elif argument not in ("-m", "--multirun"):
                kept.append(argument)
    if varied:
        show(f"# The first job of a sweep over {', '.join(varied)}")
    return kept


def _quote_items(items: str) -> str:
    return ",".join("null" if item == "null" else quote(item) for item in map(str.strip, items.split(",")))
