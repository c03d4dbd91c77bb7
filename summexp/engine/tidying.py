"""What clean decoding does before and after the model writes."""

import re
from collections import Counter
from collections.abc import Sequence

from summexp.text import ends_in_abbreviation, is_unfinished, ngrams, run_length, sentences, word_spans, words

_MOST_TRIVIAL_WORDS, _MOST_TRIVIAL_CHARACTERS = 5, 200
_LABEL = r"^([^\s:{<]+:)"
_CLAUSE_END = re.compile(r"[,;:](?=\s)|(?<!\d)\s(?=(?:and|but|while|which|because)\s)|[，、；]")
# What these open leads up to a main clause, and is no sentence by itself.
_OPENING_CLAUSE = re.compile(r"\s*(?:According|After|Although|As|Because|Before|Despite|If|Since|When|While)\b[^,]*")
_FEWEST_CLAUSE_WORDS = 5
_BEFORE_A_NUMBER = re.compile(r"\b[A-Z][a-z]{1,3}\. (?=\d)")  # as in "Jan. 5" and "No. 7"


def is_trivial(document: str) -> bool:
    """Whether there is next to nothing to summarize, in which case a model invents a story."""
    return len(document.strip()) <= _MOST_TRIVIAL_CHARACTERS and len(words(document)) <= _MOST_TRIVIAL_WORDS


def labels_of(template: str) -> list[str]:
    """The words that announce the document and the summary at the start of a line, such as "Text:" and "Summary:"."""
    before, _, after = template.partition("{document}")
    return re.findall(rf"{_LABEL}\s*\Z", before, re.MULTILINE) + re.findall(_LABEL, after, re.MULTILINE)[-1:]


def ending_label(text: str, labels: Sequence[str]) -> str:
    """The label with which a model goes on from its summary to another prompt, if the text ends with one."""
    for label in labels:
        before = text.removesuffix(label)
        # After a capitalized word it is part of a title, such as "Discharge Summary:".
        if before != text and before.strip() and not re.search(r"\b[A-Z]\w* $", before):
            return label
    return ""


def loop_start(text: str, document: str) -> int | None:
    """Where the text starts to loop. A long name or a quantity of the document may come twice."""
    size, seen, repeats = run_length(text), Counter[tuple[str, ...]](), 0
    for spans in ngrams(word_spans(text), size):
        run = [text[start:end] for start, end in spans]
        seen[key := tuple(map(str.lower, run))] += 1
        if seen[key] > 1:
            phrase = text[spans[0][0] : spans[-1][1]]
            is_quantity = any(map(str.isdecimal, run)) and phrase.count(" ") <= 1  # such as "2.5 mg/kg"
            is_name = sum(word[0].isupper() for word in run) >= size - 1
            repeats += seen[key] > 2 or not ((is_quantity or is_name) and phrase in document)
            if repeats == 2:
                return spans[0][0]
    return None


def tidied(text: str, document: str, was_cut_off: bool, labels: Sequence[str]) -> str:
    """The summary up to where it starts to loop or, if it was cut off, up to the end of its last whole sentence."""
    for label in labels:
        text = text.removeprefix(label).lstrip()
    if label := ending_label(text, labels):
        text, was_cut_off = text.removesuffix(label).rstrip(), False
    if (start := loop_start(text, document)) is not None:
        text = text[:start]
        kept = _whole_sentences(text)
        return _with_whole_clauses(text, kept) or text.rstrip()
    if not was_cut_off:
        return text
    # The last word may be only the start of one, as "2." is of "2.5".
    return _whole_sentences(text) or _with_whole_clauses(text, "") or re.sub(r"\s+\S+$", "", text)


def _whole_sentences(text: str) -> str:
    """Of a text that was cut off. A line of a list is whole without a full stop."""
    kept, end = "", 0
    not_ends = {match.end() - 1 for match in _BEFORE_A_NUMBER.finditer(text)}
    for sentence in sentences(text):
        end = text.index(sentence, end) + len(sentence)
        may_go_on = end == len(text) and (ends_in_abbreviation(text) or re.search(r"\d\.$", text))
        ends_line = text[end:].lstrip(" ").startswith("\n") and not sentence.endswith(":")
        if ends_line or not (is_unfinished(sentence) or may_go_on or end in not_ends):
            kept = text[:end]
    return kept


def _with_whole_clauses(text: str, kept: str) -> str:
    """Adds to the whole sentences that are `kept` as much of the next one as can stand alone."""
    opening = _OPENING_CLAUSE.match(text, len(kept))
    main = opening.end() if opening else len(kept)
    for end in reversed(list(_CLAUSE_END.finditer(text, main))):
        if len(words(text[main : end.start()])) >= _FEWEST_CLAUSE_WORDS:
            return text[: end.start()].rstrip(" ,;:") + ("。" if end[0] in "，、；" else ".")
    return kept
