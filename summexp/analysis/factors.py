"""Which settings a sweep varied, and short names for its arms."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from summexp.analysis.results import FIXED_FAMILIES

Settings = Mapping[str, str]

MODEL, TASK, DOC_WEIGHT, DOC_TYPE = "model.name", "task", "loss.doc_weight", "data.doc_type"
TRAIN_ROWS, COLUMN = "data.max_train_rows", "model.column"
REPEAT = "repeat"  # numbers the arms whose settings and seeds are equal but whose results are not
ALL_TYPES = "all"
UNSET = "unset"
VERSION, EARLIER = "version", "earlier"  # of the stages; runs stored in format 1 have no number
FITTED_CAP = "fitted.max_new_tokens"  # nobody chose it: it follows from the tokenizer and the training rows
_LOSS_NAMES = {1.0: "equal", 0.5: "double", 0.0: "summary_only"}
_DIGEST = re.compile(r"[0-9a-f]{12,}")
_FROM_ROWS = ("data.train_rows", "model.max_tokens")
# The settings that others follow, the likeliest cause of a gap first. Each has the starts of the keys that only
# spell it out. Any other follower, such as a model's own learning rate, could explain a gap and earns a remark.
_LEADERS = {
    MODEL: ("model.", "train.dropout"),
    TASK: (),
    DOC_WEIGHT: (),
    DOC_TYPE: _FROM_ROWS,
    VERSION: ("code",),
    "data.path": _FROM_ROWS,
    TRAIN_ROWS: _FROM_ROWS,
    "model.checkpoint": ("model.", "train.dropout"),
    "decode.name": ("decode.",),
    "train.lora_rank": (),
    "train.precision": ("eval.precision", "decode.precision"),
}


def complete(arms: Sequence[Settings]) -> list[Settings]:
    """Mark as unset a key that other arms of the same model and task have. Keys still absent do not apply."""
    return [
        {key: UNSET for peer in _peers(arm, arms) for key in peer if key not in (DOC_WEIGHT, DOC_TYPE)} | dict(arm)
        for arm in arms
    ]


def _peers(arm: Settings, arms: Sequence[Settings]) -> list[Settings]:
    return [other for other in arms if all(other.get(key) == arm.get(key) for key in (MODEL, TASK))]


def differing_keys(arms: Sequence[Settings]) -> list[str]:
    """Keys with more than one value among the arms that they apply to."""
    keys = sorted({key for arm in arms for key in arm})
    return [key for key in keys if len({arm[key] for arm in arms if key in arm}) > 1]


def axes_of(arms: Sequence[Settings], swept: Iterable[str]) -> list[str]:
    """The swept keys that differ, then as many other keys as it takes to tell the arms apart."""

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(arm.get(key) for key in keys) for arm in arms})

    def is_derived(key: str) -> bool:
        return key == FITTED_CAP or any(_DIGEST.fullmatch(arm.get(key, "")) for arm in arms)

    differing = differing_keys(arms)
    axes = [key for key in dict.fromkeys(swept) if key in differing]
    for key in [*(key for key in _LEADERS if key in differing), *sorted(differing, key=is_derived)]:
        if distinct([*axes, key]) > distinct(axes):
            axes.append(key)
    return axes


def confounders(axis: str, group: Sequence[Settings]) -> list[str]:
    """Keys that changed along with the axis, so that a gap may be due to them."""
    differing = differing_keys([{key: value for key, value in arm.items() if value != UNSET} for arm in group])
    harmless = {axis, FITTED_CAP} | (set() if "data.train_rows" in differing else {"data.path"})
    return [key for key in differing if key not in harmless and not key.startswith(_LEADERS.get(axis, ()))]


def join_types(labels: Iterable[str]) -> str:
    """The value of DOC_TYPE: a line of CSV, since a label may hold a comma."""
    line = io.StringIO()
    csv.writer(line).writerow(labels)
    return line.getvalue().removesuffix("\r\n")


def trained_types(settings: Settings) -> set[str]:
    return {label for labels in csv.reader(io.StringIO(settings[DOC_TYPE])) for label in labels}


def file_names(paths: str) -> str:
    """The short form of one path or several, with or without a list's brackets."""
    return "+".join(PurePath(path).name for path in paths.removeprefix("[").removesuffix("]").split(","))


def shorten(value: str) -> str:
    return value[:8] if _DIGEST.fullmatch(value) else value


def describe(key: str, settings: Settings) -> str:
    """One setting as it reads in a label."""
    value = settings[key]
    if key in (MODEL, COLUMN):
        return value
    if key == TASK:
        return "untuned" if value == "evaluate" else "tuned"
    if key == DOC_TYPE:
        return "mix" if value == ALL_TYPES else "+".join(sorted(trained_types(settings)))
    if key == DOC_WEIGHT and float(value) in _LOSS_NAMES:
        return _LOSS_NAMES[float(value)]
    if key == "decode.name" and value != UNSET:
        return value
    if key == TRAIN_ROWS:
        return f"rows={'all' if value == 'None' else value}"
    short = file_names(value) if key in ("data.path", "model.checkpoint") else shorten(value)
    return f"{key.rpartition('.')[2]}={short}"


def label_parts(arm: Settings, arms: Sequence[Settings], swept: Iterable[str], family: str) -> list[str]:
    """The model, and whatever else it takes to tell this arm from the others of that model."""
    keys = [MODEL]
    if family == "column" and arm.get(COLUMN) != arm.get(MODEL):
        keys.append(COLUMN)
    if family not in FIXED_FAMILIES and arm.get(TASK) == "evaluate":
        keys.append(TASK)
    return [describe(key, arm) for key in dict.fromkeys([*keys, *axes_of(_peers(arm, arms), swept)]) if key in arm]
