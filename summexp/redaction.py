"""Keeps passwords and keys out of everything that is shown or stored.

A secret is known by its place in an address, or by being the value of an environment variable that holds one.
"""

import logging
import os
import re
from urllib.parse import quote, unquote

MASK = "***"
_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|PASSWORD|PASSWD|SECRET|SECRET_KEY)$")
# People leave `#`, `/` and `@` unescaped in a password, so it runs to the last `@`, and no URL parser will do.
PASSWORD_IN_ADDRESS = re.compile(r"(://(?!\[[\da-fA-F:]+\])[^\s:/]{0,200}:)(\S{1,1000})(?=@)")
_IN_QUERY = re.compile(
    r"([?&;](?:[\w-]{0,30}(?:password|passwd|pwd|secret|token|api[_-]?key|signature)|key|sig|odbc_connect)=)([^\s&'\"]+)",
    re.IGNORECASE,
)
_SHORTEST = 4
_SHORTEST_UNMISTAKABLE = 12  # a shorter password may also be an ordinary word or a part of an id


def hide_in_value(text: str) -> str:
    """For text that is read back, such as a setting or a tag, which must not change by a coincidence."""
    return _hide(text, _SHORTEST_UNMISTAKABLE)


def hide(text: str) -> str:
    """For messages."""
    return _hide(text, _SHORTEST)


def holds_secret(value: str) -> bool:
    return hide_in_value(value) != value or bool(PASSWORD_IN_ADDRESS.search("".join(value.split())))


def without_credentials(text: str) -> str:
    """Hides only what addresses hold, so that the result does not depend on the environment."""
    for pattern in (PASSWORD_IN_ADDRESS, _IN_QUERY):
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def _hide(text: str, shortest: int) -> str:
    for secret in sorted(_known_secrets(), key=len, reverse=True):
        if len(secret) >= _SHORTEST_UNMISTAKABLE:
            text = text.replace(secret, MASK)
        elif len(secret) >= shortest and secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return without_credentials(text)


def _known_secrets() -> set[str]:
    secrets = set()
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and value.lower() not in ("true", "false", "none"):
            secrets.add(value.strip())
        elif "://" in value:
            for pattern in (PASSWORD_IN_ADDRESS, _IN_QUERY):
                for _, escaped in pattern.findall(value.replace(" ", "%20")):
                    # A parser that stumbles on a password reports a piece of it as the host or the port.
                    secrets |= {escaped, unquote(escaped), *re.split(r"[/#?@:]|%20", escaped)}
    return secrets | {quote(secret, safe="", errors="replace") for secret in secrets}


class Formatter(logging.Formatter):
    """For log files. It also covers tracebacks."""

    def format(self, record: logging.LogRecord) -> str:
        return hide(super().format(record))
