"""The exceptions that reach the user as a plain message."""

import errno
import os

from summexp.redaction import hide

# The system's words, which libraries in Rust and C pass on in errors of their own, and SQLite's.
_NO_ROOM = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")


class UserError(Exception):
    """A problem that the user can fix. Its text names the cause and the remedy."""

    def __str__(self) -> str:
        return hide(super().__str__())


class StoreUnavailableError(UserError):
    """MLflow's store cannot be reached or used at present."""


def is_disk_full(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, came from a write that found no room."""
    while error is not None and not isinstance(error, StoreUnavailableError):  # a server's disk is not this one
        if any(words in str(error) for words in _NO_ROOM):
            return True
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return False
