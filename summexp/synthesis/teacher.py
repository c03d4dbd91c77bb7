"""The one interface to a model that writes."""

import enum
import os
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from summexp.errors import UserError
from summexp.synthesis.failures import TeacherError
from summexp.synthesis.settings import OPENAI_HOST, TeacherSettings

TOKENS_PER_WORD = 1.5
TERMS_SCHEMA = {
    "type": "object",
    # Without a minimum, a small model closes the list after one term.
    "properties": {"terms": {"type": "array", "items": {"type": "string"}, "minItems": 5}},
    "required": ["terms"],
    "additionalProperties": False,
}


def count_tokens(text: str) -> int:
    """A guess that needs no tokenizer. Counting bytes keeps it near the truth in other scripts too."""
    return len(text.encode()) // 4


@dataclass(frozen=True, slots=True)
class Request:
    kind: Literal["terms", "document", "summary", "probe"]
    instruction: str
    prompt: str
    temperature: float
    seed: int  # also tells a second try from the first
    words: int  # the expected length of the reply, for estimates
    structured: bool = False  # the reply must follow TERMS_SCHEMA

    @property
    def input_tokens(self) -> int:
        return count_tokens(self.instruction + self.prompt)

    @property
    def output_tokens(self) -> int:
        return round(self.words * TOKENS_PER_WORD)

    @property
    def single_turn(self) -> str:
        """The whole request as the user's message, for a model that takes no system turn."""
        return f"{self.instruction}\n\n{self.prompt}"


class Finish(enum.StrEnum):
    """How a reply ended. The journal stores these values."""

    WHOLE = "whole"
    CUT_OFF = "cut_off"
    THINKING = "thinking"  # cut off because thinking took the room
    BLOCKED = "blocked"
    FAILED = "failed"  # a working server kept failing on this one request; the text is its complaint


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Finish
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included
    usd: float | None = None  # None if the price was not known
    thinking_tokens: int = 0
    full_price: bool = False  # the server says that it did not use the flex tier


class BatchOutcome(NamedTuple):
    """What an ended batch gave. A request that it never reached has no result."""

    results: dict[str, Reply | TeacherError]
    error: TeacherError | None = None  # why the batch as a whole did not succeed


class Teacher(Protocol):
    """Each method makes one attempt, with no retry or timeout of its own, and raises only a `TeacherError`.

    `omitted` names the parameters that the server has refused (see `failures.refused_parameter`).
    """

    async def send(self, request: Request, omitted: Set[str]) -> Reply: ...

    async def submit_batch(self, label: str, requests: Mapping[str, Request], omitted: Set[str]) -> str:
        """Returns the service's id for the batch."""

    async def find_batch(self, label: str) -> str | None:
        """The id of the batch that was submitted with this label, if the service has one."""

    async def fetch_batch(self, batch_id: str) -> BatchOutcome | None:
        """None while the batch is still running."""

    async def close(self) -> None: ...


class Key(NamedTuple):
    variable: str
    value: str

    def hide(self, text: str) -> str:
        # Local servers are given "keys" such as "none" or "ollama", which are ordinary words.
        return text.replace(self.value, "<key>") if len(self.value) >= 8 else text


def read_key(settings: TeacherSettings) -> Key:
    """The teacher's key from the environment. Only Gemini must have one."""
    if settings.name == "gemini":
        variables = ["GOOGLE_API_KEY", "GEMINI_API_KEY"]  # the SDK's own order
    else:
        # OPENAI_API_KEY is set in many shells for other purposes; no other server may see it.
        variables = ["TEACHER_API_KEY", "OPENAI_API_KEY"] if settings.host == OPENAI_HOST else ["TEACHER_API_KEY"]
    for variable in variables:
        if value := os.environ.get(variable, "").strip():
            if not (value.isascii() and value.isprintable()):
                raise UserError(f"{variable} has a line break or a character that no key has. Copy the key again.")
            return Key(variable, value)
    if settings.name == "gemini":
        raise UserError(
            "Gemini needs a key. Put one in GEMINI_API_KEY, or use a local model with teacher=openai_compatible."
        )
    return Key(variables[-1], "")


def open_teacher(settings: TeacherSettings, key: Key) -> Teacher:
    if settings.name == "gemini":
        from summexp.synthesis.gemini import GeminiTeacher

        return GeminiTeacher(settings, key)
    from summexp.synthesis.openai_compatible import OpenAICompatibleTeacher

    return OpenAICompatibleTeacher(settings, key)
