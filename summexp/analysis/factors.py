"""Which settings a sweep varied, and short names for its arms."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

Settings = Mapping[str, str]

MODEL, TASK, DOC_WEIGHT, DOC_TYPE = "model.name", "task", "loss.doc_weight", "data.doc_type"
ALL_TYPES = "all"
UNSET = "unset"
_MAIN_KEYS = (MODEL, TASK, DOC_WEIGHT, DOC_TYPE)
_LOSS_NAMES = {1.0: "equal", 0.5: "double", 0.0: "summary_only"}
_DIGEST = re.compile(r"[0-9a-f]{12,}")
# Starts of the keys that move with a factor as a matter of course.
_FOLLOWERS = {
    MODEL: ("model.", "code", "train.lr"),
    TASK: ("code",),
    DOC_TYPE: ("data.train_rows",),
    "data.path": ("data.train_rows",),
    "data.max_train_rows": ("data.train_rows",),
    "train.precision": ("eval.precision",),
    "model.checkpoint": ("model.revision",),
}


def complete(arms: Sequence[Settings]) -> list[Settings]:
    """Mark as unset a key that other arms of the same model and task have. Keys still absent do not apply."""
    return [
        {key: UNSET for peer in _peers(arm, arms) for key in peer if key not in _MAIN_KEYS} | dict(arm) for arm in arms
    ]


def _peers(arm: Settings, arms: Sequence[Settings]) -> list[Settings]:
    return [other for other in arms if all(other.get(key) == arm.get(key) for key in (MODEL, TASK))]


def differing_keys(arms: Sequence[Settings]) -> list[str]:
    """Keys with more than one value among the arms that they apply to."""
    keys = sorted({key for arm in arms for key in arm})
    return [key for key in keys if len({arm[key] for arm in arms if key in arm}) > 1]


def swept_keys(arms: Sequence[Settings]) -> list[str]:
    """A smallest set of keys that tells the arms apart, preferring those that people set to those that follow."""

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(arm.get(key) for key in keys) for arm in arms})

    def is_digest(key: str) -> bool:
        return any(_DIGEST.fullmatch(arm.get(key, "")) for arm in arms)

    readable = [key for key in differing_keys(arms) if key not in _MAIN_KEYS and not is_digest(key)]
    readable.sort(key=lambda key: key.startswith("eval."))  # eval.precision follows train.precision
    digests = [key for key in differing_keys(arms) if is_digest(key)]
    chosen: list[str] = []
    for candidates in (_MAIN_KEYS, readable, digests):
        added = []
        for key in candidates:
            if distinct([*chosen, key]) > distinct(chosen):
                chosen.append(key)
                added.append(key)
        for key in reversed(added):
            rest = [other for other in chosen if other != key]
            if key not in _MAIN_KEYS and distinct(rest) == distinct(chosen):
                chosen = rest
    return chosen


def groups_along(factor: str, arms: Sequence[Settings], swept: Sequence[str]) -> list[list[int]]:
    """Positions of the arms that differ in `factor` while the other swept keys, where they apply, stay fixed."""
    others = [key for key in swept if key != factor]
    having = [place for place, arm in enumerate(arms) if factor in arm]

    def agree(first: int, second: int) -> bool:
        return all(
            arms[first][key] == arms[second][key] for key in others if key in arms[first] and key in arms[second]
        )

    groups: list[set[int]] = []
    for start in having:
        group = {start}
        for place in having:
            if all(agree(place, member) and arms[place][factor] != arms[member][factor] for member in group):
                group.add(place)
        if len(group) > 1 and group not in groups:
            groups.append(group)
    return [sorted(group) for group in groups if not any(group < other for other in groups)]


def confounders(factor: str, group: Sequence[Settings]) -> list[str]:
    """Keys that changed along with the factor, so that a gap may be due to them."""
    return [key for key in differing_keys(group) if key != factor and not key.startswith(_FOLLOWERS.get(factor, ()))]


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
    if key == MODEL:
        return value
    if key == TASK:
        return "untuned" if value == "evaluate" else "tuned"
    if key == DOC_TYPE:
        return "mix" if value == ALL_TYPES else "+".join(sorted(trained_types(settings)))
    if key == DOC_WEIGHT and float(value) in _LOSS_NAMES:
        return _LOSS_NAMES[float(value)]
    short = file_names(value) if key in ("data.path", "model.checkpoint") else shorten(value)
    return f"{key.rpartition('.')[2]}={short}"


def _label_keys(arm: Settings, arms: Sequence[Settings]) -> list[str]:
    """The model, and whatever else it takes to tell this arm from the others of that model."""
    untuned = [TASK] if arm.get(TASK) == "evaluate" else []
    return [key for key in (MODEL, *untuned, *swept_keys(_peers(arm, arms))) if key in arm]


def labels(arms: Sequence[Settings]) -> list[str]:
    """A distinct name for each arm, such as "gpt2/double/lr=0.0001"."""
    seen: Counter[str] = Counter()
    names = []
    for arm in arms:
        name = "/".join(describe(key, arm) for key in _label_keys(arm, arms)) or "run"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
