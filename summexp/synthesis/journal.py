"""Every reply that was paid for, and every batch that is under way, on disk."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from summexp.errors import UserError
from summexp.synthesis.teacher import Finish, Reply

JOURNAL_FILE = "journal.sqlite"
# A commit to the write-ahead log survives a killed process without waiting for the disk. Exclusive locking needs no
# shared memory, which network file systems lack.
_PRAGMAS = ("locking_mode = EXCLUSIVE", "journal_mode = WAL", "synchronous = NORMAL")
# The statements that lead from each version to the next, starting with an empty file.
_MIGRATIONS = (
    (
        "CREATE TABLE IF NOT EXISTS replies "
        "(key BLOB PRIMARY KEY, text TEXT, finish TEXT, input_tokens INTEGER, output_tokens INTEGER)",
        "CREATE TABLE IF NOT EXISTS unfinished_files (sha256 TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE replies ADD COLUMN usd REAL",
        "CREATE TABLE batches (label TEXT PRIMARY KEY, teacher TEXT, keys TEXT, created REAL, id TEXT, missed INTEGER)",
        "CREATE TABLE scores (key BLOB PRIMARY KEY, score REAL)",
    ),
)


@dataclass(frozen=True)
class Batch:
    label: str  # chosen here, and given to the service with the requests
    teacher: list[object]  # its `identity`
    keys: list[bytes]
    created: float
    id: str = ""  # the service's; empty until it has answered
    missed: bool = False  # the service has once denied knowing it


class Journal:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, the journal is empty and stays in memory."""
        self._path = folder / JOURNAL_FILE if folder else ":memory:"
        try:
            self._database = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._explain(error) from None
        try:
            self._prepare()
        except UserError:
            self.close()
            raise

    def get(self, key: bytes) -> Reply | None:
        rows = self._execute("SELECT text, finish, input_tokens, output_tokens, usd FROM replies WHERE key = ?", key)
        return Reply(rows[0][0], Finish(rows[0][1]), *rows[0][2:]) if rows else None

    def put(self, key: bytes, reply: Reply) -> None:
        values = (key, reply.text, reply.finish.value, reply.input_tokens, reply.output_tokens, reply.usd)
        self._execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?)", *values)

    def set_cost(self, key: bytes, usd: float) -> None:
        """Price a reply that was stored without a price."""
        self._execute("UPDATE replies SET usd = ? WHERE key = ?", usd, key)

    def total_cost(self) -> float:
        return float(self._execute("SELECT total(usd) FROM replies")[0][0])

    def get_score(self, key: bytes) -> float | None:
        rows = self._execute("SELECT score FROM scores WHERE key = ?", key)
        return rows[0][0] if rows else None

    def put_score(self, key: bytes, score: float) -> None:
        self._execute("INSERT OR REPLACE INTO scores VALUES (?, ?)", key, score)

    def batches(self, teacher: list[object]) -> list[Batch]:
        statement = "SELECT label, keys, created, id, missed FROM batches WHERE teacher = ? ORDER BY created"
        return [
            Batch(label, teacher, [bytes.fromhex(key) for key in keys.split()], created, batch_id, bool(missed))
            for label, keys, created, batch_id, missed in self._execute(statement, json.dumps(teacher))
        ]

    def put_batch(self, batch: Batch) -> None:
        keys = " ".join(key.hex() for key in batch.keys)
        values = (batch.label, json.dumps(batch.teacher), keys, batch.created, batch.id, batch.missed)
        self._execute("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?)", *values)
        self._execute("PRAGMA wal_checkpoint")  # waits for the disk, since a lost record costs a whole batch

    def remove_batch(self, batch: Batch) -> None:
        self._execute("DELETE FROM batches WHERE label = ?", batch.label)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What the block writes is kept whole or not at all."""
        self._execute("BEGIN")
        try:
            yield
            self._execute("COMMIT")
        finally:
            self._database.rollback()

    def mark_unfinished(self, sha256: str, unfinished: bool) -> None:
        """Note whether a dataset file is only the start of one, which a later run may replace without keeping."""
        if unfinished:
            self._execute("INSERT OR IGNORE INTO unfinished_files VALUES (?)", sha256)
        else:
            self._execute("DELETE FROM unfinished_files WHERE sha256 = ?", sha256)

    def is_unfinished(self, sha256: str) -> bool:
        return bool(self._execute("SELECT 1 FROM unfinished_files WHERE sha256 = ?", sha256))

    def close(self) -> None:
        self._database.close()

    def _prepare(self) -> None:
        for pragma in _PRAGMAS:
            self._execute(f"PRAGMA {pragma}")
        [(version,)] = self._execute("PRAGMA user_version")
        if version > len(_MIGRATIONS):
            raise UserError(f"{self._path} is from a newer summexp. Upgrade, or choose another generate.dir.")
        for number, statements in enumerate(_MIGRATIONS[version:], version + 1):
            with self.transaction():
                for statement in (*statements, f"PRAGMA user_version = {number}"):
                    self._execute(statement)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _explain(self, error: sqlite3.Error) -> UserError:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return UserError(f"Another program has {self._path} open. Close it.")
        if isinstance(error, sqlite3.OperationalError):
            return UserError(f"Cannot write {self._path}: {error}. Free some space, or check the folder's permissions.")
        return UserError(f"{self._path} is damaged: {error}. Move it away, or choose another generate.dir.")
