"""From a plan to rows.

Attempts at rows run side by side, but are judged strictly in the order of a queue, and a rejected one puts its
replacement at the queue's end. So the rows depend on the replies alone and never on when they arrived, and no
request is made for a row that turns out to be surplus.
"""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from summexp.corpus.duplicates import DuplicateIndex, fingerprint
from summexp.corpus.rows import Row
from summexp.synthesis.asking import Asker, Usage
from summexp.synthesis.checks import document_fault, summary_fault
from summexp.synthesis.cleaning import clean_document, clean_summary
from summexp.synthesis.journal import Journal
from summexp.synthesis.pacing import StoppedError
from summexp.synthesis.plan import Plan, category_limits, category_turns
from summexp.synthesis.progress import Progress
from summexp.synthesis.prompts import PromptSource
from summexp.synthesis.requests import document_request, summary_request
from summexp.synthesis.settings import DocTypeSettings, GenerateSettings, TeacherSettings
from summexp.synthesis.teacher import Finish

_SPARE_ATTEMPTS = 10  # a type with one or two rows must not fail on a little bad luck
_HOPELESS = 100  # so many attempts without a single row stop the run
_GRACE = 15  # seconds that a stopping run waits for replies that are already paid for


class Rejection(NamedTuple):
    stage: str  # terms, document or summary
    reason: str
    doc_type: str
    category: str
    request: str
    reply: str


@dataclass
class Result:
    wanted: int
    usage: Usage
    rows: list[Row] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    shortfall: str | None = None  # why there are fewer rows than wanted, and what to do

    def rejection_counts(self) -> dict[str, int]:
        return dict(Counter(f"{rejection.stage}/{rejection.reason}" for rejection in self.rejections).most_common())


@dataclass(frozen=True, slots=True)
class _Attempt:
    supply: "_Supply"
    source: PromptSource
    place: int
    repeat: int = 0


class _Outcome(NamedTuple):
    row: Row | None
    rejections: list[Rejection]  # empty with no row: the category has no prompt left


class _Supply:
    """One type's attempts: new prompts while there are any, then the rejected ones again."""

    def __init__(self, doc_type: DocTypeSettings, rows: int, settings: GenerateSettings, seed: int) -> None:
        self.doc_type = doc_type
        self.missing = rows
        self.attempts_left = rows * settings.document_attempts + _SPARE_ATTEMPTS
        self.sources = {
            name: PromptSource(doc_type, name, seed, settings.terms_per_request) for name in doc_type.categories
        }
        self._limits = category_limits(doc_type)
        self._turns = category_turns(doc_type, self._limits)
        self._places = {name: itertools.count() for name in doc_type.categories}
        self._rejected: deque[_Attempt] = deque()

    def next_attempt(self) -> _Attempt | None:
        if self.attempts_left:
            if (name := next(self._turns, None)) is not None:
                self.attempts_left -= 1
                return _Attempt(self, self.sources[name], next(self._places[name]))
            if self._rejected:
                self.attempts_left -= 1
                return self._rejected.popleft()
        return None

    def reject(self, attempt: _Attempt) -> None:
        self._rejected.append(replace(attempt, repeat=attempt.repeat + 1))

    def close_category(self, name: str) -> None:
        self._limits[name] = 0
        self.attempts_left += 1  # finding that out took no document


class _Pipeline:
    def __init__(self, plan: Plan, settings: GenerateSettings, asker: Asker, seed: int, progress: Progress) -> None:
        self._settings = settings
        self._asker = asker
        self._progress = progress
        self._result = Result(len(plan.order), asker.usage)
        self._supplies = {
            name: _Supply(plan.doc_types[name], rows, settings, seed) for name, rows in Counter(plan.order).items()
        }
        self._queue = deque(attempt for name in plan.order if (attempt := self._supplies[name].next_attempt()))
        self._started: deque[tuple[_Attempt, asyncio.Task[_Outcome | None]]] = deque()
        self._unfinished = 0
        self._finished = asyncio.Event()
        self._duplicates = DuplicateIndex()
        self._failures = 0

    async def run(self, window: int) -> Result:
        """`window` attempts are under way at once: more than can send, so that some always have their terms."""
        priorities = itertools.count()
        deadline = None
        try:
            while self._started or (self._queue and not self._asker.stop_reason):
                while self._queue and self._unfinished < window and not self._asker.stop_reason:
                    attempt = self._queue.popleft()
                    self._started.append((attempt, asyncio.create_task(self._work(attempt, next(priorities)))))
                    self._unfinished += 1
                self._finished.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.5):
                        await self._finished.wait()
                if self._asker.stop_reason:
                    deadline = deadline or time.monotonic() + _GRACE
                    if time.monotonic() > deadline:
                        await self._cancel()
                while self._started and self._started[0][1].done():
                    attempt, task = self._started.popleft()
                    if not task.cancelled() and (outcome := task.result()):
                        self._judge(attempt, outcome)
                self._progress.show(len(self._result.rows), len(self._result.rejections), self._asker.usage)
        finally:
            await self._cancel()
        return self._conclude()

    async def _cancel(self) -> None:
        for _, task in self._started:
            task.cancel()
        await asyncio.gather(*(task for _, task in self._started), return_exceptions=True)

    async def _work(self, attempt: _Attempt, priority: int) -> _Outcome | None:
        try:
            return await self._write_row(attempt, priority)
        except StoppedError:
            return None
        finally:
            self._unfinished -= 1
            self._finished.set()

    async def _write_row(self, attempt: _Attempt, priority: int) -> _Outcome:
        doc_type, source, settings = attempt.supply.doc_type, attempt.source, self._settings
        prompt = await source.get(attempt.place, self._asker, priority)
        if prompt is None:
            return _Outcome(None, [])
        origin = (source.origin, prompt.text, attempt.repeat)
        where = (doc_type.name, source.category)
        reply = await self._asker.ask(document_request(prompt.text, doc_type, origin), priority)
        document = clean_document(reply.text)
        if fault := document_fault(reply.finish, document):
            return _Outcome(None, [Rejection("document", fault, *where, prompt.text, reply.text)])
        rejections: list[Rejection] = []
        for _ in range(settings.summary_attempts):
            request = summary_request(document, settings, origin, [rejection.reason for rejection in rejections])
            reply = await self._asker.ask(request, priority)
            summary = clean_summary(reply.text)
            fault = summary_fault(reply.finish, summary, document, settings.summary_ratio, settings.summary_tolerance)
            if not fault:
                name = f"{doc_type.name}-{fingerprint(document).hex()[:12]}"
                row = Row(name, document, summary, doc_type.name, prompt.text, source.category, prompt.term)
                return _Outcome(row, rejections)
            rejections.append(Rejection("summary", fault, *where, request.prompt, reply.text))
        return _Outcome(None, rejections)

    def _judge(self, attempt: _Attempt, outcome: _Outcome) -> None:
        supply, result = attempt.supply, self._result
        result.rejections += outcome.rejections
        if row := outcome.row:
            if self._duplicates.add(row.id, row.document) is None:
                result.rows.append(row)
                supply.missing -= 1
                return
            result.rejections.append(
                Rejection("document", "duplicate", row.doc_type, row.category, row.prompt, row.document)
            )
        if row or outcome.rejections:
            supply.reject(attempt)
            self._failures += 1
            if self._failures >= _HOPELESS and not result.rows:
                self._asker.stop(f"None of the first {_HOPELESS} documents became a row. Try another teacher.model.")
        else:
            supply.close_category(attempt.source.category)
        if replacement := supply.next_attempt():
            self._queue.append(replacement)

    def _conclude(self) -> Result:
        result = self._result
        for name, supply in self._supplies.items():
            for source in supply.sources.values():
                for request, reply in source.barren_replies:
                    reason = "no_new_terms" if reply.finish is Finish.WHOLE else reply.finish.value
                    result.rejections.append(
                        Rejection("terms", reason, name, source.category, request.prompt, reply.text)
                    )
        if len(result.rows) < result.wanted:
            result.shortfall = self._asker.stop_reason or self._explain_missing_rows()
        return result

    def _explain_missing_rows(self) -> str:
        short = [supply for supply in self._supplies.values() if supply.missing]
        causes = []
        if names := ", ".join(supply.doc_type.name for supply in short if not supply.attempts_left):
            causes.append(
                f"Too many replies were rejected for {names}. "
                "Raise generate.document_attempts, or try another teacher.model."
            )
        if names := ", ".join(supply.doc_type.name for supply in short if supply.attempts_left):
            causes.append(
                f"The teacher gave too few terms for {names}. Add patterns or slots, or set generate.terms_file."
            )
        return " ".join(causes)


def generate(plan: Plan, settings: GenerateSettings, teacher: TeacherSettings, journal: Journal, seed: int) -> Result:
    async def run() -> Result:
        asker = Asker(teacher, journal, settings.token_budget)
        async with contextlib.aclosing(asker):
            with contextlib.closing(Progress(len(plan.order))) as progress:
                return await _Pipeline(plan, settings, asker, seed, progress).run(2 * teacher.parallel_requests + 64)

    return asyncio.run(run())
