"""Messages on the terminal."""

import logging
from typing import TextIO

from tqdm import tqdm


def printable(text: str) -> str:
    """Text from users' data or from a server, which must not be able to send the terminal commands."""
    return "".join(character if character.isprintable() else " " for character in text)


class TerminalHandler(logging.StreamHandler[TextIO]):
    """Plain messages that leave progress bars whole. Tracebacks go only to the job's log file."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        lines = (prefix + record.getMessage()).split("\n")
        tqdm.write("\n".join(map(printable, lines)), file=self.stream)
