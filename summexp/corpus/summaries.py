"""Where `task=summarize` puts its results."""

import io
import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from summexp.corpus.documents import Document, is_standard_stream
from summexp.corpus.files import paths_in
from summexp.corpus.settings import HUB_PREFIX, local_path
from summexp.corpus.writing import atomic_write, write_csv
from summexp.errors import UserError

_SUFFIXES = (".txt", ".csv", ".tsv", ".jsonl")
_COLUMNS = ("id", "document", "summary")


def check_output(input: str | None, output: str | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would touch the input."""
    if output is None or is_standard_stream(output):
        return
    target = _target(output)
    if input is None or is_standard_stream(input):
        with suppress(OSError):  # there is no such file yet, or standard input is not a file
            if os.path.samestat(os.fstat(sys.stdin.fileno()), target.stat()):
                raise UserError(f"output={output} is the file on standard input. Choose another name.")
    elif not input.startswith(HUB_PREFIX) and lies_within(target, local_path(input)):
        raise UserError(f"output={output} is the input or lies among it. Choose a place outside {input}.")


def lies_within(path: Path, source: Path) -> bool:
    """Whether `path` is `source` or is in that folder, by whatever name or link."""
    if not source.exists():
        return False
    files = list(paths_in(source)) if source.is_dir() else []
    inputs = {source, *files, *(file.parent for file in files)}
    places = {Path(os.path.realpath(path)), Path(os.path.realpath(path.parent))}
    places |= {above for place in places for above in place.parents}
    return not _identities(inputs).isdisjoint(_identities(places))


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in paths if path.exists())}


def _target(output: str) -> Path:
    target = local_path(output)
    if target.suffix.lower() not in _SUFFIXES or target.is_dir():
        raise UserError(
            f"output={output} must be a file whose name ends in {', '.join(_SUFFIXES)}. "
            "Without it, summaries go to standard output."
        )
    return target


def write_summaries(pairs: Iterable[tuple[Document, str]], output: str | None) -> None:
    """Standard output and .txt get one line for each document; tables get its id, its text and the summary."""
    lines = (" ".join(summary.split()) + "\n" for _, summary in pairs)
    if output is None or is_standard_stream(output):
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows would refuse most of the world's letters
        for line in lines:
            print(line, end="", flush=True)
        return
    target = _target(output)
    suffix = target.suffix.lower()
    records = (dict(zip(_COLUMNS, (document.id, document.text, summary), strict=True)) for document, summary in pairs)
    if suffix in (".csv", ".tsv"):
        write_csv(target, _COLUMNS, records, "\t" if suffix == ".tsv" else ",")
        return
    with atomic_write(target) as file:
        file.writelines(lines if suffix == ".txt" else (json.dumps(r, ensure_ascii=False) + "\n" for r in records))
