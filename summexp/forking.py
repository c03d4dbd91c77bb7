"""Use a second core for work that is mostly importing, which threads cannot share."""

import gc
import multiprocessing
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def forked(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `work` in a copy of this process, which must have no threads. Gives a function that waits for its result.

    The temporary files that `work` makes last until the block ends.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def result() -> T:
        try:
            value: T | Exception = receiver.recv()
        except EOFError:  # the copy was killed, perhaps for a lack of memory
            return work()
        if isinstance(value, Exception):
            raise value
        return value

    with receiver, tempfile.TemporaryDirectory(prefix="summexp-") as scratch:
        child = context.Process(target=_answer, args=(work, sender, scratch))
        with sender:
            child.start()
        try:
            yield result
        finally:
            child.kill()
            child.join()


def _answer(work: Callable[[], object], sender: Connection, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, and ends this process
    gc.disable()
    tempfile.tempdir = scratch
    try:
        value = work()
    except Exception as error:
        error.add_note(traceback.format_exc())  # a traceback is not pickled
        value = error
    sender.send(value)
