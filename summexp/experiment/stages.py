"""Looks a stage's result up by its inputs, so that no work is done twice."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from summexp.tracking.records import Record


@dataclass(frozen=True)
class StageInputs:
    """Everything that decides a stage's result. Names, paths and the source's text are no part of it."""

    # Raise it when the same inputs would give another result. tests/experiment/test_golden.py notices when.
    VERSION: ClassVar[int]

    @property
    def key(self) -> str:
        return digest([type(self).__name__, self.VERSION, asdict(self)])


def digest(values: Iterable[Any]) -> str:
    """A short hash of values that JSON can hold."""
    found = hashlib.sha256()
    for value in values:
        found.update(json.dumps(value, sort_keys=True).encode() + b"\n")
    return found.hexdigest()[:32]


class Stages:
    """The results of one job's stages. `find` gives a finished run that holds the result for a key."""

    def __init__(self, find: Callable[[str], "Record | None"], find_model: Callable[[str], "Record | None"]) -> None:
        self._find, self.find_model = find, find_model
        self.results: dict[str, Any] = {}  # by key; the job's run stores them for later jobs
        self.computed = False
        self.sources: list[Record] = []  # the runs whose results were used

    def result(self, inputs: StageInputs, compute: Callable[[], Any]) -> Any:
        """`compute` gives a value that JSON can hold."""
        key = inputs.key
        source = next((each for each in self.sources if key in each.stages), None) or self._find(key)
        if key not in self.results:
            self.results[key] = source.stages[key] if source else compute()
            self.computed |= source is None
        if source and source not in self.sources:
            self.sources.append(source)
        return self.results[key]
