"""Tables with a header row: delimited text and workbooks."""

import csv
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, dropwhile, islice, zip_longest
from typing import Any

from summexp.corpus.columns import Wanted
from summexp.corpus.files import File
from summexp.corpus.lines import MAX_TEXT_CHARS, stream_lines, tidy
from summexp.corpus.split_names import splits_named
from summexp.corpus.table import Table, TableRecord
from summexp.corpus.writing import is_guarded, unguard
from summexp.errors import UserError

MAX_WORKBOOK_BYTES = 2 * 10**9  # unpacked
_HEAD_ROWS = 100
_QUOTING = 'A cell that holds the separator, a line break or a quote must be in quotes, with each " inside it doubled.'


def _width(cells: Sequence[str]) -> int:
    """Up to the last cell that is not empty."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _find_header(head: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """The header's index. Only titles may lie above it, so a row of data never wins by the words in it.

    A title is narrower than the header, or a label and its value above a header that names both columns.
    """
    best, best_roles, widest = 0, 0, 0
    for index, cells in enumerate(head):
        roles, width = wanted.roles_among(cells), _width(cells)
        is_better = roles > best_roles or (roles == best_roles and (not roles or widest == 1))
        if (width > widest and is_better) or (roles == 2 and not best_roles and widest <= 2):
            best, best_roles = index, roles
        widest = max(widest, width)
    return best


def _parse(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_layout(head: Sequence[str], delimiters: str, wanted: Wanted) -> tuple[str, int]:
    """The separator that gives the most convincing header, and the number of lines above that header."""
    layouts = []
    for delimiter in delimiters:
        reader = _parse(head, delimiter)
        rows, ends = zip(*((cells, reader.line_num) for cells in reader), strict=True)
        index = _find_header(rows, wanted)
        width = len(rows[index])
        alike = Counter(map(len, rows[index:]))[width]
        merit = (wanted.roles_among(rows[index]), width > 1, alike if width > 1 else 0, -index)
        layouts.append((merit, delimiter, ends[index - 1] if index else 0))
    return max(layouts, key=lambda layout: layout[0])[1:]


def _strict_rows(file: File, lines: Iterable[str], delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = _parse(lines, delimiter, strict=True)
    start = above + 1
    try:
        for cells in reader:
            yield start, cells
            start = above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(
                f"{file.name}, line {start}: a cell is over the limit of {MAX_TEXT_CHARS:,} characters, or its "
                "quote is never closed."
            ) from None
        raise UserError(f"{file.name}, line {start}: the quoting is broken ({error}). {_QUOTING}") from None


def read_delimited(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    csv.field_size_limit(MAX_TEXT_CHARS)
    lines = stream_lines(file)
    head = list(islice(lines, _HEAD_ROWS))
    if not any(map(tidy, head)):
        return
    try:
        delimiter, above = _find_layout(head, "\t,;|" if file.suffix == ".tsv" else ",;\t|", wanted)
    except csv.Error:
        raise UserError(f"{file.name}: a cell is over the limit of {MAX_TEXT_CHARS:,} characters. Divide it.") from None
    rows = _strict_rows(file, chain(head[above:], lines), delimiter, above)
    header = next(rows)[1]
    columns = list(map(tidy, header))
    guarded = is_guarded(columns, head[above])

    def records() -> Iterator[TableRecord]:
        named = _width(columns)
        widths, first = {len(columns), named}, True
        for line, cells in rows:
            if not (width := _width(cells)):
                if len(cells) > 1 or len(columns) == 1:  # a row of empty cells, and not just an empty line
                    yield TableRecord(f"{file.name}, line {line}", ())
                continue
            if list(map(tidy, cells[:1])) == columns[:1] and list(map(tidy, cells)) == columns:
                continue  # files were joined with their headers
            if first and len(cells) > named and width <= named:
                widths.add(len(cells))  # some programs end every row, but not the header, with a separator
            first = False
            if len(cells) not in widths or width > len(columns):
                raise UserError(
                    f"{file.name}, line {line} has {len(cells)} cell(s), but the header on line {above + 1} has "
                    f"{len(columns)}. It begins {cells[0][:30]!r}. Remove the line if it is not a row. {_QUOTING}"
                )
            texts = map(unguard, cells) if guarded else cells
            yield TableRecord(f"{file.name}, line {line}", zip(columns, texts, strict=False))

    yield Table(file.name, columns, records())


def read_workbook(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    """A table for each visible sheet that is not empty."""
    from openpyxl import load_workbook

    with file.open() as raw:
        if sum(member.file_size for member in zipfile.ZipFile(raw).infolist()) > MAX_WORKBOOK_BYTES:
            raise UserError(f"{file.name} is over the limit of {MAX_WORKBOOK_BYTES // 10**9} GB. Save it as CSV.")
        # It warns of styles and extensions that it would not keep when saving.
        warnings.filterwarnings("ignore", module=r"openpyxl\.")
        with closing(load_workbook(raw, read_only=True, data_only=True)) as workbook:
            splits = splits_named(sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible")
            for sheet in workbook.worksheets:
                name = f"{file.name}, sheet '{sheet.title}'"
                if sheet.title in splits:
                    yield from _read_sheet(name, sheet, splits[sheet.title], wanted)
                else:
                    left_out.append(name)


def _read_sheet(name: str, sheet: Any, split: str, wanted: Wanted) -> Iterator[Table]:
    from openpyxl.utils.escape import unescape

    def text(cell: Any) -> str:
        return "" if cell.value is None or cell.data_type == "e" else tidy(unescape(str(cell.value)))

    sheet.reset_dimensions()  # some programs store a wrong size, which would cut rows off
    numbered = ((number, list(map(text, cells))) for number, cells in enumerate(sheet.iter_rows(), 1))
    rows = dropwhile(lambda row: not any(row[1]), numbered)
    if head := list(islice(rows, _HEAD_ROWS)):
        index = _find_header([cells for _, cells in head], wanted)
        columns = head[index][1]
        body = ((number, cells) for number, cells in chain(head[index + 1 :], rows) if cells != columns)
        records = (
            TableRecord(f"{name}, row {number}", zip_longest(columns, cells, fillvalue="")) for number, cells in body
        )
        yield Table(name, columns, records, f"sheet '{sheet.title}'", split)
