"""The one interface to a model that writes, and what its failures mean."""

import email.utils
import enum
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from summexp.errors import UserError

CHARS_PER_TOKEN = 4
TERMS_SCHEMA = {
    "type": "object",
    # Without a minimum, a small model closes the list after one term.
    "properties": {"terms": {"type": "array", "items": {"type": "string"}, "minItems": 5}},
    "required": ["terms"],
    "additionalProperties": False,
}


@dataclass(frozen=True, slots=True)
class Request:
    instruction: str
    prompt: str
    temperature: float
    seed: int  # also tells a second try from the first
    wants_terms: bool = False  # structured output that follows TERMS_SCHEMA


class Finish(enum.StrEnum):
    """How a reply ended. The journal stores these values."""

    WHOLE = "whole"
    CUT_OFF = "cut_off"
    BLOCKED = "blocked"
    FAILED = "failed"  # a working server kept failing on this one request; the text is its complaint


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Finish
    input_tokens: int = 0
    output_tokens: int = 0


class Teacher(Protocol):
    key: str

    async def send(self, request: Request) -> Reply:
        """One attempt, with no retry or timeout of its own. Raises a `TeacherError`."""

    async def close(self) -> None: ...


class TeacherError(Exception):
    """The text may come from the server, so it must pass through `hide_key` before anybody sees it."""


class FatalError(TeacherError):
    """No request can succeed until the user acts."""


class BadRequestError(TeacherError):
    """The server will not take this request, though it may take others."""


class TransientError(TeacherError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnreachableError(TransientError):
    pass


class RateLimitError(TransientError):
    pass


# What reading a 200 raises when its body is not JSON or has another shape.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def error_for(status: int, message: str, retry_after: float | None, key_variable: str) -> TeacherError:
    said = f"HTTP {status}: {message}"
    if status in (401, 403):
        return FatalError(f"The teacher refused the key ({said}). Put a valid key in {key_variable}.")
    if status == 402:
        return FatalError(f"The teacher's account is out of credit ({said}). Add credit.")
    if status in (404, 405) or 300 <= status < 400:
        return FatalError(
            f"The teacher has no such model or address ({said}). Check teacher.model and teacher.base_url."
        )
    if status == 429:
        return RateLimitError(said, retry_after)
    if status in (408, 409, 425, 499) or status >= 500:
        return TransientError(said, retry_after)
    return BadRequestError(said)


def quota_error(message: str) -> FatalError:
    return FatalError(
        f"The teacher's daily quota or credit is spent ({message}). Wait for its renewal, or have it raised."
    )


def retry_after_header(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None


def read_key(*variables: str) -> tuple[str, str]:
    """The first of the variables that is set and its value; if none is, the last one and an empty key."""
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise UserError(f"{variable} has a line break or a character that no key has. Copy the key again.")
            return variable, key
    return variables[-1], ""


def hide_key(text: str, key: str) -> str:
    # Local servers are given "keys" such as "none" or "ollama", which are ordinary words.
    return text.replace(key, "<key>") if len(key) >= 8 else text
