"""Turn Hydra's and OmegaConf's errors into one plain message."""

import difflib
import errno
import re
from collections.abc import Iterable
from pathlib import Path

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from summexp.config import Config, flatten, groups
from summexp.errors import UserError, is_disk_full
from summexp.redaction import hide

_MISTAKES = (UserError, HydraException, OmegaConfBaseException, YAMLError, OSError)
_BEYOND_OPTIONS = {
    "loss": " loss.doc_weight takes any number.",
    "model": " model.checkpoint takes any Hugging Face id or folder.",
    "doc_type": " data.doc_type takes your own labels.",
}


def is_mistake(error: Exception) -> bool:
    """Whether the user can mend it, so that a traceback would be no help."""
    return isinstance(error, _MISTAKES) or is_disk_full(error)


def explain(error: Exception) -> str:
    if is_disk_full(error):
        file = Path(str(getattr(error, "filename2", None) or getattr(error, "filename", None) or "")).absolute()
        place = "" if file.is_relative_to(Path.cwd()) else f" at {file}"
        return (
            f"The disk is full{place}. Free some space, perhaps with task=clean; "
            "the same command then goes on from what was saved."
        )
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES) and error.filename:
        return (
            f"Cannot use {error.filename}: {error.strerror}. Check its permissions, work in a folder that you can "
            "write to, or set hydra.run.dir to one for the log."
        )
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        return _unknown_option(error.missing_cfg_file, error.options or [])
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read the argument {error.override!r}. Write key=value with no spaces around `=` or after "
            "a comma, and quote a value that has special characters: key=\"'a value'\"."
        )
    if isinstance(error, HydraException) and (match := re.match(r"Could not override '(.+?)'", str(error))):
        return _unknown_key(match[1])
    if isinstance(error, HydraException) and (match := re.match(r"Ambiguous value for argument '(.+)'", str(error))):
        typed = match[1].replace("'", "")
        return f"{typed} has several values. Add -m to run a job for each, or write [a,b] for a list."
    cause = error if isinstance(error, OmegaConfBaseException) else error.__cause__ or error.__context__
    if isinstance(error, HydraException | OmegaConfBaseException) and isinstance(cause, OmegaConfBaseException):
        if isinstance(cause, ConfigKeyError | ConfigAttributeError):
            return _unknown_key(str(cause.full_key))
        return f"{cause.full_key or 'A setting'} cannot take that value. {str(cause).splitlines()[0]}."
    return hide(str(error).strip())


def _unknown_option(path: str, options: Iterable[str]) -> str:
    group, _, option = path.rpartition("/") if path.startswith("hydra/") else path.partition("/")
    options = options or groups().get(group, [])
    if group == "hydra/launcher" and (extra := option.partition("_")[0]) in ("ray", "submitit"):
        return f'The launcher {option!r} is not installed. In the checkout, run: pip install ".[{extra}]"'
    choices = f"{_suggestion(option, options)} Choose from: {', '.join(options)}.{_BEYOND_OPTIONS.get(group, '')}"
    return f"{group} has no option {option!r}.{choices}"


def _unknown_key(key: str) -> str:
    keys = [*flatten(Config()), *groups()]
    same_ending = [known for known in keys if known.endswith(f".{key}")]
    hint = f" Did you mean {' or '.join(same_ending)}?" if same_ending else _suggestion(key, keys)
    return f"There is no setting {key!r}.{hint} --help lists them all."


def _suggestion(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed.lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
