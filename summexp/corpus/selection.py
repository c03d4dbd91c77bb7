"""Choosing rows by type and number, and naming a set of rows by its content."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.rows import Row
from summexp.corpus.settings import as_list
from summexp.errors import UserError
from summexp.terminal import listing


def label_key(label: str) -> str:
    """The same for "Job description" and "job_description"."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", label).casefold().strip().rstrip("."))


def doc_types(rows: Iterable[Row]) -> list[str]:
    return sorted({row.doc_type for row in rows} - {""})


def select(
    rows: Sequence[Row], doc_type: Any = "all", limit: int | None = None, among: Sequence[Row] | None = None
) -> list[Row]:
    """The rows of one or more types, at most `limit` of them, in the order given.

    A label must occur in `among`, by default `rows`. Pass the whole corpus when `rows` is one split, which may lack
    a type without the label being wrong.
    """
    labels = {label_key(label): label for label in as_list(doc_type)}
    if labels and "all" not in labels:
        keys = {label: label_key(label) for label in doc_types(rows if among is None else among)}
        if unknown := [label for key, label in labels.items() if key not in keys.values()]:
            raise UserError(_unknown_label(unknown[0], list(keys)))
        chosen = {label for label, key in keys.items() if key in labels}
        rows = [row for row in rows if row.doc_type in chosen]
    return list(rows) if limit is None or limit >= len(rows) else _spread(rows, limit)


def _unknown_label(label: str, present: list[str]) -> str:
    if not present:
        return f"No row has the type '{label}', because the data has no doc_type labels. Use doc_type=all."
    labels = listing(present, 40)
    return f"No row has the type '{label}'. Set data.doc_type (or eval.doc_type) to all or to any of: {labels}."


def _spread(rows: Sequence[Row], limit: int) -> list[Row]:
    """Types take turns to give a row, each in an order fixed by content. A larger limit only adds rows."""
    turns: Counter[str] = Counter()
    queue = []
    for rank, index in enumerate(sorted(range(len(rows)), key=lambda index: canonical_key(rows[index]))):
        queue.append((turns[rows[index].doc_type], rank, index))
        turns[rows[index].doc_type] += 1
    return [rows[index] for index in sorted(index for _, _, index in sorted(queue)[:limit])]


def canonical_key(row: Row, document_print: bytes | None = None) -> tuple[bytes | str, ...]:
    """An order that follows from content alone. The print is reversed because its first bytes decide the split."""
    return (document_print or fingerprint(row.document))[::-1], row.summary, row.document, row.doc_type, row.id


def content_hash(row: Row) -> bytes:
    fields = (row.id, row.doc_type, row.category, row.term, row.split, row.prompt, row.document, *row.references)
    return hashlib.sha256("".join(f"{len(text)}:{text}" for text in fields).encode(errors="replace")).digest()


def digest(rows: Iterable[Row]) -> str:
    """Changes with any field of any row, but not with their order."""
    return hashlib.sha256(b"".join(sorted(map(content_hash, rows)))).hexdigest()[:32]
