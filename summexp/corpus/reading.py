"""Rows from the user's files or the starter set."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from summexp.corpus.columns import DOC_TYPE_KEYS, ID_KEYS, Wanted
from summexp.corpus.rows import Row
from summexp.corpus.selection import content_hash, label_key
from summexp.corpus.settings import STARTER, DataSettings, as_list, is_list
from summexp.corpus.sources import SPLIT_NAMES, Source, open_sources
from summexp.corpus.table import Record, column_key
from summexp.errors import UserError

log = logging.getLogger(__name__)

MAX_ROWS = 5_000_000
MAX_CORPUS_BYTES = 4 * 10**9


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]  # in the files' order
    skipped: dict[str, int]  # by reason: no_document, no_summary


def read_corpus(settings: DataSettings, extra_columns: Sequence[str] = ()) -> Corpus:
    """Every usable row, whatever its type or split, with a unique id."""
    settings.check()
    rows: list[Row] = []
    skipped: Counter[str] = Counter()
    size = 0
    columns: dict[str, str] = {}
    for source in _sources(settings):
        columns |= {column_key(name): name for name in source.columns}
        for name in extra_columns:
            if column_key(name) in source.keys[1]:
                raise UserError(f"'{name}' is also a reference. Set data.columns.summary to other columns.")
        _check_size(source.size, len(rows))
        for record in source.records:
            row = _row(record, source, extra_columns)
            if isinstance(row, str):
                skipped[row] += 1
            else:
                rows.append(row)
                size += len(row.document) + len(row.summary)
                _check_size(size, len(rows))
    reasons = ", ".join(f"{count:,} with {reason.replace('_', ' ')}" for reason, count in sorted(skipped.items()))
    if not rows:
        raise UserError(
            f"There are no rows with both a document and a summary in {describe_source(settings)}"
            + (f" ({reasons}). Check data.columns.document and data.columns.summary." if skipped else ".")
        )
    for name in extra_columns:
        if column_key(name) not in columns:
            raise UserError(f"The data has no column '{name}'. Its columns are {', '.join(columns.values())}.")
    if skipped:
        log.warning("Skipped rows: %s.", reasons)
    return Corpus(_with_unique_ids(_with_one_spelling_per_type(rows)), dict(skipped))


def describe_source(settings: DataSettings) -> str:
    return ", ".join(as_list(settings.path)) or "the starter set"


def document_of(record: Record, keys: Sequence[str]) -> str:
    """The items of a list (usually sentences) are joined by spaces, and several columns by line breaks."""
    return "\n".join(" ".join(texts) for key in keys if (texts := record.texts(key)))


def _sources(settings: DataSettings) -> Iterator[Source]:
    if settings.path is None:
        yield from open_sources(str(STARTER), "The starter set", "utf-8", Wanted(settings.columns))
    for location in dict.fromkeys(as_list(settings.path)):
        yield from open_sources(
            location, "data.path", settings.encoding, Wanted(settings.columns), is_list(settings.path)
        )


def _check_size(size: int, rows: int) -> None:
    if size > MAX_CORPUS_BYTES or rows > MAX_ROWS:
        raise UserError(
            f"The data is over the limit of {MAX_CORPUS_BYTES // 10**9} GB or {MAX_ROWS:,} rows, since all of it is "
            "held in memory. Give data.path a part of it."
        )


def _row(record: Record, source: Source, extra_columns: Sequence[str]) -> Row | str:
    """The row, or the reason why the record is not one."""
    document, summaries = document_of(record, source.keys[0]), record.texts(*source.keys[1])
    if not document or not summaries:
        return "no_summary" if document else "no_document"
    split = record.text("split")
    if split and column_key(split) not in SPLIT_NAMES:
        raise UserError(
            f"{record.place}: {split[:40]!r} is not a split. Use train, validation or test, leave the cell empty, "
            "or rename the column."
        )
    return Row(
        id=record.text(*ID_KEYS) or hashlib.sha256(f"{document}\0{summaries[0]}".encode()).hexdigest()[:12],
        document=document,
        summary=summaries[0],
        doc_type=record.text(*DOC_TYPE_KEYS),
        prompt=record.text("prompt"),
        category=record.text("category"),
        term=record.text("term"),
        split=SPLIT_NAMES[column_key(split)] if split else source.split,
        other_summaries=tuple(summaries[1:]),
        extra={name: " ".join(record.texts(column_key(name))) for name in extra_columns},
        place=record.place,
    )


def _with_one_spelling_per_type(rows: list[Row]) -> list[Row]:
    """So that "Email" and "email" are one line of a report: the commonest spelling stands for all."""
    counts = Counter(row.doc_type for row in rows)
    usual = {label_key(label): label for label in sorted(counts, key=lambda label: (counts[label], label))}
    respelled = {label: usual[label_key(label)] for label in counts if usual[label_key(label)] != label}
    return [replace(row, doc_type=respelled[row.doc_type]) if row.doc_type in respelled else row for row in rows]


def _with_unique_ids(rows: list[Row]) -> list[Row]:
    """Repeats become "7-2", "7-3", numbered by content so that the file's order does not matter."""
    places = defaultdict(list)
    for index, row in enumerate(rows):
        places[row.id].append(index)
    taken = set(places)
    for repeated in sorted(name for name in places if len(places[name]) > 1):
        number = 2
        for index in sorted(places[repeated], key=lambda index: content_hash(rows[index]))[1:]:
            while (name := f"{repeated}-{number}") in taken:
                number += 1
            taken.add(name)
            rows[index] = replace(rows[index], id=name)
    return rows
