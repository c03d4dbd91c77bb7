"""Refuses text that a model's vocabulary cannot hold, instead of letting it learn or summarize nothing."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

from summexp.errors import UserError
from summexp.models.model import Model
from summexp.terminal import say_once

log = logging.getLogger(__name__)

# Shares of a text's letters. A name or a formula in another script leaves it readable.
_MOST_FOREIGN, _MOST_LOST = 0.25, 0.03


def require_readable(model: Model, texts: Sequence[str], places: Sequence[str] = ()) -> None:
    """Also names any stray characters, such as emoji, that have no spelling. `places` say where each text is from."""
    tokenizer = model.tokenizer
    if tokenizer.unknown_id is None:
        return
    is_missing = cache(lambda character: not tokenizer.has_character(character))
    is_dropped = cache(lambda character: not tokenizer.has_character(tokenizer.spelled(character)))
    dropped: set[str] = set()
    for index, text in enumerate(texts):
        if text.isascii():
            continue
        counts = Counter(unicodedata.normalize("NFC", text))
        missing = [each for each in counts if not each.isascii() and is_missing(each)]
        letters = sum(count for each, count in counts.items() if each.isalpha())
        foreign = {each: count for each, count in counts.items() if each.isalpha() and not _is_latin(each)}
        lost = sum(foreign.get(each, 0) for each in missing)
        if sum(foreign.values()) > _MOST_FOREIGN * letters and lost > _MOST_LOST * letters:
            raise UserError(
                f"This {model.checkpoint.family.title} model's vocabulary lacks the script of the text that starts "
                f"{text[:30]!r}{f' ({places[index]})' if places else ''}, so it would read next to nothing of it. "
                "Use a model that reads every script, such as model=bart or model=smollm2, or leave that text out."
            )
        dropped.update(each for each in missing if is_dropped(each) and unicodedata.category(each)[0] not in "CM")
    if dropped:
        shown = " ".join(sorted(dropped)[:12]) + (" ..." if len(dropped) > 12 else "")
        say_once(log, f"This model reads these characters as unknown, which model=bart would not: {shown}")


def _is_latin(letter: str) -> bool:
    return "LATIN" in unicodedata.name(letter, "")
