"""Every reply that was paid for, on disk."""

import sqlite3
from pathlib import Path
from typing import Any

from summexp.errors import UserError
from summexp.synthesis.teacher import Finish, Reply

JOURNAL_FILE = "journal.sqlite"
_VERSION = 1
# A commit to the write-ahead log survives a killed process without waiting for the disk. Exclusive locking needs no
# shared memory, which network file systems lack.
_PRAGMAS = ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = NORMAL")
_TABLES = (
    "replies (key BLOB PRIMARY KEY, text TEXT, finish TEXT, input_tokens INTEGER, output_tokens INTEGER)",
    "unfinished_files (sha256 TEXT PRIMARY KEY)",
)


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL_FILE
        try:
            self._database = sqlite3.connect(self._path, isolation_level=None)
        except sqlite3.Error as error:
            raise self._explain(error) from None
        try:
            self._prepare()
        except UserError:
            self.close()
            raise

    def get(self, key: bytes) -> Reply | None:
        row = self._execute("SELECT text, finish, input_tokens, output_tokens FROM replies WHERE key = ?", key)
        return Reply(row[0], Finish(row[1]), row[2], row[3]) if row else None

    def put(self, key: bytes, reply: Reply) -> None:
        values = (key, reply.text, reply.finish.value, reply.input_tokens, reply.output_tokens)
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?)", *values)

    def mark_unfinished(self, sha256: str, unfinished: bool) -> None:
        """Note whether a dataset file is only the start of one, which a later run may replace without keeping."""
        if unfinished:
            self._execute("INSERT OR IGNORE INTO unfinished_files VALUES (?)", sha256)
        else:
            self._execute("DELETE FROM unfinished_files WHERE sha256 = ?", sha256)

    def is_unfinished(self, sha256: str) -> bool:
        return self._execute("SELECT 1 FROM unfinished_files WHERE sha256 = ?", sha256) is not None

    def close(self) -> None:
        self._database.close()

    def _prepare(self) -> None:
        for pragma in _PRAGMAS:
            self._execute(f"PRAGMA {pragma}")
        (version,) = self._execute("PRAGMA user_version")
        if version > _VERSION:
            raise UserError(f"{self._path} is from a newer summexp. Upgrade, or choose another generate.dir.")
        if version == 0:
            for table in _TABLES:
                self._execute(f"CREATE TABLE IF NOT EXISTS {table}")
            self._execute(f"PRAGMA user_version = {_VERSION}")

    def _execute(self, statement: str, *values: object) -> Any:
        try:
            return self._database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.Error) -> UserError:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return UserError(f"Another program has {self._path} open. Close it.")
        if isinstance(error, sqlite3.OperationalError):
            return UserError(f"Cannot write {self._path}: {error}. Free some space, or check the folder's permissions.")
        return UserError(f"{self._path} is damaged: {error}. Move it away, or choose another generate.dir.")
