"""Documents and summaries in separate text files, which are columns by their names or their folders' names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import PurePath

from summexp.corpus.columns import Wanted
from summexp.corpus.files import File
from summexp.corpus.lines import read_text, stream_lines
from summexp.corpus.table import Table, TableRecord
from summexp.errors import UserError

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", "")


def paired_tables(files: Iterable[File], wanted: Wanted) -> Iterator[tuple[PurePath, list[File], Table]]:
    """Each table with its files, and with the path that they share once the column's name is taken out."""
    groups: dict[tuple[PurePath, bool], dict[str, File]] = defaultdict(dict)
    for file in files:
        for column, shared, by_line in _readings(file):
            if wanted.could_use(column):
                groups[shared, by_line][column] = file
    for (shared, by_line), columns in groups.items():
        if len(columns) > 1 and wanted.roles_among(columns) == 2:
            name = " and ".join(file.name for file in columns.values())
            records = _aligned_lines(name, columns) if by_line else _whole_files(shared, columns)
            yield shared, list(columns.values()), Table(name, list(columns), records)


def _readings(file: File) -> Iterator[tuple[str, PurePath, bool]]:
    """`train.source` may be the column `source` of `train`, and `documents/1.txt` the column `documents` of `1`."""
    is_text = file.suffix in TEXT_SUFFIXES
    *folders, name = (file.path.with_suffix("") if is_text else file.path).parts
    for word in re.finditer(r"[^._-]+", name):
        if is_text or word.end() == len(name):
            yield word[0], PurePath(*folders, f"{name[: word.start()]}*{name[word.end() :]}.txt"), True
    for place, folder in enumerate(folders if is_text else ()):
        yield folder, PurePath(*folders[:place], *folders[place + 1 :], f"{name}.txt"), False


def _aligned_lines(name: str, columns: dict[str, File]) -> Iterator[TableRecord]:
    for number, lines in enumerate(zip_longest(*map(stream_lines, columns.values())), 1):
        record = TableRecord(f"{next(iter(columns.values())).name}, line {number}", zip(columns, lines, strict=True))
        if None in lines and not record.is_blank:
            raise UserError(f"{name} must have a line for each row, but one of them ends before line {number}.")
        yield record


def _whole_files(shared: PurePath, columns: dict[str, File]) -> Iterator[TableRecord]:
    cells = [(column, read_text(file)) for column, file in columns.items()]
    yield TableRecord(next(iter(columns.values())).name, [("id", shared.with_suffix("").as_posix()), *cells])
