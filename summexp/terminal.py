"""Messages on the terminal."""

import logging
import sys
import traceback
from collections.abc import Iterable

from tqdm import tqdm

from summexp.redaction import hide

_said: set[str] = set()


def printable(text: str) -> str:
    """Text from users' data or from a server, which must not be able to send the terminal commands."""
    return "".join(character if character.isprintable() else " " for character in text)


def listing(names: Iterable[str], most: int = 6) -> str:
    """The first names, and how many more there are."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def say_once(log: logging.Logger, message: str, level: int = logging.INFO) -> None:
    """Log what every job of a sweep would repeat only the first time since `start_command`."""
    if message not in _said:
        _said.add(message)
        log.log(level, "%s", message)


def start_command() -> None:
    """Forget what was said, and hide secrets in the traceback of any error that nothing else handles."""
    _said.clear()
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = lambda *error: print(
            hide("".join(traceback.format_exception(*error))), end="", file=sys.stderr
        )


class TerminalHandler(logging.Handler):
    """Plain messages that leave progress bars whole. Tracebacks go only to the job's log file."""

    def __init__(self, stream: object = None) -> None:
        """Hydra's own settings give every console handler a stream."""
        super().__init__()

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        lines = (prefix + hide(record.getMessage())).split("\n")
        tqdm.write("\n".join(map(printable, lines)), file=sys.stderr)  # which a job replaces while it runs
