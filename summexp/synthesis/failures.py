"""What a teacher's failures mean."""

import email.utils
import math
import re
import time
from collections.abc import Mapping, Set

# What reading a 200 raises when its body is not JSON or has another shape.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
SYSTEM_TURN = "a system turn"

_REFUSAL = re.compile(
    r"unsupported|not (?:be )?(?:support|permit|allow|enabl)|unknown (?:name|field|param)|unrecogni[sz]ed|unexpected"
    r"|extra_forbidden|must alternate",
    re.IGNORECASE,
)
_PARAMETERS = {
    "max_tokens": r"\bmax_tokens\b",
    "max_completion_tokens": r"\bmax_completion_tokens\b",
    "seed": r"\bseed\b",
    "temperature": r"\btemperature\b",
    SYSTEM_TURN: r"\bsystem\b|developer instruction|roles must alternate",
}


class TeacherError(Exception):
    """The text may come from the server, so it must pass through `Key.hide` before anybody sees it."""


class FatalError(TeacherError):
    """No request can succeed until the user acts."""


class NotFoundError(FatalError):
    pass


class BadRequestError(TeacherError):
    """The server will not take this request, though it may take others."""


class ForbiddenError(BadRequestError):
    """Either this prompt was flagged or the key may do nothing. Only another request can tell which."""


class TransientError(TeacherError):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnreachableError(TransientError):
    pass


class OverloadedError(TransientError):
    pass


class RateLimitError(TransientError):
    pass


def error_for(status: int, message: str, retry_after: float | None, key_variable: str) -> TeacherError:
    said = f"HTTP {status}: {message}"
    if status == 401:
        return key_error(said, key_variable)
    if status == 402:
        return FatalError(f"The teacher's account is out of credit ({said}). Add credit.")
    if status == 403:
        return ForbiddenError(said)
    if status in (404, 405) or 300 <= status < 400:
        return NotFoundError(
            f"The teacher has no such model or address ({said}). Check teacher.model and teacher.base_url."
        )
    if status == 429:
        # OpenAI answers so when one request exceeds the tokens of a whole minute, which no wait can cure.
        return BadRequestError(said) if "Request too large" in message else RateLimitError(said, retry_after)
    if status in (498, 503, 529):  # 498 is Groq's and 529 Anthropic's
        return OverloadedError(said, retry_after)
    if status in (408, 409, 425, 499) or status >= 500:
        return TransientError(said, retry_after)
    return BadRequestError(said)


def key_error(said: object, key_variable: str) -> FatalError:
    return FatalError(f"The teacher refused the key ({said}). Put a valid key in {key_variable}.")


def quota_error(message: str) -> FatalError:
    return FatalError(
        f"The teacher's daily quota or credit is spent ({message}). Wait for its renewal, or have it raised."
    )


def refused_parameter(error: TeacherError, omitted: Set[str]) -> str | None:
    """The parameter that the error says the server does not take, other than those already omitted."""
    message = str(error)
    if isinstance(error, FatalError | RateLimitError) or not _REFUSAL.search(message):
        return None
    named = (name for name, pattern in _PARAMETERS.items() if re.search(pattern, message, re.IGNORECASE))
    return next((name for name in named if name not in omitted), None)


def retry_after_header(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
