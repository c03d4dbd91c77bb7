"""Tables whose rows are objects: JSON, JSON Lines, Parquet and Arrow."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from summexp.corpus.columns import ID_KEYS, Wanted
from summexp.corpus.files import File
from summexp.corpus.lines import MAX_TEXT_CHARS, read_text, stream_lines, tidy
from summexp.corpus.split_names import splits_named
from summexp.corpus.table import Table, TableRecord, column_key, flatten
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


def _cells(place: str, row: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(row, dict):
        return row.pairs if isinstance(row, _Object) else row.items()
    if isinstance(row, str | None):
        return [("document", row)] if row else []
    raise UserError(f'{place} is not an object. Write each row as {{"document": "...", "summary": "..."}}.')


def table_of(
    name: str, rows: Iterable[tuple[Any, Any]], part: str = "", split: str = "", unit: str = "row"
) -> Iterator[Table]:
    """`rows` are numbers and objects. The first ones tell the columns, since an object may leave some out."""
    placed = ((place := f"{name}, {unit} {number}", _cells(place, row)) for number, row in rows)
    head = list(islice(placed, _HEAD_ROWS))
    if columns := list(dict.fromkeys(column for _, cells in head for column, _ in flatten(cells))):
        yield Table(name, columns, (TableRecord(*row) for row in chain(head, placed)), part, split)


def _decode(file: File, text: str, first_line: int = 1) -> Iterator[Any]:
    """Each of the JSON values that follow one another in `text`."""
    position = 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            near = text[max(error.pos - 20, 0) : error.pos + 20]
            raise UserError(
                f"{file.name}, line {line}, column {error.colno} is not valid JSON near {near!r}: {error.msg}. "
                "JSON has double quotes, no comments and no comma after the last item."
            ) from None
        yield value


def read_json_lines(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    lines = stream_lines(file, 5 * MAX_TEXT_CHARS)
    filled = ((number, line.rstrip("\r\n")) for number, line in enumerate(lines, 1) if _NOT_SPACE.search(line))
    head = list(islice(filled, 1))
    if head and (tidy(head[0][1]) == "{" or tidy(head[0][1]).startswith("[")):
        return read_json(file, wanted, left_out)
    rows = ((number, row) for number, line in chain(head, filled) for row in _decode(file, line, number))
    return table_of(file.name, rows, unit="line")


def read_json(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    values = list(_decode(file, read_text(file, MAX_JSON_CHARS)))
    top = values[0] if len(values) == 1 else values
    if not isinstance(top, _Object):
        yield from table_of(file.name, enumerate(top if isinstance(top, list) else [top], 1))
        return
    of_rows = {key: rows for key, rows in top.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}
    roles_in_rows = max((wanted.roles_among(rows[0]) for rows in of_rows.values()), default=0)
    all_objects = all(isinstance(value, dict | None) for value in top.values())
    is_keyed = all_objects and any(wanted.roles_among(value or ()) for value in top.values())
    if not is_keyed and wanted.roles_among(top.keys() - of_rows) > roles_in_rows:
        yield from table_of(file.name, enumerate(_by_column(file, top), 1))
    elif all_objects:
        yield from table_of(file.name, _keyed(top), unit="key")
    elif of_rows:  # {"data": [...]} or {"train": [...], "test": [...]}
        splits = splits_named(of_rows)
        left_out += (f"{file.name}, '{key}'" for key in of_rows if key not in splits)
        for key, split in splits.items():
            yield from table_of(f"{file.name}, '{key}'", enumerate(of_rows[key], 1), f"key '{key}'", split)
    else:
        yield from table_of(file.name, [(1, top)])


def _keyed(top: _Object) -> Iterator[tuple[str, Any]]:
    for key, row in top.pairs:
        if row is not None:
            has_id = any(column_key(name) in ID_KEYS for name in row)
            yield f"'{key}'", row if has_id else _Object([("id", key), *row.pairs])


def _by_column(file: File, top: _Object) -> list[dict[str, Any]]:
    """Rows of an object whose keys are column names: the layout of pandas, a list per column, or a single row."""
    if all(isinstance(column, dict) for column in top.values()):
        indexes = dict.fromkeys(chain.from_iterable(top.values()))
        return [{name: column.get(index) for name, column in top.items()} for index in indexes]
    if all(isinstance(column, list) for column in top.values()):
        if len(set(map(len, top.values()))) > 1:
            raise UserError(f"{file.name} has a list for each column, but their lengths differ. Give a list of rows.")
        return [dict(zip(top, row, strict=True)) for row in zip(*top.values(), strict=True)]
    return [top]


def read_arrow(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    """Parquet, and Arrow as a file or as the stream that Hugging Face's `save_to_disk` writes."""
    from pyarrow import ipc, parquet

    with file.open() as raw:
        is_arrow_file = raw.read(6) == b"ARROW1"
        raw.seek(0)
        if file.suffix == ".parquet":
            batches = parquet.ParquetFile(raw, buffer_size=2**20, pre_buffer=False).iter_batches(batch_size=256)
        elif is_arrow_file:
            reader = ipc.open_file(raw)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = ipc.open_stream(raw)
        yield from table_of(file.name, enumerate((row for batch in batches for row in batch.to_pylist()), 1))
