"""What clean decoding does before and after the model writes."""

import re

from summexp.metrics.descriptive import is_unfinished, loops
from summexp.text import sentences, words

_MOST_TRIVIAL_WORDS, _MOST_TRIVIAL_CHARACTERS = 5, 200
_CLAUSE_END = re.compile(r"[,;:](?=\s)|\s(?=(?:and|but|while|which|because)\s)|[，、；]")


def is_trivial(document: str) -> bool:
    """Whether there is next to nothing to summarize, in which case a model invents a story."""
    return len(document.strip()) <= _MOST_TRIVIAL_CHARACTERS and len(words(document)) <= _MOST_TRIVIAL_WORDS


def labels_of(template: str) -> list[str]:
    """Such as "Summary:". A model that writes one has finished its summary, and is going on to another prompt."""
    return re.findall(r"[^\W\d]+:", template)


def whole_sentences(text: str, labels: list[str]) -> str:
    """A summary that was cut off, up to the end of its last sentence that is whole and does not loop."""
    for label in labels:
        text = text.removesuffix(label).rstrip()
    kept, end = "", 0
    for sentence in sentences(text):
        end = text.index(sentence, end) + len(sentence)
        if loops(text[:end]):
            break
        kept = kept if is_unfinished(sentence) else text[:end]
    return kept or _whole_clauses(text)


def _whole_clauses(text: str) -> str:
    """With no whole sentence, the clauses that are whole make one."""
    starts = [text[: end.start()].rstrip(" ,;:") for end in _CLAUSE_END.finditer(text)]
    if clauses := [start for start in starts if len(words(start)) > _MOST_TRIVIAL_WORDS and not loops(start)]:
        return clauses[-1] + ("。" if text[len(clauses[-1])] in "，、；" else ".")
    while loops(text):
        text = text.rpartition(" ")[0] or text[:-1]
    return text
