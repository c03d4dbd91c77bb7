"""The lines of predictions.jsonl: each summary with its scores."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from summexp.analysis.results import Line
from summexp.analysis.settings import ROUGE_NAMES
from summexp.corpus.rows import Row
from summexp.numerals import unsupported_numbers
from summexp.text import ngrams, novel_share, words

DESCRIPTIVE_NAMES = {
    "length_ratio": "Length / document",
    "repetition": "Repeated trigrams",
    "novel_1grams": "Novel words",
    "novel_2grams": "Novel bigrams",
    "unsupported_number": "Unsupported number",
}
METRIC_NAMES = ROUGE_NAMES | DESCRIPTIVE_NAMES
UNTYPED = "untyped"


def score_predictions(rows: Sequence[Row], predictions: Sequence[str]) -> list[Line]:
    # Imported here so that comparing finished runs, which needs only the means, does not wait for nltk.
    from summexp.metrics.rouge import rouge

    return [
        {
            "id": row.id,
            "doc_type": row.doc_type,
            "document": row.document,
            "reference": row.summary,
            **({"other_references": list(row.other_summaries)} if row.other_summaries else {}),
            "prediction": prediction,
            **rouge(row.references, prediction),
            **_describe(prediction, row.document),
        }
        for row, prediction in zip(rows, predictions, strict=True)
    ]


def _describe(summary: str, document: str) -> dict[str, float]:
    summary_words, document_words = words(summary), words(document)
    trigrams = list(ngrams(summary_words, 3))
    return {
        "length_ratio": len(summary) / max(len(document), 1),
        "repetition": 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0,
        "novel_1grams": novel_share(summary_words, document_words, 1),
        "novel_2grams": novel_share(summary_words, document_words, 2),
        "unsupported_number": float(bool(unsupported_numbers(summary, document))),
    }


def mean_scores(lines: Sequence[Line]) -> dict[str, float]:
    """The plain mean of every metric that all the lines have."""
    return {
        name: fmean(line[name] for line in lines)
        for name in METRIC_NAMES
        if lines and all(name in line for line in lines)
    }


def doc_type_of(line: Line) -> str:
    return line.get("doc_type") or UNTYPED


def mean_scores_by_type(lines: Sequence[Line]) -> dict[str, dict[str, float]]:
    by_type = defaultdict(list)
    for line in lines:
        by_type[doc_type_of(line)].append(line)
    return {doc_type: mean_scores(by_type[doc_type]) for doc_type in sorted(by_type)}
