"""The files at a place that the user named, with folders and archives opened up."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from summexp.errors import UserError

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HIDDEN = (".", "~$", "__MACOSX")  # the second marks Office's lock files


@dataclass(frozen=True)
class File:
    name: str  # for messages
    path: PurePath  # below the place that was named, and as it would be called when unpacked
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int = 0
    encoding: str = "utf-8"

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def paths_in(folder: Path) -> Iterator[Path]:
    """The files that are not hidden, at any depth."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(_HIDDEN)]
    except OSError as error:
        raise UserError(f"Cannot read the folder {folder}: {error.strerror}. Check its permissions.") from None
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not (entry.is_symlink() and any(entry.samefile(above) for above in entry.parents)):
            yield from paths_in(entry)


def files_at(place: Path, encoding: str) -> list[File]:
    """In the order of their names, with 2 before 10."""
    root, paths = (place, paths_in(place)) if place.is_dir() else (place.parent, iter([place]))
    files = [_unpacked(file, encoding) for path in paths for file in _members(path, path.relative_to(root))]
    return sorted(files, key=lambda file: [_natural_order(part) for part in file.path.parts])


def _natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name


def _members(path: Path, below: PurePath) -> Iterator[File]:
    if path.suffix.lower() != ".zip":
        yield File(str(path), below, lambda: path.open("rb"), path.stat().st_size if path.exists() else 0)
        return
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read the archive {path} ({error}). It may be damaged. Save it again.") from None
    for member in archive.infolist():
        parts = [part for part in re.split(r"[/\\]", member.filename) if part.strip(".")]
        if not member.is_dir() and not any(part.startswith(_HIDDEN) for part in parts):
            inner = below.with_suffix("").joinpath(*parts)
            yield File(f"{path}/{member.filename}", inner, partial(archive.open, member), member.file_size)


def _unpacked(file: File, encoding: str) -> File:
    if decompress := _DECOMPRESSORS.get(file.suffix):
        return File(file.name, file.path.with_suffix(""), partial(_through, decompress, file), file.size, encoding)
    return replace(file, encoding=encoding)


@contextmanager
def _through(decompress: Callable[..., Any], file: File) -> Iterator[IO[bytes]]:
    with file.open() as packed, decompress(packed) as unpacked:
        yield unpacked
