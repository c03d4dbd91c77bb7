"""Sends what native libraries write to standard error to the job's log, so that the terminal stays quiet."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import IO

log = logging.getLogger("summexp.native")


@contextmanager
def native_output_to(path: Path | None) -> Iterator[None]:
    """Python's own messages still reach the terminal. Without a log, the rest shows with `hydra.verbose=true`."""
    sys.stderr.flush()
    with ExitStack() as stack:
        sink: IO[bytes]
        if path:
            sink = stack.enter_context(path.open("ab"))
        else:
            sink = stack.enter_context(tempfile.TemporaryFile())
            stack.callback(_replay, sink)
        terminal = stack.enter_context(
            os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
        )
        stack.callback(os.dup2, terminal.fileno(), 2)
        os.dup2(sink.fileno(), 2)
        with redirect_stderr(terminal):
            yield


def _replay(sink: IO[bytes]) -> None:
    sink.seek(0)
    log.debug("%s", sink.read().decode(errors="replace"))
