"""What every file format is turned into: named columns and a stream of records."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from summexp.corpus.lines import MAX_TEXT_CHARS, tidy
from summexp.errors import UserError

_REPEATED = object()


@dataclass(frozen=True, slots=True)
class Record:
    place: str  # for messages: "notes.csv, line 7"
    values: dict[str, Any]  # by column key
    names: Sequence[str]
    cells: Sequence[Any]

    @classmethod
    def of(cls, place: str, names: Sequence[str], values: Sequence[Any]) -> "Record":
        found: dict[str, Any] = {}
        for name, value in zip(names, values, strict=False):
            for key, part in flatten(name, value):
                found[key] = _REPEATED if key in found else part
        return cls(place, found, names, cells=values)

    def as_written(self) -> dict[str, str]:
        """Every named column's text, in order. A list or an object is given as JSON."""
        columns: dict[str, str] = {}
        for name, cell in zip(self.names, self.cells, strict=False):
            while name in columns:
                name += "_"
            if name:
                is_text = isinstance(cell, str | None)
                columns[name] = cell or "" if is_text else json.dumps(cell, ensure_ascii=False, default=str)
        return columns

    def texts(self, *keys: str) -> list[str]:
        """The texts in these columns that are not empty. A list gives one for each item."""
        return [text for key in keys for text in self._texts(key, self.values.get(key)) if text]

    def text(self, *keys: str) -> str:
        """The first text in these columns."""
        return next(iter(self.texts(*keys)), "")

    def _texts(self, key: str, value: Any) -> Sequence[str]:
        if isinstance(value, str):
            if len(value) > MAX_TEXT_CHARS:
                raise UserError(f"{self.place}: '{key}' is over the limit of {MAX_TEXT_CHARS:,} characters. Divide it.")
            return (tidy(value),)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ()
        if isinstance(value, list):
            return [text for item in value for text in self._texts(key, item)]
        if value is _REPEATED:
            raise UserError(f"{self.place}: more than one column is named '{key}'. Rename all but one.")
        if isinstance(value, dict | bytes | tuple):
            raise UserError(f"{self.place}: '{key}' holds objects or bytes. Give it a text or a list of texts.")
        return (str(value).removesuffix(".0") if isinstance(value, float) else str(value),)


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]  # as the file spells them
    records: Iterator[Record]
    part: str = ""  # the sheet, JSON key or Hub split that holds it


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Column names match whatever their case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def flatten(name: str, value: Any) -> Sequence[tuple[str, Any]]:
    """Column keys and values, with a nested object's fields under dotted names such as `summary.text`."""
    if not isinstance(value, dict):
        return ((column_key(name), value),)
    return [pair for inner, part in value.items() for pair in flatten(f"{name}.{inner}", part)]
