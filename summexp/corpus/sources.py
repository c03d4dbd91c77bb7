"""From what the user named to tables: folders, formats, and the splits that names imply."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from summexp.corpus import grids, objects
from summexp.corpus.columns import ColumnError, Wanted
from summexp.corpus.settings import HUB_PREFIX, existing_path
from summexp.corpus.table import Record, Table
from summexp.errors import UserError

log = logging.getLogger(__name__)
T = TypeVar("T")

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xlsm")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "dev", "val", "valid", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Written beside data by `task=inspect` and by Hugging Face's library.
_NOT_DATA = ("stats.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


@dataclass(frozen=True)
class Source:
    """A table in which the wanted columns were found."""

    name: str
    records: Iterator[Record]
    keys: list[list[str]]  # for each wanted role
    split: str  # what the name of its file or sheet says
    size: int  # of its file, in bytes
    columns: list[str]


def split_in_name(name: str) -> str:
    """The split in "train-00001", "data.dev" or "ValidationSet"; none in "latest" or "train_test"."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    named = {SPLIT_NAMES[word.lower()] for word in words if word.lower() in SPLIT_NAMES}
    return named.pop() if len(named) == 1 else ""


def files_in(folder: Path) -> list[Path]:
    """Files at any depth, with 2 before 10. Hidden ones and Office's lock files are left out."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$", "__MACOSX"))]
    except OSError as error:
        raise UserError(f"Cannot read the folder {folder}: {error.strerror}. Check its permissions.") from None
    files = []
    for entry in sorted(entries, key=_natural_order):
        if not entry.is_dir():
            files.append(entry)
        elif not (entry.is_symlink() and any(entry.samefile(above) for above in entry.parents)):
            files += files_in(entry)
    return files


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name.casefold()), path.name


def tables_in(folder: Path) -> list[Path]:
    """Of a generation's folder only the dataset counts, never its rejected replies or its earlier datasets."""
    files = files_in(folder)
    generations = {
        file.parent
        for file in files
        if file.name == "journal.sqlite" or (file.name == "rejected.csv" and file.with_name("dataset.csv").exists())
    }
    return [
        file
        for file in files
        if file.suffix.lower() in TABLE_SUFFIXES
        and file.name not in _NOT_DATA
        and all(file == above / "dataset.csv" for above in generations.intersection(file.parents))
    ]


def open_sources(location: str, setting: str, encoding: str, wanted: Wanted, listed: bool = False) -> Iterator[Source]:
    """The tables at `location`. File names give splits in a folder or a list, but not for a file named alone."""
    if location.startswith(HUB_PREFIX):
        tables = list(objects.read_hub(location))
        for table in tables:
            if len(tables) > 1 and not split_in_name(table.part):
                log.warning("%s is left out: it is not train, validation or test.", table.name)
            else:
                yield Source(table.name, table.records, wanted.find(table), split_in_name(table.part), 0, table.columns)
        return
    path = existing_path(location, setting)
    if not path.is_dir():
        yield from _open_file(path, encoding, wanted, split_in_name(path.stem) if listed else "")
        return
    if not (files := tables_in(path)):
        raise UserError(f"{setting}: the folder {path} holds no table ({', '.join(TABLE_SUFFIXES)}).")
    for file in files:
        names = (file.stem, *reversed(file.relative_to(path).parts[:-1]), path.name if listed else "")
        yield from _open_file(file, encoding, wanted, next(filter(None, map(split_in_name, names)), ""))


def _open_file(path: Path, encoding: str, wanted: Wanted, split: str) -> Iterator[Source]:
    """A file's tables. Beside one that has the columns, a cover sheet or the like is passed over."""
    passed_over: list[tuple[str, ColumnError]] = []
    found = False
    for table in _naming_faults(path, _read_file(path, encoding, wanted)):
        try:
            keys = wanted.find(table)
        except ColumnError as error:
            passed_over.append((table.name, error))
            continue
        found = True
        records = _naming_faults(path, table.records)
        yield Source(table.name, records, keys, split_in_name(table.part) or split, path.stat().st_size, table.columns)
    if passed_over and not found:
        raise passed_over[0][1]
    for name, _ in passed_over:
        log.warning("%s is left out: it lacks the columns.", name)


def _read_file(path: Path, encoding: str, wanted: Wanted) -> Iterator[Table]:
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return grids.read_delimited(path, encoding, wanted)
        case ".jsonl" | ".ndjson":
            return objects.read_json_lines(path, encoding, wanted)
        case ".json":
            return objects.read_json(path, encoding, wanted)
        case ".parquet":
            return objects.read_parquet(path)
        case ".xlsx" | ".xlsm":
            return grids.read_workbook(path, wanted)
    raise UserError(f"{path} is not a kind of table that can be read. Save it as one of {', '.join(TABLE_SUFFIXES)}.")


def _naming_faults(path: Path, items: Iterator[T]) -> Iterator[T]:
    try:
        yield from items
    except (UserError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file makes the zip, XML and Parquet readers raise nearly anything
        raise UserError(
            f"Cannot read {path} as a {path.suffix} file ({type(error).__name__}: {error}). It may be damaged, "
            "protected by a password or of another format. Save it again."
        ) from error
