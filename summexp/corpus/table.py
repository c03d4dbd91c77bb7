"""What every file format is turned into: named columns and a stream of records."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from summexp.corpus.cells import NotTextError, exchange, text_of, unprinted
from summexp.corpus.lines import MAX_TEXT_CHARS
from summexp.errors import UserError

_REPEATED = object()


class TableRecord:
    """One row's cells, found by `column_key`."""

    def __init__(self, place: str, cells: Iterable[tuple[str, Any]]) -> None:
        self.place = place  # for messages: "notes.csv, line 7"
        self._written = list(cells)
        self._cells: dict[str, Any] = {}
        for name, cell in flatten(self._written):
            key = column_key(name)
            self._cells[key] = _REPEATED if key in self._cells else cell

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip() if isinstance(cell, str) else cell is not None for _, cell in self._written)

    def cell(self, key: str) -> Any:
        """As the file has it, except that a printed list is a list."""
        cell = self._cells.get(key)
        if cell is _REPEATED:
            raise UserError(f"{self.place}: more than one column is named '{key}'. Rename all but one.")
        if isinstance(cell, str) and len(cell) > MAX_TEXT_CHARS:
            raise UserError(f"{self.place}: '{key}' is over the limit of {MAX_TEXT_CHARS:,} characters. Divide it.")
        return unprinted(cell)

    def texts(self, keys: Iterable[str], parts: Callable[[Any], list[Any]] = lambda cell: [cell]) -> list[str]:
        """The texts in these columns that are not empty. `parts` may divide a cell into several."""
        texts: list[str] = []
        for key in filter(self._cells.__contains__, keys):
            try:
                texts += filter(None, map(text_of, parts(self.cell(key))))
            except NotTextError:
                raise UserError(
                    f"{self.place}: '{key}' holds objects or bytes. Give it a text, a list of texts, or turns such "
                    'as [{"speaker": "...", "text": "..."}].'
                ) from None
        return texts

    def text(self, *keys: str) -> str:
        """The first text in these columns."""
        return next(iter(self.texts(keys)), "")

    def as_written(self) -> dict[str, str]:
        """Every named column's text, in order. A list or an object is given as JSON."""
        columns: dict[str, str] = {}
        for name, cell in self._written:
            while name in columns:
                name += "_"
            if name and isinstance(cell, list | dict | bytes):
                columns[name] = json.dumps(cell, ensure_ascii=False, default=str)
            elif name:
                columns[name] = cell if isinstance(cell, str) else text_of(cell)
        return columns


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]  # as the file spells them
    records: Iterator[TableRecord]
    part: str = ""  # the sheet, JSON key or Hub split that holds it
    split: str = ""  # what the part's name says


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Column names match whatever their case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).casefold())


def flatten(cells: Iterable[tuple[str, Any]], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """An object's fields, and a chat's sides, are columns with dotted names: `summary.text`, `messages.user`."""
    for name, cell in cells:
        if not isinstance(cell, dict):
            yield prefix + name, cell
        if isinstance(cell, dict | list):
            yield from flatten((cell if isinstance(cell, dict) else exchange(cell)).items(), f"{prefix}{name}.")
