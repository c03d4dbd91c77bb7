"""The text in a cell that holds more than plain text: tokens, sentences, turns, or a list of those as printed."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

from summexp.corpus.lines import tidy
from summexp.text import words

_SPEAKER_KEYS = ("speaker", "role", "from", "author", "name", "user", "participant")
_TEXT_KEYS = ("text", "content", "utterance", "value", "message")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant", "model": "assistant"}
_PRINTED_LIST = re.compile(r"""\[\s*[\[\]{'"]""")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?""")


class NotTextError(Exception):
    """The cell holds bytes, or objects that are not turns."""


def text_of(cell: Any) -> str:
    """A list's items are joined by spaces, or by line breaks if they are turns."""
    if isinstance(cell, str):
        return tidy(cell)
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list):
        return ("\n" if _has_turns(cell) else " ").join(filter(None, map(text_of, cell)))
    if isinstance(cell, dict):
        speaker, text = _turn(cell)
        return f"{speaker}: {text}" if speaker and text else text
    if isinstance(cell, bytes | tuple):
        raise NotTextError
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def unprinted(cell: Any) -> Any:
    """The list that JSON, Python or NumPy printed into a cell. Any other cell is given back as it is."""
    if isinstance(cell, str) and _PRINTED_LIST.match(cell) and cell.rstrip().endswith("]"):
        for parse in (json.loads, _python_list):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError, NotTextError):
                if isinstance(items := parse(cell), list):
                    text_of(items)
                    return items
    return cell


def _python_list(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        # NumPy prints no commas, and Python would glue the items together.
        return ast.literal_eval(_QUOTED.sub(lambda found: found[1] + ("," if found[2] else ""), text))


def are_tokens(items: list[Any]) -> bool:
    """Whether these are one text's tokens, or its sentences as lists of tokens."""
    tokens = [text_of(token) for item in items for token in (item if isinstance(item, list) else [item])]
    # The count of words tells tokens from whole sentences in scripts without spaces.
    return 10 * sum(" " in token for token in tokens) <= len(tokens) and len(words(" ".join(tokens))) <= 3 * len(tokens)


def exchange(cell: Any) -> dict[str, str]:
    """The two sides of a chat with a model. A longer conversation has no summary, so it is all on the user's side."""
    if isinstance(cell, list) and _has_turns(cell):
        with suppress(NotTextError):
            turns = [_turn(turn) for turn in cell if isinstance(turn, dict)]
            turns = [("".join(words(role)), text) for role, text in turns]
            turns = [(_ROLES.get(role, ""), text) for role, text in turns if role not in ("system", "developer")]
            roles = [role for role, _ in turns]
            if "user" in roles:
                return dict(turns) if roles in (["user"], ["user", "assistant"]) else {"user": text_of(cell)}
    return {}


def _has_turns(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def _turn(turn: dict[Any, Any]) -> tuple[str, str]:
    fields = {str(name).lower(): value for name, value in turn.items()}
    if fields.keys().isdisjoint(_TEXT_KEYS) or (len(fields) > 1 and fields.keys().isdisjoint(_SPEAKER_KEYS)):
        raise NotTextError
    speaker, text = (next(filter(None, map(fields.get, keys)), "") for keys in (_SPEAKER_KEYS, _TEXT_KEYS))
    return text_of(speaker), text_of(text)
