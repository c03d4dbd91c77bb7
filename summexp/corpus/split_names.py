"""The splits that the names of files, folders, sheets and a data set's parts imply."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "dev", "val", "valid", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_FILLERS = ("set", "split", "data", "dataset", "rows", "part", "shard", "of")


@dataclass(frozen=True)
class _Claim:
    split: str
    before: tuple[str, ...]  # the name's other words
    after: tuple[str, ...]
    is_plain: bool  # "test-00001", "news.test" or "NewsTestSet" can mean nothing else

    @property
    def family(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.before, () if self.before else self.after


def splits_named(names: Iterable[str], chosen: bool = False) -> dict[str, str]:
    """The split, or "", for each of the names that stand side by side. `chosen` ones were listed by the user.

    `blood_test_results` is no test set. Such a name counts only beside another of its pattern (`news_train`,
    `news_test`), or if it ends in the split and there is a training set. A name that gives way to an exact one, as
    `ca_test` does to `test`, is left out of the result.
    """
    found = {name: _claim(name) for name in names}
    claims = [claim for claim in found.values() if claim]
    families = defaultdict(set)
    for claim in claims:
        families[claim.family].add(claim.split)
    has_train = any(claim.split == "train" and (claim.is_plain or len(families[claim.family]) > 1) for claim in claims)
    splits = dict.fromkeys(found, "")
    for name, named in found.items():
        if named and (named.is_plain or len(families[named.family]) > 1 or (not named.after and (has_train or chosen))):
            splits[name] = named.split
            if not chosen and any(named.family) and named.split in families[(), ()]:
                del splits[name]
    return splits


def _claim(name: str) -> _Claim | None:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+", name)]
    places = [place for place, word in enumerate(words) if word in SPLIT_NAMES]
    if len({SPLIT_NAMES[words[place]] for place in places}) != 1:
        return None
    at = places[0]
    before, after = (tuple(word for word in part if word not in _FILLERS) for part in (words[:at], words[at + 1 :]))
    is_plain = (
        not (before or after) or words[at] in name.lower().split(".") or words[at + 1 : at + 2] in (["set"], ["split"])
    )
    return _Claim(SPLIT_NAMES[words[at]], before, after, is_plain)
