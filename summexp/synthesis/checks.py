"""Why a reply may not become part of a row. Each check returns the reason, or None."""

import re

from summexp.numerals import unsupported_numbers
from summexp.synthesis.cleaning import clean_summary, has_open_thought
from summexp.synthesis.lengths import SummaryLength
from summexp.synthesis.teacher import Finish
from summexp.text import ngrams

_FEWEST_CHARS = 150
_REPEAT_SPAN = 8  # words; shorter phrases repeat in honest text, such as a pilot's readback
_MOST_REPEATED = 0.2

_CANNOT = r"i(?: can ?not| can['’]?t| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
_REFUSAL = re.compile(
    r"(?:(?:i['’]m|i am) (?:so |very )?(?:sorry|afraid)|sorry|i apologi[sz]e|unfortunately)?[,.]? ?(?:but )?"
    rf"(?:{_CANNOT} (?:help(?! but| it| \w+ing)|assist|provide|write|create|generate|fulfil|comply|produce|summari[sz]e"
    r"|do that)"
    r"|as an ai\b(?! \w+er)|as a (?:large )?language model|i (?:don['’]t|do not) have (?:access|enough|any) "
    r"|(?:please|could you(?: please)?) (?:provide|share) (?:me with )?(?:the|more) (?:text|details|information))",
    re.IGNORECASE,
)
_SELF_REFERENCES = ("as an ai language model", "i am an ai language model", "i'm an ai ")

_BRACKETED = re.compile(r"[\[{<](?<![\w\]][\[{<])([A-Za-z][^\[\]{}<>\n]{0,80})[\]}>]")
_BLANK_WORDS = re.compile(
    r"\b(?:your|insert|names?|dates?|time|year|month|quarter|company|address|city|town|state|country|location|phone|"
    r"e-?mail|contact|title|position|recipient|sender|number|amount|percent(?:age)?|link|website|url|signature|patient|"
    r"product|brand|details?|specif\w+|describe|list|placeholder|age|here|x+)\b",
    re.IGNORECASE,
)
_ROLE = re.compile(
    r"(?:[A-Z]\w+ ){0,2}(?:Executive|Officer|Manager|Director|President|Author|Surgeon|Physician|C[EFOT]O)"
)
_CAPITALIZED = re.compile(r"[A-Z][a-z'’]{2,}(?: [\w'’]+){0,3}")
_STAND_IN_FIGURE = re.compile(r"\bX+(?:\.X+)?%|\bX+[.,/]XX|\b(?:19|20)XX\b")
_STAND_IN_SUM = re.compile(r"\$(?:X+\b|[xyzYZ] [mb]illion)")
# The model turns to the user in the middle of its reply, so what came before is not part of the text.
_LATE_PREAMBLE = re.compile(
    r"Here(?:['’]s| is) an? (?:\w+ ){0,3}(?:story|report|article|essay|dialogue|conversation|post)\b[^\n]{0,200}:\n"
)
_PLAIN_BLANKS = ("___", "Your Name", "(your name", "(Your name", "(insert ", "(Insert ", "(Name)", "(Date)")
# Thai and Lao end a sentence with no mark.
_FINISHED_SENTENCE = re.compile(r"[.!?。！？؟।։።۔។။\u0e01-\u0eff][\"'”’»)\]」』）]*$")
_SPEAKER = re.compile(r"(?:^|[.!?] )[\w#]{1,20}(?: \w{1,20})?: ", re.MULTILINE)
_DANGLING = re.compile(r"(?:[,:;(]|\s(?:the|an|and|or|of|but|because|which))$")


def reply_fault(finish: Finish, text: str, source: str = "") -> str | None:
    """What can be wrong with any reply, given its cleaned text. It may repeat the blanks of a redacted `source`."""
    if finish is not Finish.WHOLE:
        return finish.value
    if not text:
        return "empty"
    if has_open_thought(text):
        return Finish.THINKING.value
    lowered = text.lower()
    if _REFUSAL.match(text) or any(phrase in lowered for phrase in _SELF_REFERENCES):
        return "refusal"
    if "lorem ipsum" in lowered or (_has_placeholder(text) and not _has_placeholder(source)):
        return "placeholder"
    return "repetitive" if _repeats_itself(lowered.split()) else None


def document_fault(finish: Finish, document: str) -> str | None:
    if fault := reply_fault(finish, document):
        return fault
    if _LATE_PREAMBLE.search(document):
        return "chatter"
    # A document may end in a signature or a list, so only an ending that cannot be one counts.
    if _DANGLING.search(document[-12:]):
        return "cut_off"
    return "too_short" if len(document) < _FEWEST_CHARS else None


def summary_fault(
    finish: Finish, summary: str, document: str, length: SummaryLength, is_prose: bool = True
) -> str | None:
    if fault := reply_fault(finish, summary, document):
        return fault
    if is_prose and (not _FINISHED_SENTENCE.search(summary[-8:]) or summary.endswith("...")):
        return "cut_off"
    if is_prose and (": - " in summary or summary.startswith("- ")):
        return "list"
    size = length.measure(summary)
    if size > length.longest:
        return "too_long"
    if size < length.shortest:
        return "too_short"
    return "unsupported_number" if unsupported_numbers(summary, document) else None


def is_transcript(reply: str) -> bool:
    """Whether a reply that should summarize a conversation goes through it turn by turn instead."""
    return len(_SPEAKER.findall(clean_summary(reply, one_line=False))) > 1


def _has_placeholder(text: str) -> bool:
    if any(blank in text for blank in _PLAIN_BLANKS) or ("X" in text and _STAND_IN_FIGURE.search(text)):
        return True
    if _STAND_IN_SUM.search(text):
        return True
    if "[" not in text and "{" not in text and "<" not in text:
        return False
    for found in _BRACKETED.finditer(text):
        inside = found[1]
        if "@" in inside or "://" in inside:
            continue
        # "Dear [Manager]," stands for a word; "[Laughs]" stands between sentences.
        within_sentence = text[max(found.start() - 2, 0) : found.start()].strip().isalpha()
        # "[Director]" alone on a line stands for a signature; before a colon it names a speaker.
        signs = _ROLE.fullmatch(inside) and text[found.end() : found.end() + 1] in ("", "\n")
        if (
            "_" in inside
            or signs
            or _BLANK_WORDS.search(inside)
            or (within_sentence and _CAPITALIZED.fullmatch(inside))
        ):
            return True
    return False


def _repeats_itself(words: list[str]) -> bool:
    spans = len(words) - _REPEAT_SPAN + 1
    distinct = len(set(ngrams(words, _REPEAT_SPAN)))
    return spans > 0 and distinct < spans * (1 - _MOST_REPEATED)
