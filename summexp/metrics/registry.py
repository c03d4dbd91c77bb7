"""Every metric that a line of predictions.jsonl can hold. Importing this needs only the standard library."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """What a number means. Raise its `version` whenever the same summary would get another value."""

    name: str  # its key in predictions.jsonl
    title: str
    higher_is_better: bool | None  # None describes a summary, with no better side
    low: float = 0.0
    high: float = 1.0
    main: bool = False  # the report gives a verdict on it
    is_share: bool = False  # it reads as a percentage
    version: int = 1


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric("rouge1", "ROUGE-1", higher_is_better=True),
        Metric("rouge2", "ROUGE-2", higher_is_better=True),
        Metric("rougeL", "ROUGE-L", higher_is_better=True, main=True),
        Metric("rougeLsum", "ROUGE-Lsum", higher_is_better=True),
        Metric("summary_nll", "Summary NLL", higher_is_better=False, high=math.inf, main=True),
        Metric("faithfulness", "Faithfulness", higher_is_better=True, main=True),
        Metric("semantic", "Semantic similarity", higher_is_better=True, low=-1.0, main=True),
        Metric("copied", "Copied text", higher_is_better=None, is_share=True),
        Metric("length_ratio", "Length / document", higher_is_better=None, high=math.inf, is_share=True),
        Metric("repetition", "Repeated trigrams", higher_is_better=False, is_share=True),
        Metric("novel_1grams", "Novel words", higher_is_better=None, is_share=True),
        Metric("novel_2grams", "Novel bigrams", higher_is_better=None, is_share=True),
        Metric("unsupported_number", "Unsupported number", higher_is_better=False, is_share=True),
        Metric("loops", "Looping", higher_is_better=False, is_share=True),
        Metric("unfinished", "Unfinished", higher_is_better=False, is_share=True),
        Metric("capped", "Cut at the output cap", higher_is_better=False, is_share=True),
        Metric("shortened", "Document shortened", higher_is_better=False, is_share=True),
    )
}
ROUGE = ("rouge1", "rouge2", "rougeL", "rougeLsum")
