"""Documents to summarize, one at a time, in the order given."""

import logging
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path

from summexp.corpus.columns import ID_KEYS, Wanted
from summexp.corpus.lines import read_text, tidy
from summexp.corpus.reading import document_of
from summexp.corpus.settings import HUB_PREFIX, DataSettings, existing_path
from summexp.corpus.sources import TABLE_SUFFIXES, files_in, open_sources
from summexp.errors import UserError

log = logging.getLogger(__name__)

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", "")
_NOT_PLAIN_TEXT = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".xls", ".ods", ".zip", ".gz")


@dataclass(frozen=True, slots=True)
class Document:
    id: str  # a file's name, a table's id, or else the row's number
    text: str  # may be empty, so that results line up with the input
    summary: str = ""  # the first that its row already has
    columns: Mapping[str, str] = field(default_factory=dict)  # all of its row, as written; empty for a text file


def is_standard_stream(location: str | None) -> bool:
    return location is None or location == "-"


def iter_documents(input: str | None, settings: DataSettings) -> Iterator[Document]:
    """A text file or standard input is one document; a folder has one for each text file, a table for each row.

    The first is read at once, so that a wrong path or column is reported before a model is loaded.
    """
    documents = _documents(input, settings)
    if not (first := list(islice(documents, 1))):
        raise UserError(f"input: there are no documents in {input}.")
    return chain(first, documents)


def _documents(input: str | None, settings: DataSettings) -> Iterator[Document]:
    if input is None or is_standard_stream(input):
        if sys.stdin.isatty():
            log.info("Type or paste a document and end it with Ctrl-D, or run again with input=FILE.")
        if not (text := tidy(read_text(None, settings.encoding))):
            raise UserError("Standard input is empty. Pipe a document in, or set input=FILE.")
        yield Document("stdin", text)
        return
    if not input.startswith(HUB_PREFIX) and (files := _text_files(existing_path(input, "input"))):
        for name, file in files.items():
            yield Document(name, tidy(read_text(file, settings.encoding)))
        return
    numbers = count(1)
    wanted = Wanted(settings.columns, ("document",))
    for source in open_sources(input, "input", settings.encoding, wanted):
        summary = [key for key in wanted.summary_in(source.columns) if key not in source.keys[0]]
        for record, number in zip(source.records, numbers, strict=False):
            text = document_of(record, source.keys[0])
            yield Document(record.text(*ID_KEYS) or str(number), text, record.text(*summary), record.as_written())


def _text_files(path: Path) -> dict[str, Path]:
    """The text files at `path` by id, or none if it is a table or a folder of tables."""
    if not path.is_dir():
        if path.suffix.lower() in _NOT_PLAIN_TEXT:
            raise UserError(f"input: {path} is not plain text. Save it as .txt, or a table as .csv or .xlsx.")
        return {} if path.suffix.lower() in TABLE_SUFFIXES else {tidy(path.name): path}
    files = files_in(path)
    texts = [file for file in files if file.suffix.lower() in TEXT_SUFFIXES]
    has_tables = any(file.suffix.lower() in TABLE_SUFFIXES for file in files)
    if has_tables and all(file.stem.lower() in ("readme", "license", "licence") for file in texts):
        return {}
    if not texts:
        raise UserError(f"input: the folder {path} holds no text files (.txt, .md) and no tables.")
    if others := sorted({file.suffix.lower() for file in files} - set(TEXT_SUFFIXES)):
        log.warning("Left out %d file(s) that are not text: %s.", len(files) - len(texts), ", ".join(others))
    return {tidy(file.relative_to(path).as_posix()): file for file in texts}
