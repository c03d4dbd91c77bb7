"""Tables whose rows are objects: JSON, JSON Lines, Parquet and Hugging Face data sets."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from summexp.corpus.columns import ID_KEYS, Wanted
from summexp.corpus.lines import MAX_TEXT_CHARS, read_text, stream_lines, tidy
from summexp.corpus.settings import HUB_PREFIX
from summexp.corpus.table import Record, Table, column_key
from summexp.errors import UserError

MAX_JSON_CHARS = 10**9  # it is parsed whole, unlike JSON Lines
_HEAD_ROWS = 200
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


class _Object(dict[str, Any]):
    """A JSON object that also keeps repeated keys, since each of them may be a row."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


# Numbers stay as they were typed, NaN is how pandas leaves a cell empty, and a raw tab in a text does no harm.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_Object, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def _column_names(row: dict[str, Any]) -> Iterator[str]:
    for name, value in row.items():
        if isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in _column_names(value))
        else:
            yield name


def _record(place: str, row: Any) -> Record:
    if isinstance(row, str):
        row = {"document": row}
    if not isinstance(row, dict):
        raise UserError(f'{place} is not an object. Write each row as {{"document": "...", "summary": "..."}}.')
    pairs = row.pairs if isinstance(row, _Object) else row.items()
    return Record.of(place, [name for name, _ in pairs], [value for _, value in pairs])


def _table(name: str, rows: Iterable[tuple[str, Any]], part: str = "") -> Iterator[Table]:
    """`rows` are places and objects. The first ones tell the columns, since an object may leave some out."""
    present = ((f"{name}, {place}", row) for place, row in rows if row is not None)
    if head := list(islice(present, _HEAD_ROWS)):
        names = (_column_names(row) if isinstance(row, dict) else ["document"] for _, row in head)
        columns = list(dict.fromkeys(chain.from_iterable(names)))
        yield Table(name, columns, (_record(place, row) for place, row in chain(head, present)), part)


def _numbered(rows: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


def _decode(path: Path, text: str, first_line: int = 1) -> Iterator[Any]:
    """Each of the JSON values that follow one another in `text`."""
    position = 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            near = text[max(error.pos - 20, 0) : error.pos + 20]
            raise UserError(
                f"{path}, line {line}, column {error.colno} is not valid JSON near {near!r}: {error.msg}. "
                "JSON has double quotes, no comments and no comma after the last item."
            ) from None
        yield value


def read_json_lines(path: Path, encoding: str, wanted: Wanted) -> Iterator[Table]:
    lines = stream_lines(path, encoding, 5 * MAX_TEXT_CHARS)
    filled = ((number, line.rstrip("\r\n")) for number, line in enumerate(lines, 1) if _NOT_SPACE.search(line))
    head = list(islice(filled, 1))
    if head and (tidy(head[0][1]) == "{" or tidy(head[0][1]).startswith("[")):
        yield from read_json(path, encoding, wanted)
        return
    rows = ((f"line {number}", row) for number, line in chain(head, filled) for row in _decode(path, line, number))
    yield from _table(str(path), rows)


def read_json(path: Path, encoding: str, wanted: Wanted) -> Iterator[Table]:
    values = list(_decode(path, read_text(path, encoding, MAX_JSON_CHARS)))
    top = values[0] if len(values) == 1 else values
    if not isinstance(top, _Object):
        yield from _table(str(path), _numbered(top if isinstance(top, list) else [top]))
        return
    lists = {key: value for key, value in top.items() if isinstance(value, list)}
    of_rows = {key: rows for key, rows in lists.items() if rows and isinstance(rows[0], dict)}
    first_rows = [rows[0] for rows in of_rows.values()]
    all_objects = all(isinstance(value, dict | None) for value in top.values())
    if all_objects and any(wanted.roles_among(value or ()) for value in top.values()):
        yield from _table(str(path), _keyed(top))
    elif wanted.roles_among(top.keys() - of_rows) > max(map(wanted.roles_among, first_rows), default=0):
        yield from _table(str(path), _numbered(_by_column(path, top)))
    elif of_rows:  # {"data": [...]} or {"train": [...], "test": [...]}
        for key, rows in of_rows.items():
            yield from _table(f"{path}, '{key}'", _numbered(rows), key)
    else:
        yield from _table(str(path), _keyed(top) if all_objects else _numbered([top]))


def _keyed(top: _Object) -> Iterator[tuple[str, Any]]:
    for key, row in top.pairs:
        if row is not None:
            has_id = any(column_key(name) in ID_KEYS for name in row)
            yield f"key '{key}'", row if has_id else _Object([("id", key), *row.pairs])


def _by_column(path: Path, top: _Object) -> list[dict[str, Any]]:
    """Rows of an object whose keys are column names: the layout of pandas, a list per column, or a single row."""
    if all(isinstance(column, dict) for column in top.values()):
        indexes = dict.fromkeys(chain.from_iterable(top.values()))
        return [{name: column.get(index) for name, column in top.items()} for index in indexes]
    if all(isinstance(column, list) for column in top.values()):
        if len(set(map(len, top.values()))) > 1:
            raise UserError(f"{path} has a list for each column, but their lengths differ. Give a list of rows.")
        return [dict(zip(top, row, strict=True)) for row in zip(*top.values(), strict=True)]
    return [top]


def read_parquet(path: Path) -> Iterator[Table]:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        batches = ParquetFile(file, buffer_size=2**20, pre_buffer=False).iter_batches(batch_size=256)
        yield from _table(str(path), _numbered(row for batch in batches for row in batch.to_pylist()))


def read_hub(location: str) -> Iterator[Table]:
    """`hf://owner/name`, or `hf://owner/name/subset`: a table for each of its splits."""
    parts = location.removeprefix(HUB_PREFIX).removeprefix("datasets/").strip("/").split("/")
    if len(parts) not in (2, 3) or not all(parts):
        raise UserError(f"'{location}' is not a data set's name. Write hf://owner/name or hf://owner/name/subset.")
    try:
        from datasets import load_dataset
    except ImportError:
        raise UserError(f"Reading {location} needs the hub extra: pip install 'summexp[hub]'.") from None
    try:
        splits = load_dataset("/".join(parts[:2]), *parts[2:])
    except Exception as error:  # the network, the Hub and each file format raise their own kinds
        raise UserError(
            f"Cannot load {location}: {error}\nCheck the name and the network. A subset is chosen with "
            "hf://owner/name/subset, and a gated data set needs HF_TOKEN."
        ) from error
    for split, rows in splits.items():
        yield from _table(f"{location}, split '{split}'", _numbered(rows), str(split))
