"""From a plan to rows.

Attempts at rows run side by side, but are judged strictly in the order of a queue, and a rejected one puts its
replacement at the queue's end. So the rows depend on the replies alone and never on when they arrived, and no
request is made for a row that turns out to be surplus.
"""

import asyncio
import itertools
from collections import Counter, deque
from contextlib import closing
from typing import NamedTuple

from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.rows import Row
from summexp.synthesis.asking import Asker
from summexp.synthesis.checks import document_fault
from summexp.synthesis.cleaning import clean_document
from summexp.synthesis.consent import announce
from summexp.synthesis.duplicates import DuplicateIndex
from summexp.synthesis.estimate import estimate
from summexp.synthesis.journal import Journal
from summexp.synthesis.lengths import length_for_generated
from summexp.synthesis.pacing import NotSentError
from summexp.synthesis.plan import GenerationPlan
from summexp.synthesis.progress import Progress
from summexp.synthesis.requests import document_request
from summexp.synthesis.result import Rejection, Result
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.synthesis.summarizing import Rejected, TeacherSummarizer
from summexp.synthesis.supply import Attempt, Supply
from summexp.synthesis.teacher import Finish, Request

_HOPELESS = 100  # so many attempts without a single row stop the run


class _Outcome(NamedTuple):
    row: Row | None
    rejections: list[Rejection]  # empty with no row: the category has no prompt left


class _Pipeline:
    def __init__(
        self,
        plan: GenerationPlan,
        settings: GenerateSettings,
        seed: int,
        asker: Asker,
        summarizer: TeacherSummarizer,
        progress: Progress,
    ) -> None:
        self._summarizer = summarizer
        self._asker = asker
        self._progress = progress
        self._result = Result(len(plan.order), asker.usage, asker.meter.prices)
        self._supplies = {
            name: Supply(plan.doc_types[name], rows, settings, seed) for name, rows in Counter(plan.order).items()
        }
        self._queue = deque(attempt for name in plan.order if (attempt := self._supplies[name].next_attempt()))
        self._started: deque[tuple[Attempt, asyncio.Task[_Outcome | None]]] = deque()
        self._unfinished = 0
        self._finished = asyncio.Event()
        self._duplicates = DuplicateIndex()
        self._failures = 0

    async def run(self) -> Result:
        priorities = itertools.count()
        try:
            while self._started or self._queue:
                while self._queue and self._unfinished < self._asker.window:
                    attempt = self._queue.popleft()
                    self._started.append((attempt, asyncio.create_task(self._work(attempt, next(priorities)))))
                    self._unfinished += 1
                self._finished.clear()
                await self._finished.wait()
                while self._started and self._started[0][1].done():
                    attempt, task = self._started.popleft()
                    if outcome := task.result():
                        self._judge(attempt, outcome)
                self._progress.show(len(self._result.rows), len(self._result.rejections), self._asker.usage)
        finally:
            for _, task in self._started:
                task.cancel()
            await asyncio.gather(*(task for _, task in self._started), return_exceptions=True)
        return self._conclude()

    async def _work(self, attempt: Attempt, priority: int) -> _Outcome | None:
        try:
            return await self._write_row(attempt, priority)
        except NotSentError:
            return None
        finally:
            self._unfinished -= 1
            self._finished.set()

    async def _write_row(self, attempt: Attempt, priority: int) -> _Outcome:
        doc_type, source = attempt.supply.doc_type, attempt.source
        prompt = await source.get(attempt.place, self._asker, priority)
        if prompt is None:
            return _Outcome(None, [])
        origin = (source.origin, prompt.text, attempt.repeat)
        where = (doc_type.name, source.category)
        reply = await self._asker.ask(document_request(prompt.text, doc_type, origin), priority)
        document = clean_document(reply.text)
        if fault := document_fault(reply.finish, document):
            return _Outcome(None, [Rejection("document", fault, *where, prompt.text, reply.text)])
        rejected: list[Rejected] = []
        summary = await self._summarizer.summarize(document, origin, priority, rejected)
        rejections = [Rejection("summary", each.reason, *where, each.request, each.reply) for each in rejected]
        if summary is None:
            return _Outcome(None, rejections)
        name = f"{doc_type.name}-{fingerprint(document).hex()[:12]}"
        row = Row(name, document, summary, doc_type.name, prompt.text, source.category, prompt.term)
        return _Outcome(row, rejections)

    def _judge(self, attempt: Attempt, outcome: _Outcome) -> None:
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
            # Rows that wait for a batch may still come.
            if self._failures >= _HOPELESS and not result.rows and not self._asker.missing:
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
            causes = (supply.explain_shortfall() for supply in self._supplies.values() if supply.missing)
            result.shortfall = self._asker.stop_reason or " ".join(itertools.islice(causes, 3))
        return result


def generate(
    plan: GenerationPlan, settings: GenerateSettings, teacher: TeacherSettings, journal: Journal, seed: int
) -> Result:
    asker = Asker(teacher, settings, journal)
    summarizer = TeacherSummarizer(asker, settings, journal, length_for_generated)

    def before_sending(requests: list[Request]) -> None:
        if requests:
            whole = estimate(plan, settings)
            rest = whole.scaled(max(whole.requests - asker.usage.reused, len(requests)))
            announce(f"about {rest.requests:,} requests", rest, teacher, settings)

    with closing(Progress(len(plan.order), "rows", teacher.tier)) as progress:
        result = asker.run(lambda: _Pipeline(plan, settings, seed, asker, summarizer, progress).run(), before_sending)
    if not result.shortfall:
        asker.keep_failures()
    return result
