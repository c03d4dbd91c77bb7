"""Reads the terms out of a teacher's reply."""

import json
import re

from summexp.corpus.lines import tidy
from summexp.synthesis.checks import reply_fault
from summexp.synthesis.cleaning import clean_document, strip_markdown
from summexp.synthesis.teacher import Finish, Reply
from summexp.text import words

_LONGEST_TERM = 120
_LIST_MARK = re.compile(r"(?:\d{1,3}[.)]|[-•])\s+")
_JSON_STRING = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"(\s*:)?')
_DEBRIS = re.compile(r"[\[\]{}<>]|:$|^terms? ?\d*$", re.IGNORECASE)  # pieces of the format, not of the answer
_EXPLANATION = re.compile(r"(?::| [-–—])(?: .*|$)")
_ARTICLES = ("a", "an", "the")


def parse_terms(reply: Reply) -> list[str]:
    """Also reads what small models give instead of the schema: fenced or cut-off JSON, and plain lists."""
    if reply.finish not in (Finish.WHOLE, Finish.CUT_OFF):
        return []
    text = clean_document(reply.text)
    if text.startswith(("{", "[")) or '"terms"' in text:
        values = [found[0] for found in _JSON_STRING.finditer(text, max(text.find("["), 0)) if not found[1]]
        items = [json.loads(value) for value in values]
    else:
        lines = text.splitlines()[: None if reply.finish is Finish.WHOLE else -1]
        items = [_EXPLANATION.sub("", line) for line in lines if _LIST_MARK.match(line)]
    return [term for item in items if (term := _clean_term(item))]


def term_key(term: str) -> str:
    """Equal for terms that differ in case, punctuation or a leading article. C, C# and C++ stay apart."""
    parts = words(term.replace("#", " sharp").replace("+", " plus"))
    return " ".join(parts[1:] if len(parts) > 1 and parts[0] in _ARTICLES else parts)


def _clean_term(item: str) -> str | None:
    term = strip_markdown(" ".join(tidy(item).split())) or ""
    if mark := _LIST_MARK.match(term):
        term = term[mark.end() :]
    term = term.rstrip(",;")
    last_word = term.rpartition(" ")[2][:-1]
    if term.endswith(".") and (last_word.islower() or (last_word.isalpha() and len(last_word) > 4)):  # not "Inc."
        term = term[:-1]
    if term[:1] in "\"“'" and term[-1:] in "\"”'":
        term = term[1:-1]
    is_phrase = len(term) <= _LONGEST_TERM and term.isprintable() and any(char.isalpha() for char in term)
    return term if is_phrase and not _DEBRIS.search(term) and not reply_fault(Finish.WHOLE, term) else None
