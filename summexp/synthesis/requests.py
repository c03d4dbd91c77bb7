"""The words in which terms, documents and summaries are asked for."""

import hashlib
from collections.abc import Sequence

from summexp.synthesis.settings import DocTypeSettings, GenerateSettings
from summexp.synthesis.teacher import Request
from summexp.text import words

_KNOWN_TERMS_SHOWN = 150
_WORDS_PER_SENTENCE = 20
_FEWEST_SUMMARY_WORDS = 5
_RETRY_TEMPERATURE = 0.5  # at a low temperature a second try repeats the first
_CORRECTIONS = {
    "too_long": " Be brief: leave out all but the most important point.",
    "too_short": " Use all of those words: include the main supporting facts.",
    "unsupported_number": " Copy each number exactly as the text writes it, or leave it out.",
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
    return Request(instruction, prompt, 0.9, _server_seed(origin), wants_terms=structured)


def document_request(prompt: str, doc_type: DocTypeSettings, origin: object) -> Request:
    length = doc_type.min_words + draw(origin, "length") % (doc_type.max_words - doc_type.min_words + 1)
    instruction = (
        f"Write the text that the user asks for, in about {round(length, -1)} words unless they name a length. "
        "Reply with the finished text alone, in plain text without Markdown and with no remark before or after it. "
        "Leave no blank to fill in: where the text needs a name, a date or a figure that is not a matter of record, "
        "invent one."
    )
    return Request(instruction, prompt, doc_type.temperature, _server_seed(origin))


def summary_request(document: str, settings: GenerateSettings, origin: object, faults: Sequence[str] = ()) -> Request:
    """`faults` are the reasons for which earlier summaries of this document were rejected."""
    length = max(round(len(words(document)) * settings.summary_ratio), _FEWEST_SUMMARY_WORDS)
    sentences = max(round(length / _WORDS_PER_SENTENCE), 1)
    form = (
        f"{sentences} sentences, about {length} words in all"
        if sentences > 1
        else f"one sentence of about {length} words"
    )
    # Small models summarize under this wording. Under a plainer one they rewrite the text at nearly its own length.
    instruction = (
        f"Provide a concise, objective summary of the input text in {form}, without using first or second person "
        "pronouns. Use only facts and numbers that the text states."
    )
    temperature = settings.summary_temperature
    if faults:
        instruction += _CORRECTIONS.get(faults[-1], "")
        temperature = max(temperature, _RETRY_TEMPERATURE)
    prompt = f"Summarize following text.\nText:{document}\nSummary:"
    return Request(instruction, prompt, temperature, _server_seed(origin, "summary", len(faults)))
