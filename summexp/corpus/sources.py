"""From what the user named to tables: which files are data, their formats, and their splits."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import TypeVar

from summexp.corpus import grids, objects
from summexp.corpus.columns import ColumnError, Wanted
from summexp.corpus.files import File, files_at
from summexp.corpus.hub import hub_file, hub_tables
from summexp.corpus.paired import paired_tables
from summexp.corpus.settings import HUB_PREFIX, existing_path
from summexp.corpus.split_names import splits_named
from summexp.corpus.table import Table
from summexp.errors import UserError
from summexp.terminal import listing, say_once

log = logging.getLogger(__name__)
T = TypeVar("T")

READERS: dict[str, Callable[[File, Wanted, list[str]], Iterator[Table]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), grids.read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), grids.read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson"), objects.read_json_lines),
    ".json": objects.read_json,
    **dict.fromkeys((".parquet", ".arrow", ".feather"), objects.read_arrow),
}
_PACKED = (".gz", ".bz2", ".xz", ".zip")
# Written beside data by `task=inspect` and by Hugging Face's library.
_NOT_DATA = ("stats.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


@dataclass(frozen=True)
class Source:
    """A table in which the wanted columns were found."""

    table: Table
    keys: list[list[str]]  # for each wanted role
    files: Sequence[File] = ()
    split: str = ""
    named_by: str = ""  # the file, folder or sheet whose name gave the split


def files_of(location: str, setting: str, encoding: str) -> list[File] | None:
    """None for a whole data set on the Hub."""
    if not location.startswith(HUB_PREFIX):
        return files_at(existing_path(location, setting), encoding)
    if not location.lower().endswith((*READERS, *_PACKED, ".txt")):
        return None
    path = hub_file(location)
    return [replace(file, name=file.name.replace(str(path), location)) for file in files_at(path, encoding)]


def is_about_data(file: File) -> bool:
    return file.path.stem.lower() in ("readme", "license", "licence") and file.suffix not in READERS


def report_left_out(names: Collection[str]) -> None:
    if names:
        say_once(log, f"Not read: {listing(names, 10)}.", logging.WARNING)


def open_sources(location: str, files: list[File] | None, wanted: Wanted, split: str = "") -> Iterator[Source]:
    """The tables in the `files_of` a location. `split` is for those to which no name below it gives one."""
    left_out: list[str] = []
    if files is None:
        for table in hub_tables(location, left_out):
            yield Source(table, wanted.find(table), (), table.split, table.part)
    elif len(files) == 1 and _is_alone(location):
        yield from _sources(_read(files[0], wanted, left_out), files, wanted, split, PurePath(location).name, left_out)
    else:
        yield from _open_folder(location, files, wanted, split, left_out)
    report_left_out(left_out)


def _is_alone(location: str) -> bool:
    return location.startswith(HUB_PREFIX) or not existing_path(location, "").is_dir()


def _open_folder(location: str, files: list[File], wanted: Wanted, split: str, left_out: list[str]) -> Iterator[Source]:
    files = _without_by_products(files)
    tables = [file for file in files if file.suffix in READERS and file.path.name not in _NOT_DATA]
    units = [(file.path, [file], partial(_read, file, wanted, left_out)) for file in tables]
    for path, pair, table in paired_tables((file for file in files if file.suffix not in READERS), wanted):
        units.append((path, pair, partial(iter, [table])))
    if not units:
        raise UserError(
            f"{location} holds no table ({', '.join(READERS)}) and no pairs of text files. If documents and summaries "
            "lie in two folders, or in files that differ in their endings, give those names to data.columns.document "
            "and data.columns.summary."
        )
    siblings = defaultdict(set)
    for path, _, _ in units:
        for step in (path, *path.parents[:-1]):
            siblings[step.parent].add(step.name)
    named = {folder: splits_named_in(names) for folder, names in siblings.items()}
    unread = dict.fromkeys(file.name for file in files)
    for path, its_files, read in units:
        steps = [(named[step.parent].get(step.name), step.name) for step in (path, *path.parents[:-1])]
        if all(found is not None for found, _ in steps):
            its_split, name = next(((found, name) for found, name in steps if found), (split, PurePath(location).name))
            yield from _sources(read(), its_files, wanted, its_split, name.replace("*.txt", "*"), left_out)
            for file in its_files:
                unread.pop(file.name, None)
    left_out += unread


def splits_named_in(names: Collection[str], chosen: bool = False) -> dict[str, str]:
    """`splits_named` for the names of files and folders."""
    stems = {name: _stem(name) for name in names}
    splits = splits_named(stems.values(), chosen)
    return {name: splits[stem] for name, stem in stems.items() if stem in splits}


def _stem(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return _stem(stem) if f".{suffix.lower()}" in (*READERS, *_PACKED, ".txt") else name


def _without_by_products(files: list[File]) -> list[File]:
    """Of a generation's folder only the dataset is data, and of a `save_to_disk` folder only the shards."""
    paths = {file.path for file in files}
    generations = {
        path.parent
        for path in paths
        if path.name == "journal.sqlite" or (path.name == "rejected.csv" and path.with_name("dataset.csv") in paths)
    }
    has_arrow = any(file.suffix == ".arrow" for file in files)
    return [
        file
        for file in files
        if not is_about_data(file)
        and not (has_arrow and (file.path.name in _NOT_DATA or file.path.match("cache-*.arrow")))
        and not (generations and any(file.path != top / "dataset.csv" for top in generations & {*file.path.parents}))
    ]


def _read(file: File, wanted: Wanted, left_out: list[str]) -> Iterator[Table]:
    if not (reader := READERS.get(".csv" if file.suffix == ".txt" else file.suffix)):
        raise UserError(f"{file.name} is not a kind of table that can be read. Save it as one of {', '.join(READERS)}.")
    for table in _naming_faults(file, reader(file, wanted, left_out)):
        yield replace(table, records=_naming_faults(file, table.records))


def _sources(
    tables: Iterator[Table], files: list[File], wanted: Wanted, split: str, named_by: str, left_out: list[str]
) -> Iterator[Source]:
    """Beside a table that has the columns, a cover sheet or the like is passed over."""
    passed_over: dict[str, ColumnError] = {}
    found = False
    for table in tables:
        try:
            keys = wanted.find(table)
        except ColumnError as error:
            passed_over[table.name] = error
            continue
        found = True
        yield Source(table, keys, files, table.split or split, table.part if table.split else named_by)
    if passed_over and not found:
        raise next(iter(passed_over.values()))
    left_out += passed_over if found else [f"{file.name} (empty)" for file in files]


def _naming_faults(file: File, items: Iterator[T]) -> Iterator[T]:
    try:
        yield from items
    except (UserError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file makes the zip, XML and Parquet readers raise nearly anything
        raise UserError(
            f"Cannot read {file.name} as a {file.suffix} file ({type(error).__name__}: {error}). It may be damaged, "
            "protected by a password or of another format. Save it again."
        ) from error
