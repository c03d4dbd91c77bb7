"""The distinct prompts of one category, in an order that depends only on the seed and the teacher's terms."""

import asyncio
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from summexp.synthesis.asking import Asker
from summexp.synthesis.requests import draw, terms_request
from summexp.synthesis.settings import SLOT, TERM_SLOT, DocTypeSettings
from summexp.synthesis.teacher import Finish, Reply, Request
from summexp.synthesis.terms import parse_terms, term_key

_BARREN_REPLIES = 5  # so many replies in a row without a new term end the asking


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    term: str = ""


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, items))))


class Patterns:
    """All the ways to put a term into a category's patterns."""

    def __init__(self, doc_type: DocTypeSettings, category: str) -> None:
        self._slots = {
            pattern: {name: _distinct(doc_type.slots[name]) for name in SLOT.findall(pattern) if name != TERM_SLOT}
            for pattern in _distinct(doc_type.categories[category].patterns)
        }
        self._sizes = {pattern: math.prod(map(len, slots.values())) for pattern, slots in self._slots.items()}
        self.count = sum(self._sizes.values())

    def fill(self, term: str, origin: object) -> Iterator[Prompt]:
        """Each way once, with the patterns taking turns."""
        patterns = sorted(self._slots, key=lambda pattern: draw(origin, term, pattern))
        start = draw(origin, term)
        for turn in range(max(self._sizes.values())):
            for pattern in patterns:
                if turn < (size := self._sizes[pattern]):
                    # A stride that shares no factor with the size visits every combination before it repeats one.
                    stride = next(step for step in range(int(size * 0.6) + 1, size + 2) if math.gcd(step, size) == 1)
                    yield Prompt(self._combination(pattern, term, start + turn * stride), term)

    def _combination(self, pattern: str, term: str, number: int) -> str:
        values = {TERM_SLOT: term}
        for name, choices in self._slots[pattern].items():
            number, place = divmod(number, len(choices))
            values[name] = choices[place]
        return SLOT.sub(lambda slot: values[slot[1]], pattern)


def capacity(doc_type: DocTypeSettings, category: str) -> float:
    """How many distinct prompts a category has; infinite if the teacher supplies its terms."""
    settings = doc_type.categories[category]
    if settings.prompts:
        return len(_distinct(settings.prompts))
    return len(_distinct(settings.terms)) * Patterns(doc_type, category).count if settings.terms else math.inf


class PromptSource:
    """Uses every term once before any twice, and asks for terms only when a prompt needs one."""

    def __init__(self, doc_type: DocTypeSettings, category: str, seed: int, terms_per_request: int) -> None:
        self.category = category
        self.origin = (seed, doc_type.name, category)
        self.barren_replies: list[tuple[Request, Reply]] = []
        self._settings = doc_type.categories[category]
        self._patterns = Patterns(doc_type, category)
        self._terms_per_request = terms_per_request
        self._prompts = [Prompt(text) for text in self._shuffled(self._settings.prompts)]
        self._unused = deque(self._shuffled(self._settings.terms))
        self._in_use: deque[Iterator[Prompt]] = deque()
        self._known: dict[str, str] = {}
        self._wanted = self._settings.term_count
        self._asked = 0
        self._patience = 0 if self._prompts or self._unused else _BARREN_REPLIES
        self._structured = True
        self._lock = asyncio.Lock()

    async def get(self, place: int, asker: Asker, priority: int) -> Prompt | None:
        """The prompt at `place`, or None if the category has no more."""
        async with self._lock:
            while len(self._prompts) <= place:
                if self._unused:
                    self._advance(self._patterns.fill(self._unused.popleft(), self.origin))
                elif self._patience and len(self._known) < self._wanted:
                    await self._ask_for_terms(asker, priority)
                elif self._in_use:
                    self._advance(self._in_use.popleft())
                elif self._patience:
                    self._wanted += self._settings.term_count
                else:
                    return None
        return self._prompts[place]

    def _shuffled(self, items: list[str]) -> list[str]:
        return sorted(_distinct(items), key=lambda item: draw(self.origin, item))

    def _advance(self, prompts: Iterator[Prompt]) -> None:
        if prompt := next(prompts, None):
            self._prompts.append(prompt)
            self._in_use.append(prompts)

    async def _ask_for_terms(self, asker: Asker, priority: int) -> None:
        subject, known = self._settings.terms_request, list(self._known.values())
        origin = (self.origin, "terms", self._asked)
        request = terms_request(subject, self._terms_per_request, known, origin, self._structured)
        reply = await asker.ask(request, priority)
        self._asked += 1
        if reply.finish is Finish.FAILED:
            self._structured = False  # some servers refuse a schema
        fresh = []
        for term in parse_terms(reply):
            # Small models hand back the request's own words and examples.
            if (key := term_key(term)) not in self._known and f" {key} " not in f" {term_key(subject)} ":
                self._known[key] = term
                fresh.append(term)
        self._unused.extend(self._shuffled(fresh))
        self._patience = _BARREN_REPLIES if fresh else self._patience - 1
        if not fresh:
            self.barren_replies.append((request, reply))
