"""Log messages on the terminal."""

import logging
from typing import TextIO

from tqdm import tqdm


class TerminalHandler(logging.StreamHandler[TextIO]):
    """Plain messages that leave progress bars whole. Tracebacks go only to the job's log file."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        tqdm.write(prefix + record.getMessage(), file=self.stream)
