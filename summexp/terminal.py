"""Messages on the terminal."""

import logging
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress

from tqdm import tqdm

from summexp.errors import is_disk_full
from summexp.redaction import hide

ONCE = "once"  # the attribute that marks a record of `say_once`
_said: set[str] = set()
_arguments: list[str] = []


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
        log.log(level, "%s", message, extra={ONCE: True})


def show(text: str) -> None:
    """Print a command's results. A reader such as `head` may have left, and the work is none the worse for it."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail at its last flush


def can_ask() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask(question: str) -> bool:
    """Only a yes is a yes."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def command_arguments() -> list[str]:
    """Those of the running command, to be stored with its runs."""
    return _arguments[:]


def start_command(arguments: Iterable[str] = ()) -> None:
    """Forget what was said, and hide secrets in the traceback of any error that nothing else handles."""
    _arguments[:] = arguments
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


class LogFile(logging.FileHandler):
    """A job's log. On a full disk it loses lines in silence, since the job itself says that the disk is full."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # from opening the file
            super().emit(record)

    def flush(self) -> None:
        with suppress(OSError):
            super().flush()

    def handleError(self, record: logging.LogRecord) -> None:
        if not is_disk_full(sys.exception()):
            super().handleError(record)
