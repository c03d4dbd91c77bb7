"""Which prompt each attempt at a row takes."""

import itertools
from collections import deque
from dataclasses import dataclass, replace

from summexp.synthesis.plan import category_limits, category_turns
from summexp.synthesis.prompts import PromptSource
from summexp.synthesis.settings import DocTypeSettings, GenerateSettings

_SPARE_ATTEMPTS = 10  # a type with one or two rows must not fail on a little bad luck


@dataclass(frozen=True, slots=True)
class Attempt:
    supply: "Supply"
    source: PromptSource
    place: int
    repeat: int = 0


class Supply:
    """One type's attempts: new prompts while there are any, then the rejected ones again."""

    def __init__(self, doc_type: DocTypeSettings, rows: int, settings: GenerateSettings, seed: int) -> None:
        self.doc_type = doc_type
        self.missing = rows
        self.attempts_left = rows * settings.document_attempts + _SPARE_ATTEMPTS
        self.stubborn_prompts = 0  # rejected in each of their attempts
        self.sources = {
            name: PromptSource(doc_type, name, seed, settings.terms_per_request) for name in doc_type.categories
        }
        self._attempts_per_prompt = settings.document_attempts
        self._limits = category_limits(doc_type)
        self._turns = category_turns(doc_type, self._limits)
        self._places = {name: itertools.count() for name in doc_type.categories}
        self._rejected: deque[Attempt] = deque()

    def next_attempt(self) -> Attempt | None:
        if self.attempts_left:
            if (name := next(self._turns, None)) is not None:
                self.attempts_left -= 1
                return Attempt(self, self.sources[name], next(self._places[name]))
            if self._rejected:
                self.attempts_left -= 1
                return self._rejected.popleft()
        return None

    def reject(self, attempt: Attempt) -> None:
        if attempt.repeat + 1 < self._attempts_per_prompt:
            self._rejected.append(replace(attempt, repeat=attempt.repeat + 1))
        else:
            self.stubborn_prompts += 1

    def close_category(self, name: str) -> None:
        self._limits[name] = 0
        self.attempts_left += 1  # finding that out took no document

    def explain_shortfall(self) -> str:
        name = self.doc_type.name
        if not self.attempts_left:
            return (
                f"Too many replies were rejected for {name}. "
                "Raise generate.document_attempts, or try another teacher.model."
            )
        if self.stubborn_prompts >= self.missing:
            return (
                f"{self.stubborn_prompts:,} prompts of {name} were rejected {self._attempts_per_prompt} times each, "
                "and there are no others. Change them, lower generate.rows, or raise generate.document_attempts."
            )
        return f"The teacher gave too few terms for {name}. Add patterns or slots, or set generate.terms_file."
