"""Files that appear whole or not at all, and tables that are safe to open in a spreadsheet."""

import csv
import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from summexp.corpus.settings import local_path
from summexp.errors import UserError

DATASET_COLUMNS = ("id", "prompt", "document", "summary", "doc_type", "category", "term")

# Text that already has apostrophes before the sign gets one more, so that removing one is always right.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NEEDS_QUOTES = re.compile(r'[,\t"\r\n]')
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_write(path: str | Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that replaces `path` only if the block ends without an error. Missing folders are made."""
    target = Path(os.path.realpath(local_path(path)))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise UserError(f"Cannot write {path}: it is not a plain file. Choose another name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("x", encoding=encoding, newline="")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno not in _NO_ROOM and error.filename != str(draft):
            raise
        remedy = "Free some space" if error.errno in _NO_ROOM else "Close any program that has it open"
        raise UserError(f"Cannot write {path}: {error.strerror}. {remedy} and run again.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_csv(
    path: str | Path,
    columns: Sequence[str],
    records: Iterable[Mapping[str, Any] | Sequence[Any]],
    delimiter: str = ",",
) -> None:
    """Write records (mappings, or values in the columns' order) with an apostrophe before would-be formulas."""
    # Without the byte-order mark Excel reads UTF-8 as the local code page.
    with atomic_write(path, "utf-8-sig") as file:
        file.write(_header(columns, delimiter) + "\r\n")
        writer = csv.writer(file, delimiter=delimiter)
        for record in records:
            values = [record.get(name) for name in columns] if isinstance(record, Mapping) else record
            writer.writerow([f"'{v}" if isinstance(v, str) and _FORMULA.match(v) else v for v in values])


def is_guarded(columns: Sequence[str], header_line: str) -> bool:
    """Whether `write_csv` made this table; in anybody else's, a leading apostrophe belongs to the text.

    A generated dataset is known by its columns, also after a spreadsheet has saved it again. Any other table is
    known by needless quotes around its last column name alone, which change nothing for other readers.
    """
    is_marked = bool(columns) and re.fullmatch(r"\w+", columns[-1]) is not None
    is_marked = is_marked and header_line.rstrip("\r\n") in (_header(columns, ","), _header(columns, "\t"))
    return tuple(columns[: len(DATASET_COLUMNS)]) == DATASET_COLUMNS or is_marked


def _header(columns: Sequence[str], delimiter: str) -> str:
    names = [f"'{name}" if _FORMULA.match(name) and name[0] != "'" else name for name in columns]
    cells = ['"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name for name in names]
    if tuple(columns) != DATASET_COLUMNS and cells[-1] == names[-1]:
        cells[-1] = f'"{names[-1]}"'
    return delimiter.join(cells)


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
