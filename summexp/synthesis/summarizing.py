"""Asks for the summary of one document until a reply passes the checks."""

from collections.abc import Callable
from typing import NamedTuple

from summexp.synthesis.asking import Asker
from summexp.synthesis.checks import is_transcript, summary_fault
from summexp.synthesis.cleaning import clean_summary
from summexp.synthesis.journal import Journal
from summexp.synthesis.lengths import SummaryLength
from summexp.synthesis.requests import summary_request
from summexp.synthesis.settings import GenerateSettings
from summexp.synthesis.teacher import Finish


class Rejected(NamedTuple):
    reason: str
    request: str
    reply: str


class TeacherSummarizer:
    def __init__(
        self,
        asker: Asker,
        settings: GenerateSettings,
        journal: Journal,
        length_for: Callable[[str, GenerateSettings], SummaryLength],
    ) -> None:
        self._asker, self._settings, self._length_for = asker, settings, length_for
        self._judge = None
        if settings.min_faithfulness:
            from summexp.synthesis.judging import StoredJudge

            self._judge = StoredJudge(settings.judge, journal)

    async def summarize(self, document: str, origin: object, priority: int, rejected: list[Rejected]) -> str | None:
        """The summary, or None after `generate.summary_attempts`. Each reply that fails is added to `rejected`."""
        settings = self._settings
        length = self._length_for(document, settings)
        # The user's own instruction may ask for a headline or a list.
        is_prose = not settings.instruction
        for _ in range(settings.summary_attempts):
            request = summary_request(document, length.words, settings, origin, [each.reason for each in rejected])
            reply = await self._asker.ask(request, priority)
            summary = clean_summary(reply.text, is_prose)
            if is_prose and reply.finish in (Finish.WHOLE, Finish.CUT_OFF) and is_transcript(reply.text):
                fault: str | None = "transcript"
            else:
                fault = summary_fault(reply.finish, summary, document, length, is_prose)
            if not fault and self._judge and await self._judge.score(summary, document) < settings.min_faithfulness:
                fault = "unfaithful"
            if not fault:
                return summary
            rejected.append(Rejected(fault, request.prompt, reply.text))
        return None
