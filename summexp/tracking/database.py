"""The SQLite file behind a local store: made whole or not at all, repaired, and followed when its folder moves."""

import atexit
import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

log = logging.getLogger(__name__)
T = TypeVar("T")

SQLITE = "sqlite:///"


def is_writable(path: Path) -> bool:
    return all(os.access(place, os.W_OK) for place in (path, path.parent) if place.exists())


def open_database(path: Path, connect: Callable[[str], T]) -> T:
    """`connect` takes an address, and makes MLflow's tables there if they are missing. Hold the file's lock.

    MLflow makes them in dozens of steps and cannot go on from one that was interrupted. So it works on a scratch
    file, which is then copied in one transaction.
    """
    if not _tables(path):
        _create(path, connect)
    try:
        return connect(f"{SQLITE}{path}")
    except Exception:
        tables = _tables(path)
        if tables.isdisjoint({"experiments", "_alembic_tmp_experiments"}) or any(
            _query(path, f"SELECT 1 FROM {name} LIMIT 1") for name in tables & {"runs", "_alembic_tmp_runs"}
        ):
            raise
    kept = shutil.copyfile(path, f"{path}.unfinished")
    _create(path, connect)
    log.warning("%s was left unfinished and held no run, so it was made again. The old file is %s.", path, kept)
    return connect(f"{SQLITE}{path}")


def follow_moved_folder(path: Path) -> Path:
    """MLflow records absolute paths and cannot change them, so a renamed or copied folder would lose its files.

    Gives the file to read: `path`, or a corrected copy if that cannot be written.
    """
    moves = []
    for number, old in _query(path, "SELECT experiment_id, artifact_location FROM experiments"):
        new = path.parent / "mlruns" / str(number)
        old_path = Path(url2pathname(urlsplit(old).path) if old.startswith("file:") else old)
        if old_path.parts[-2:] == new.parts[-2:] and new.is_dir() and old_path != new:
            moves.append({"number": number, "old": old, "new": str(new)})
    if not moves:
        return path
    target = path
    if not is_writable(path):
        target = Path(tempfile.mkdtemp(prefix="summexp-"), path.name)
        atexit.register(shutil.rmtree, target.parent, ignore_errors=True)
        _copy(path, target)
    with closing(_connection(target)) as database, database:
        database.executemany("UPDATE experiments SET artifact_location = :new WHERE experiment_id = :number", moves)
        database.executemany(
            "UPDATE runs SET artifact_uri = replace(artifact_uri, :old, :new) WHERE experiment_id = :number", moves
        )
    if target != path:
        target.chmod(0o400)  # a write to the copy would be lost
    return target


def _create(path: Path, connect: Callable[[str], object]) -> None:
    with tempfile.TemporaryDirectory(prefix="summexp-", ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, path.name)
        connect(f"{SQLITE}{draft}")
        _copy(draft, path)


def _copy(source: Path, target: Path) -> None:
    with closing(_connection(source)) as read, closing(_connection(target)) as written:
        read.backup(written)


def _tables(path: Path) -> set[str]:
    rows = _query(path, "SELECT name FROM sqlite_master WHERE type = 'table'") if path.exists() else []
    return {name for (name,) in rows}


def _query(path: Path, statement: str) -> list[tuple[str, ...]]:
    with closing(_connection(path)) as database:
        return database.execute(statement).fetchall()


def _connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=60)
