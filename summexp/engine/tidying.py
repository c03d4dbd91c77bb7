"""What clean decoding does before and after the model writes."""

import re

from summexp.engine.rules import WORD
from summexp.text import is_unfinished, loops, run_length, sentences, words

_MOST_TRIVIAL_WORDS, _MOST_TRIVIAL_CHARACTERS = 5, 200
_CLAUSE_END = re.compile(r"[,;:](?=\s)|\s(?=(?:and|but|while|which|because)\s)|[，、；]")
_FEWEST_CLAUSE_WORDS = 5


def is_trivial(document: str) -> bool:
    """Whether there is next to nothing to summarize, in which case a model invents a story."""
    return len(document.strip()) <= _MOST_TRIVIAL_CHARACTERS and len(words(document)) <= _MOST_TRIVIAL_WORDS


def labels_of(template: str) -> list[str]:
    """Such as "Summary:". A model that writes one has finished its summary, and is going on to another prompt."""
    return re.findall(r"[^\W\d]+:", template)


def tidied(text: str, was_cut_off: bool, labels: list[str]) -> str:
    """The summary up to where it starts to loop or, if it was cut off, up to the end of its last whole sentence."""
    for label in labels:
        text = text.removesuffix(label).rstrip()
    if loops(text):
        return _whole(_before_the_loop(text), keeps_clauses=True)
    return _whole(text, keeps_clauses=False) if was_cut_off else text


def _before_the_loop(text: str) -> str:
    """A loop is known by a run of words that comes again, so that run goes too."""
    ends = [word.end() for word in WORD.finditer(text)]
    first = next((i for i, end in enumerate(ends) if loops(text[:end])), len(ends) - 1)
    return text[: ends[max(0, first - run_length(text))]]


def _whole(text: str, keeps_clauses: bool) -> str:
    """Whole clauses of an unfinished sentence are kept on request, or when there is no other sentence."""
    kept, start = "", 0
    for sentence in sentences(text):
        start = text.index(sentence, start) + len(sentence)
        kept = kept if is_unfinished(sentence) else text[:start]
    if keeps_clauses or not kept:
        for end in reversed(list(_CLAUSE_END.finditer(text, len(kept)))):
            if len(words(text[len(kept) : end.start()])) >= _FEWEST_CLAUSE_WORDS:
                return text[: end.start()].rstrip(" ,;:") + ("。" if end[0] in "，、；" else ".")
    return kept or text
