"""Documents to summarize, one at a time, in the order given."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import PurePath

from summexp.corpus.columns import ID_KEYS, Wanted, spelled
from summexp.corpus.files import File
from summexp.corpus.lines import read_text, tidy
from summexp.corpus.paired import TEXT_SUFFIXES
from summexp.corpus.reading import document_of, references_of
from summexp.corpus.settings import DataSettings
from summexp.corpus.sources import READERS, files_of, is_about_data, open_sources, report_left_out
from summexp.errors import UserError
from summexp.terminal import listing, say_once

log = logging.getLogger(__name__)

_NOT_PLAIN_TEXT = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".xls", ".ods", ".tar", ".tgz", ".7z", ".zst")


@dataclass(frozen=True, slots=True)
class Document:
    id: str  # a file's name, a table's id, or else the row's number
    text: str  # may be empty, so that results line up with the input
    summary: str = ""  # the first that its row already has
    columns: Mapping[str, str] = field(default_factory=dict)  # all of its row, as written; empty for a text file
    split: str = ""  # the one that the name of its file, folder or sheet gives


def is_standard_stream(location: str | None) -> bool:
    return location is None or location == "-"


def iter_documents(input: str | None, settings: DataSettings) -> Iterator[Document]:
    """A text file or standard input is one document; a folder has one for each text file, a table for each row.

    The first is read at once, so that a wrong path or column is reported before a model is loaded.
    """
    documents = _standard_input(settings) if input is None or is_standard_stream(input) else _at(input, settings)
    if not (first := list(islice(documents, 1))):
        raise UserError(f"input: there are no documents in {input}.")
    return chain(first, documents)


def _standard_input(settings: DataSettings) -> Iterator[Document]:
    if sys.stdin.isatty():
        log.info("Type or paste a document and end it with Ctrl-D, or run again with input=FILE.")
    file = File("Standard input", PurePath(), lambda: os.fdopen(os.dup(sys.stdin.fileno()), "rb"), 0, settings.encoding)
    if not (text := tidy(read_text(file))):
        raise UserError("Standard input is empty. Pipe a document in, or set input=FILE.")
    yield Document("stdin", text)


def _at(input: str, settings: DataSettings) -> Iterator[Document]:
    files = files_of(input, "input", settings.encoding)
    if files is None or not (texts := _text_files(input, files)):
        yield from _rows(input, files, settings)
        return
    report_left_out([file.name for file in files if file.suffix not in TEXT_SUFFIXES and len(files) > 1])
    say_once(log, f"Reading {input}: {len(texts):,} text file(s), each as one document.")
    for file in texts:
        yield Document(tidy(file.path.as_posix()), tidy(read_text(file)))


def _text_files(input: str, files: list[File]) -> list[File]:
    """Those that are one document each. There are none if the documents lie in tables."""
    texts = [file for file in files if file.suffix in TEXT_SUFFIXES]
    if any(file.suffix in READERS for file in files) and all(map(is_about_data, texts)):
        return []
    if not texts and (len(files) != 1 or files[0].suffix in _NOT_PLAIN_TEXT):
        raise UserError(f"input: {input} is not plain text or a table. Save text as .txt, and a table as .csv.")
    return texts or files


def _rows(input: str, files: list[File] | None, settings: DataSettings) -> Iterator[Document]:
    wanted = Wanted(settings.columns, ("document",))
    where = f"{input} ({listing(str(file.path) for file in files)})" if files and len(files) > 1 else input
    number = 0
    for source in open_sources(input, files, wanted):
        say_once(log, f"Reading {where}: a document in each row, from {spelled(source.table, source.keys[0])}.")
        summary_keys = [key for key in wanted.summary_in(source.table.columns) if key not in source.keys[0]]
        blanks = 0
        for record in source.table.records:
            # An empty row keeps its place, unless only empty rows follow it.
            if record.is_blank:
                blanks += 1
                continue
            yield from (Document(str(number + blank + 1), "") for blank in range(blanks))
            number, blanks = number + blanks + 1, 0
            try:
                summary = "".join(references_of(record, summary_keys, settings.summary_list)[:1])
            except UserError:  # it is not needed, so it may hold anything
                summary = ""
            text = document_of(record, source.keys[0])
            yield Document(record.text(*ID_KEYS) or str(number), text, summary, record.as_written(), source.split)
