"""Whether a document supports the numbers in its summary, however each is written."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from summexp.text import words

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = _SCALES | {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "t": 10**12, "tn": 10**12}
# The repeats are bounded so that a long run of digits costs no more than other text.
_NUMBER = re.compile(
    r"(?P<digits>\d(?:\d{0,2}(?:[\u00a0\u202f ]\d{3}){1,6}(?!\d)|\d{0,40})(?:[.,]\d{1,40}){0,8})(?::00(?!\d))?"
    rf"(?:[ -]?(?P<scale>{'|'.join(_SUFFIXES)})\b)?",
    re.IGNORECASE,
)
_BARE_DECIMAL_POINT = re.compile(r"\.(?<![\w.)%]\.)(?=\d)")
# Tokenized text has a space after every comma. "20, 500" may still be two numbers, but no number is written "000".
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:, \d{3}){1,6}(?!\d)(?:\.\d{1,40})?(?: [a-z]{1,8})?")
_INSIDE_NUMBER = re.compile(r"(?:[\d.,:]|\d\s)$")
_SHORT_YEAR_PREFIX = re.compile(r"(?:\d{4}[-–/]|FY ?|['’])$")


def _counted(names: str, first: int, step: int = 1) -> dict[str, int]:
    return {name: first + step * place for place, name in enumerate(names.split())}


_SPELLED = (
    _counted("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen", 0)
    | _counted("sixteen seventeen eighteen nineteen", 16)
    | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
    | _counted("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth", 1)
    | _counted("fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth", 14)
    | _counted("twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth", 20, 10)
)
_IMPLIED = {"once": 1, "twice": 2, "dozen": 12, "noon": 12, "midnight": 12, "decade": 10, "niner": 9}


def unsupported_numbers(summary: str, document: str) -> list[str]:
    """Numbers that the summary writes in digits and the document gives in no form, each once.

    Values count, not spellings: 1,200 = 1, 200 = 1200, 3.50 = 3.5, $2M = 2 million, 3:00 = 3 = "three" = "third".
    A rounded or computed number is unsupported.
    """
    summary = _SPACED_THOUSANDS.sub(lambda found: _closed_up(found) if ", 0" in found[0] else found[0], summary)
    claims = [claim for claim in _numbers(summary) if not _is_quoted(claim.group(), document)]
    if not claims:
        return []
    plain: set[Decimal | int] = set(_spelled_values(words(document)))
    scaled: set[Decimal | int] = set()
    for number in _numbers("\n".join([document, *map(_closed_up, _SPACED_THOUSANDS.finditer(document))])):
        values = _readings(number)
        plain.update(value * _scale(number) for value in values)
        plain.update(Decimal(part) for part in _listed_parts(number))
        scaled.update(values)
    known = plain | scaled
    missing = []
    for claim in claims:
        scale = _scale(claim)
        # "2 million" is supported by a bare 2 (a table in millions), but not by "2 billion".
        sources = known if scale == 1 else plain
        parts = _listed_parts(claim)
        if not any(value in sources or value * scale in plain for value in _readings(claim)) and not (
            parts and all(Decimal(part) in known for part in parts)
        ):
            missing.append(claim.group())
    return list(dict.fromkeys(missing))


def _closed_up(number: re.Match[str]) -> str:
    return number[0].replace(", ", ",")


def _numbers(text: str) -> Iterator[re.Match[str]]:
    return _NUMBER.finditer(_BARE_DECIMAL_POINT.sub("0.", text))


def _is_quoted(number: str, document: str) -> bool:
    """Most numbers are copied as they stand, which is far quicker to see than their values."""
    start = document.find(number)
    whole = _NUMBER.match(document, start) if start >= 0 else None
    return bool(whole and whole.group() == number and not _INSIDE_NUMBER.search(document[max(start - 2, 0) : start]))


def _scale(number: re.Match[str]) -> int:
    return _SUFFIXES.get((number["scale"] or "").lower(), 1)


def _readings(number: re.Match[str]) -> set[Decimal]:
    """Every value that the digits can mean, with English or continental separators."""
    digits = "".join(number["digits"].split())
    values = set()
    if re.fullmatch(r"\d+(?:(?:,\d\d)*,\d{3})*(?:\.\d+)?", digits):
        values.add(Decimal(digits.replace(",", "")))
    elif re.fullmatch(r"\d+(?:\.\d{3})*(?:,\d+)?", digits):
        values.add(Decimal(digits.replace(".", "").replace(",", ".")))
    if len(digits) == 2 and _SHORT_YEAR_PREFIX.search(number.string[max(number.start() - 5, 0) : number.start()]):
        values.update({Decimal("19" + digits), Decimal("20" + digits)})
    return values


def _listed_parts(number: re.Match[str]) -> list[str]:
    """The separate numbers in "3 100", "4,5,6" or "05.03.2024", which only look like one."""
    digits = number["digits"]
    return re.findall(r"\d+", digits) if " " in digits or not _readings(number) else []


def _spelled_values(tokens: Sequence[str]) -> Iterator[int]:
    """The value of each English number word, and of each phrase such as "two hundred and forty-five"."""
    total = group = 0
    for token in tokens:
        if token in _SPELLED:
            value = _SPELLED[token]
            continues = group % 100 == 0 or (group % 100 >= 20 and group % 10 == 0 and value < 10)
            total, group = (total, group + value) if continues else (0, value)
            yield value
        elif token == "hundred":
            group = (group % 100 or 1) * 100
        elif token in _SCALES:
            total, group = total + (group or 1) * _SCALES[token], 0
        else:
            if token in _IMPLIED:
                yield _IMPLIED[token]
            if token != "and" or group % 100:
                total = group = 0
            continue
        yield total + group
