"""The words in which terms, documents and summaries are asked for."""

import hashlib
from collections.abc import Sequence

from summexp.synthesis.settings import DocTypeSettings, GenerateSettings
from summexp.synthesis.teacher import Request

_KNOWN_TERMS_SHOWN = 150
_WORDS_PER_SENTENCE = 20
WORDS_PER_TERM = 4
_RETRY_TEMPERATURE = 0.5  # at a low temperature a second try repeats the first
_CORRECTIONS = {
    "too_long": " Be brief: leave out all but the most important point.",
    "too_short": " Use all of those words: include the main supporting facts.",
    "unsupported_number": " Copy each number exactly as the text writes it, or leave it out.",
    "unfaithful": " Say nothing that the text does not say itself.",
}


def draw(*names: object) -> int:
    """A random number that depends on its arguments alone, and so on no order of events."""
    return int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:8])


def _server_seed(*names: object) -> int:
    return draw(*names) % 2**31


def terms_request(subject: str, count: int, known: Sequence[str], origin: object, structured: bool) -> Request:
    prompt = f"List {count} {subject}."
    if known:
        prompt += f"\nThese are taken, so give different ones: {'; '.join(known[-_KNOWN_TERMS_SHOWN:])}"
    instruction = (
        'Answer with JSON of the form {"terms": [...]}. Each term is a short phrase with no explanation, '
        "capitalized as it would be in the middle of a sentence. Make the terms unlike each other."
    )
    return Request("terms", instruction, prompt, 0.9, _server_seed(origin), count * WORDS_PER_TERM, structured)


def document_request(prompt: str, doc_type: DocTypeSettings, origin: object) -> Request:
    length = doc_type.min_words + draw(origin, "length") % (doc_type.max_words - doc_type.min_words + 1)
    instruction = (
        f"Write the text that the user asks for, in about {round(length, -1)} words unless they name a length. "
        "Reply with the finished text alone, in plain text without Markdown and with no remark before or after it. "
        "Leave no blank to fill in: where the text needs a name, a date or a figure that is not a matter of record, "
        "invent one."
    )
    return Request("document", instruction, prompt, doc_type.temperature, _server_seed(origin), length)


def summary_request(
    document: str, length: int, settings: GenerateSettings, origin: object, faults: Sequence[str] = ()
) -> Request:
    """`length` is in words. `faults` are the reasons for which earlier summaries of this document were rejected."""
    instruction = summary_instruction(length, settings)
    temperature = settings.summary_temperature
    if faults:
        instruction += _CORRECTIONS.get(faults[-1], "")
        temperature = max(temperature, _RETRY_TEMPERATURE)
    # A small model that has copied a conversation does so again under any instruction, but not after this question.
    ending = f"\nSay what the text above is about, in about {length} words." if "transcript" in faults else "Summary:"
    prompt = f"Summarize following text.\nText:{document}\n{ending}"
    return Request("summary", instruction, prompt, temperature, _server_seed(origin, "summary", len(faults)), length)


def summary_instruction(length: int, settings: GenerateSettings) -> str:
    language = f" Write in {settings.language}." if settings.language else ""
    if settings.instruction:
        size = f" Use about {length} words." if settings.summary_words else ""
        return f"{settings.instruction.strip()}\nReply with the summary alone.{size}{language}"
    sentences = max(round(length / _WORDS_PER_SENTENCE), 1)
    form = (
        f"{sentences} sentences, about {length} words in all"
        if sentences > 1
        else f"one sentence of about {length} words"
    )
    # Small models summarize under this wording. Under a plainer one they rewrite the text at nearly its own length.
    return (
        f"Provide a concise, objective summary of the input text in {form}, without using first or second person "
        f"pronouns. Use only facts and numbers that the text states.{language}"
    )
