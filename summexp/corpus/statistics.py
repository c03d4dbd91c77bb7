"""What a set of rows is like, as values that JSON can hold."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from summexp.corpus.copies import CopyIndex
from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.rows import Row
from summexp.corpus.selection import digest
from summexp.corpus.sketches import sketch
from summexp.corpus.splitting import SPLITS, Splits, split_rows
from summexp.text import novel_share, words

FORMAT_VERSION = 1
UNLABELLED = "(no type)"
NGRAM_SIZES = (1, 2, 3)
_WORDS = {"document_words": 2, "summary_words": 3}  # columns of the measures
_BINS = 30
_EXAMPLES = 20
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 16
_OPENING_CHARS = 90
_SAMPLE_CHARS = 4000


def describe(rows: Sequence[Row], splits: Splits | None = None) -> dict[str, Any]:
    """`length_ratio` is all summaries' characters over all documents'; `mean_length_ratio` averages the rows' own.

    When `rows` is a selection, pass the splits of the same rows as they were made from the whole corpus.
    """
    if not rows:
        return {"format_version": FORMAT_VERSION, "rows": 0, "length_ratio": None}
    splits = splits or split_rows(rows)
    # Held-out rows first, so that a training row is reported as the copy of a test row and not the reverse.
    kept = [*splits.test, *splits.validation, *splits.train]
    measures = np.array([_measure(row) for row in tqdm(rows, "Measuring", unit="row", disable=None, leave=False)])
    places = defaultdict(list)
    for index, row in enumerate(rows):
        places[_type(row)].append(index)
    counts = Counter((_type(row), row.split) for row in kept)
    duplicates, near_leaks = _duplicates(kept, splits.set_aside)
    return {
        "format_version": FORMAT_VERSION,
        **_averages(measures),
        "digest": digest(rows),
        "splits": {name: len(getattr(splits, name)) for name in (*SPLITS, "set_aside")},
        "by_type": {
            label: {
                **_averages(measures[places[label]]),
                "splits": {name: counts[label, name] for name in SPLITS},
                "lengths": {name: _percentiles(measures[places[label], column]) for name, column in _WORDS.items()},
            }
            for label in sorted(places, key=lambda label: (-len(places[label]), label))
        },
        "lengths": {
            **{name: _distribution(measures[:, column], whole=True) for name, column in _WORDS.items()},
            "ratio": _distribution(measures[:, 1] / np.maximum(measures[:, 0], 1), whole=False),
        },
        "duplicates": duplicates,
        "leaks": {
            "set_aside": len(splits.set_aside),
            "set_aside_ids": [row.id for row in splits.set_aside[:_EXAMPLES]],
            "set_aside_examples": [_pointer(row) for row in splits.set_aside[:_EXAMPLES]],
            "near": len(near_leaks),
            "near_examples": near_leaks[:_EXAMPLES],
            "shared_terms": _shared_terms(kept),
        },
        "samples": _samples([*splits.train, *splits.validation, *splits.test]),
    }


def _type(row: Row) -> str:
    return row.doc_type or UNLABELLED


def _measure(row: Row) -> tuple[float, ...]:
    """Characters and words of the document and the summary, then the novel share for each n-gram size."""
    document, summary = words(row.document), words(row.summary)
    novel = (novel_share(summary, document, size) for size in NGRAM_SIZES)
    return len(row.document), len(row.summary), len(document), len(summary), *novel


def _averages(measures: np.ndarray) -> dict[str, Any]:
    document_chars, summary_chars, document_words, summary_words, *novel = measures.mean(axis=0).tolist()
    return {
        "rows": len(measures),
        "length_ratio": round(summary_chars / max(document_chars, 1), 6),
        "mean_length_ratio": round(float(np.mean(measures[:, 1] / np.maximum(measures[:, 0], 1))), 6),
        "document_words": round(document_words, 1),
        "summary_words": round(summary_words, 1),
        "novel_ngrams": {str(size): round(share, 4) for size, share in zip(NGRAM_SIZES, novel, strict=True)},
    }


def _percentiles(values: np.ndarray) -> dict[str, float]:
    found = np.percentile(values, [0, 5, 50, 95, 100]).round(4).tolist()
    return dict(zip(("min", "p05", "median", "p95", "max"), found, strict=True))


def _distribution(values: np.ndarray, whole: bool) -> dict[str, Any]:
    """Percentiles, and a histogram whose last bin also takes the longest 1%, which would otherwise flatten it."""
    least, p99 = np.percentile(values, [0, 99]).tolist()
    if whole:  # bins of equal, whole width; otherwise some hold more possible values than others
        step = int((p99 - least) // _BINS) + 1
        edges = np.arange(least, p99 + step + 0.5, step)
    else:
        edges = np.linspace(least, max(p99, least + 0.01), _BINS + 1)
    counts, _ = np.histogram(np.minimum(values, edges[-1]), edges)
    return {**_percentiles(values), "histogram": {"edges": edges.round(5).tolist(), "counts": counts.tolist()}}


def _duplicates(kept: list[Row], set_aside: list[Row]) -> tuple[dict[str, Any], list[dict[str, str]]]:
    """Counts of rows that repeat an earlier row's document, and any near repeats that still cross splits."""
    rows = [*kept, *set_aside]
    index = CopyIndex(sketch(row.document for row in rows))
    firsts = np.unique(index.places, return_index=True)[1].tolist()
    copies = tqdm(index.copies(index.sketches), "Finding duplicates", len(firsts), disable=None, leave=False)
    earliest = [min(firsts[place] for place in found) for found in copies]
    first_with_print: dict[bytes, int] = {}
    pairs: dict[str, list[tuple[Row, Row]]] = {"exact": [], "near": []}
    leaks = []
    for number, (row, place) in enumerate(zip(rows, index.places.tolist(), strict=True)):
        if (same := first_with_print.setdefault(fingerprint(row.document), number)) < number:
            pairs["exact"].append((row, rows[same]))
        elif earliest[place] < number:
            pairs["near"].append((row, rows[earliest[place]]))
            if number < len(kept) and row.split != rows[earliest[place]].split:
                leaks.append(_pair(*pairs["near"][-1]))
    examples = [{**_pair(*pair), "kind": kind} for kind in pairs for pair in pairs[kind][:_EXAMPLES]]
    return {"exact": len(pairs["exact"]), "near": len(pairs["near"]), "examples": examples}, leaks


def _pair(row: Row, like: Row) -> dict[str, str]:
    its = {"like" if name == "id" else f"like_{name}": value for name, value in _pointer(like).items()}
    return _pointer(row) | its


def _pointer(row: Row) -> dict[str, str]:
    """What a person needs to find the row."""
    opening = " ".join(row.document[: _OPENING_CHARS + 1].split())
    if len(row.document) > _OPENING_CHARS:
        opening = opening.rsplit(" ", 1)[0] + " …"
    return {"id": row.id, "split": row.split, "place": row.place or f"id {row.id}", "opening": opening}


def _shared_terms(kept: list[Row]) -> int:
    """Terms on more than one side, which only a `split` column can cause."""
    sides = Counter(term for term, _ in {(fingerprint(row.term), row.split) for row in kept if row.term})
    return sum(count > 1 for count in sides.values())


def _samples(rows: list[Row]) -> list[dict[str, str]]:
    """One of each type, and a few more where types are few. The splits' order is unrelated to the file's."""
    firsts = {row.doc_type: row for row in reversed(rows)}
    chosen = [firsts[label] for label in sorted(firsts)[:_MOST_SAMPLES]]
    chosen += [row for row in rows[:_FEWEST_SAMPLES] if row not in chosen][: max(_FEWEST_SAMPLES - len(chosen), 0)]
    names = ("id", "doc_type", "category", "split", "prompt", "document", "summary")
    return [{name: _shortened(getattr(row, name)) for name in names} for row in chosen]


def _shortened(text: str) -> str:
    rest = len(text) - _SAMPLE_CHARS
    return f"{text[:_SAMPLE_CHARS]} [{rest:,} more characters]" if rest > 0 else text
