"""Faithful spellings for the characters that a vocabulary such as T5's lacks, and would otherwise drop."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

from anyascii import anyascii

# These depend on a character's neighbours, so they go first.
_IN_CONTEXT = {
    r"<(?=/?[A-Za-z][^\s<>]{0,80}(?: /| [A-Za-z-]+=[^<>\n]{0,80})?>)": "«",  # a tag or an address
    "<=": " at most ",
    r"(?<=[0-9])[~∼](?= ?[0-9])": " to ",
    r"[~∼](?= ?[0-9$£€])": " about ",
    "[µμ](?=[A-Za-z])": "micro",
    "⁻": "**-",
    # Unicode's normal form would turn 10² into 102.
    **{f"(?<=[0-9]){power}": f"**{power}" for power in "⁰¹²³⁴⁵⁶⁷⁸⁹"},
}
_CONTEXT_CHARACTERS = "<~∼µμ⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_WORDS = {
    "<": "less than",
    "≤⩽": "at most",
    "≥⩾": "at least",
    "≠": "not equal to",
    "≈≃≅": "about",
    "~∼": "tilde",
    "∞": "infinity",
    "√": "square root of",
    "∈": "in",
    "∑": "sum",
    "∂": "partial",
    "¬": "not",
    "↑": "up",
    "↓": "down",
    "§": "section",
    "¶": "paragraph",
    "‰": "per mille",
    "¢": "cents",
    "¥": "yen",
    "₹": "rupees",
    "₩": "won",
    "₽": "roubles",
    "✓✔": "yes",
    "✗✘": "no",
    **{fraction: anyascii(fraction) for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"},
}
_SIGNS = {"{": "(", "}": ")", "`´": "'", "\\⁄÷": "/", "^": "**", "±": "+/-", "×": "x", "·": ".", "−‑‐‒": "-"}
_SIGNS |= {"→⇒": "->", "©": "(c)", "¡": "!", "¿": "?", "µ": "mu", "ϕ": "phi", "ϵ": "epsilon", "∆": "Delta"}
_LATIN = [*range(0xC0, 0x180), 0x1A0, 0x1A1, 0x1AF, 0x1B0, *range(0x218, 0x21C), *range(0x1EA0, 0x1EFA)]
_GREEK = [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]
_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_AMBIGUOUS = 3


class Spelling:
    def __init__(self, knows: Callable[[str], bool]) -> None:
        by_spelling: dict[str, str] = defaultdict(str)
        for character, spelling in _spellings():
            if not knows(character):
                by_spelling[spelling] += character
        by_class = {f"[{re.escape(characters)}]": spelling for spelling, characters in by_spelling.items()}
        # Patterns and their replacements, in order. An export's tokenizer carries them as its normalizer.
        self.rules = _IN_CONTEXT | by_class
        self._spellings = list(self.rules.values())
        affected = re.escape("".join(by_spelling.values()) + _CONTEXT_CHARACTERS)
        self._pattern = re.compile(f"(?=[{affected}])(?:{'|'.join(f'({rule})' for rule in self.rules)})")

    def spell(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._spellings[(match.lastindex or 0) - 1], text)

    def restore(self, summary: str, document: str) -> str:
        """Writes the words that had to be spelled, such as "Łódź", as the document does."""
        if document.isascii():
            return summary
        words = _WORD.findall(document)
        spelled = [word if word.isascii() else self.spell(word) for word in words]
        plain, pairs, written = set(words), set(pairwise(spelled)), _WORD.findall(summary)
        originals = {new: old for old, new in zip(words, spelled, strict=True) if new not in plain}

        def restored(before: str, word: str, after: str) -> str:
            # "Thế" is spelled "The", so a short word needs a neighbour that it has in the document too.
            is_sure = len(word) > _LONGEST_AMBIGUOUS or (before, word) in pairs or (word, after) in pairs
            return originals.get(word, word) if is_sure else word

        found = map(restored, ["", *written], written, [*written[1:], ""])
        return _WORD.sub(lambda _: next(found), summary)


def _spellings() -> Iterator[tuple[str, str]]:
    for table, space in ((_WORDS, " "), (_SIGNS, "")):
        yield from ((each, space + text + space) for characters, text in table.items() for each in characters)
    yield from ((letter, anyascii(letter)) for letter in map(chr, _LATIN) if letter.isalpha())
    for letter in map(chr, _GREEK):
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        yield letter, name.capitalize() if letter.isupper() else name.lower()
