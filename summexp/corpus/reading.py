"""Rows from the user's files or the starter set."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from summexp.corpus.cells import are_tokens
from summexp.corpus.columns import DOC_TYPE_KEYS, ID_KEYS, Wanted, spelled
from summexp.corpus.rows import Row
from summexp.corpus.selection import content_hash, label_key
from summexp.corpus.settings import STARTER, DataSettings, as_list, is_list, local_path
from summexp.corpus.sources import Source, files_of, open_sources, splits_named_in
from summexp.corpus.split_names import SPLIT_NAMES
from summexp.corpus.table import TableRecord, column_key
from summexp.errors import UserError
from summexp.terminal import listing, say_once

log = logging.getLogger(__name__)

MAX_ROWS = 5_000_000
MAX_CORPUS_BYTES = 4 * 10**9
_LIST_READINGS = {
    True: " A list there is read as several references, and training uses the first; "
    "data.summary_list=sentences joins it instead.",
    False: " A list there is joined into one summary; data.summary_list=references keeps its items apart.",
}


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]  # in the files' order
    skipped: dict[str, int]  # by reason: no_document, no_summary, a_copy_in_another_table
    description: str  # of the files and columns
    split_origins: dict[str, list[str]]  # what names each split; under "", what decides for the other rows


def read_corpus(settings: DataSettings, extra_columns: Sequence[str] = ()) -> Corpus:
    """Every usable row, whatever its type or split, with a unique id."""
    settings.check()
    wanted = Wanted(settings.columns, extra=tuple(extra_columns))
    rows: list[Row] = []
    skipped: Counter[str] = Counter()
    sources: list[Source] = []
    origins: dict[str, dict[str, None]] = defaultdict(dict)
    list_readings: set[bool] = set()
    first_sources: dict[Row, int] = {}
    size = 0
    for source in _sources(settings, wanted):
        sources.append(source)
        _check_size(sum(file.size for file in source.files), len(rows))
        for record in source.table.records:
            document = document_of(record, source.keys[0])
            references = references_of(record, source.keys[1], settings.summary_list, list_readings)
            if not (document and references):
                if not record.is_blank:
                    skipped["no_summary" if document else "no_document"] += 1
                continue
            cell = _split_cell(record)
            row = _row(record, document, references, cell or source.split, extra_columns)
            # An archive beside its unpacked files would count each test row twice, and narrow every interval.
            if first_sources.setdefault(row, len(sources)) != len(sources):
                skipped["a_copy_in_another_table"] += 1
                continue
            origins[row.split]["the split column" if cell else _origin(row, source)] = None
            rows.append(row)
            size += len(document) + len(references[0])
            _check_size(size, len(rows))
    reasons = ", ".join(f"{count:,} with {reason.replace('_', ' ')}" for reason, count in sorted(skipped.items()))
    if not rows:
        raise UserError(
            f"There are no rows with both a document and a summary in {describe_source(settings)}"
            + (f" ({reasons}). Check data.columns.document and data.columns.summary." if skipped else ".")
        )
    wanted.require_extra([source.table for source in sources])
    if skipped:
        say_once(log, f"Skipped rows: {reasons}.", logging.WARNING)
    description = _describe(settings, sources, len(rows)) + (
        _LIST_READINGS[max(list_readings)] if list_readings else ""
    )
    rows = _with_unique_ids(_with_one_spelling_per_type(rows))
    return Corpus(rows, dict(skipped), description, {split: list(names) for split, names in origins.items()})


def describe_source(settings: DataSettings) -> str:
    return ", ".join(as_list(settings.path)) or "the starter set"


def document_of(record: TableRecord, keys: Sequence[str]) -> str:
    return "\n".join(record.texts(keys))


def references_of(record: TableRecord, keys: Sequence[str], reading: str, taken: set[bool] | None = None) -> list[str]:
    """`reading` is `data.summary_list`. For each list that is met, whether it was divided is added to `taken`."""

    def parts(cell: Any) -> list[Any]:
        if not isinstance(cell, list) or len(cell) < 2:
            return [cell]
        divided = reading == "references" or (reading == "auto" and not are_tokens(cell))
        if taken is not None:
            taken.add(divided)
        return cell if divided else [cell]

    return record.texts(keys, parts)


def _sources(settings: DataSettings, wanted: Wanted) -> Iterator[Source]:
    """The name of a file or folder that is given alone says nothing of its split."""
    locations = list(dict.fromkeys(as_list(settings.path))) or [str(STARTER)]
    encoding = settings.encoding if settings.path is not None else "utf-8"
    names = [PurePath(location).name for location in locations]
    splits = splits_named_in(names, chosen=True) if is_list(settings.path) else {}
    for location, name in zip(locations, names, strict=True):
        yield from open_sources(location, files_of(location, "data.path", encoding), wanted, splits.get(name, ""))


def _describe(settings: DataSettings, sources: list[Source], rows: int) -> str:
    where = describe_source(settings)
    files = {
        PurePath(file.name): str(file.path.with_name(PurePath(file.name).name))
        for source in sources
        for file in source.files
    }
    is_obvious = settings.path is None or list(files) == list(map(local_path, as_list(settings.path)))
    inside = [*(() if is_obvious else files.values()), *dict.fromkeys(source.table.part for source in sources)]
    if inside := list(filter(None, inside)):
        where += f" ({listing(inside)})"
    documents, summaries = ({spelled(source.table, source.keys[role]): 0 for source in sources} for role in (0, 1))
    return f"Read {rows:,} rows from {where}. Document: {' or '.join(documents)}. Summary: {' or '.join(summaries)}."


def _check_size(size: int, rows: int) -> None:
    if size > MAX_CORPUS_BYTES or rows > MAX_ROWS:
        raise UserError(
            f"The data is over the limit of {MAX_CORPUS_BYTES // 10**9} GB or {MAX_ROWS:,} rows, since all of it is "
            "held in memory. Give data.path a part of it."
        )


def _split_cell(record: TableRecord) -> str:
    split = record.text("split")
    if split and column_key(split) not in SPLIT_NAMES:
        raise UserError(
            f"{record.place}: {split[:40]!r} is not a split. Use train, validation or test, leave the cell empty, "
            "or rename the column."
        )
    return SPLIT_NAMES.get(column_key(split), "")


def _origin(row: Row, source: Source) -> str:
    """What decides the split of a row with no `split` cell."""
    if source.split:
        return f"the name {source.named_by}"
    return "hash of the term column" if row.term else "hash"


def _remark(record: TableRecord, key: str) -> str:
    """The text of a column that is only shown, and so may hold anything."""
    try:
        return record.text(key)
    except UserError:
        return ""


def _row(record: TableRecord, document: str, references: list[str], split: str, extra_columns: Sequence[str]) -> Row:
    return Row(
        id=record.text(*ID_KEYS) or hashlib.sha256(f"{document}\0{references[0]}".encode()).hexdigest()[:12],
        document=document,
        summary=references[0],
        doc_type=record.text(*DOC_TYPE_KEYS),
        prompt=_remark(record, "prompt"),
        category=_remark(record, "category"),
        term=record.text("term"),
        split=split,
        other_summaries=tuple(references[1:]),
        extra={name: record.text(column_key(name)) for name in extra_columns},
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
