"""Gets the reply to a request: from the journal if it is there, else from the teacher, paced and retried."""

import asyncio
import contextlib
import hashlib
import json
import logging
from dataclasses import dataclass, replace

import tenacity

from summexp.corpus.lines import tidy
from summexp.errors import UserError
from summexp.synthesis import teacher
from summexp.synthesis.journal import Journal
from summexp.synthesis.pacing import Gate, StoppedError
from summexp.synthesis.settings import TeacherSettings
from summexp.synthesis.teacher import Finish, Reply, Request, Teacher
from summexp.terminal import printable

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 900  # a server that asks for more has a spent quota
_TYPICAL_TOKENS = 700
_PROBE = Request("Answer in one word.", "Say OK.", temperature=0.2, seed=0)
_BACKOFF = tenacity.wait_exponential_jitter(0.25, max=60, jitter=0.25)


@dataclass
class Usage:
    """What this run spent; `reused` counts the replies that the journal gave."""

    requests: int = 0
    replies: int = 0
    reused: int = 0
    rate_limited: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def _open_teacher(settings: TeacherSettings) -> Teacher:
    if settings.name == "gemini":
        from summexp.synthesis.gemini import GeminiTeacher

        return GeminiTeacher(settings)
    from summexp.synthesis.openai_compatible import OpenAICompatibleTeacher

    return OpenAICompatibleTeacher(settings)


class Asker:
    """Once `stop_reason` is set, `ask` raises StoppedError for all that the journal lacks."""

    def __init__(self, settings: TeacherSettings, journal: Journal, token_budget: int | None = None) -> None:
        self.usage = Usage()
        self.stop_reason: str | None = None
        self._settings = settings
        self._journal = journal
        self._budget = token_budget
        self._teacher: Teacher | None = None  # opened on first need, so a finished run needs no SDK and no key
        self._gate = Gate(settings.rpm, settings.parallel_requests)
        self._stopped = asyncio.Event()
        self._slowdowns_since_reply = 0
        self._identity = [settings.name, settings.url, settings.model, settings.max_output_tokens, settings.thinking]
        self._retrying = tenacity.AsyncRetrying(
            sleep=self._sleep,
            retry=tenacity.retry_if_exception_type(teacher.TransientError),
            stop=self._should_give_up,
            wait=_BACKOFF,
            reraise=True,
        )
        self._apply_budget()

    async def ask(self, request: Request, priority: int) -> Reply:
        key = self._key(request)
        # Whether a request fails depends on how hard it is tried, so raising either setting tries it again.
        failure_key = key + f"{self._settings.timeout:g}/{self._settings.retries}".encode()
        try:
            if reply := self._journal.get(key) or self._journal.get(failure_key):
                self.usage.reused += 1
                return reply
            reply = await self._fetch(request, priority)
            self._journal.put(failure_key if reply.finish is Finish.FAILED else key, reply)
        except (UserError, teacher.FatalError) as error:
            self.stop(self._safe_message(error))
            raise StoppedError from None
        return reply

    def stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason
        self._stopped.set()
        self._gate.close()

    async def aclose(self) -> None:
        self._gate.close()
        if self._teacher:
            await self._teacher.close()

    def _key(self, request: Request) -> bytes:
        """Stored journals depend on this form."""
        temperature = float(request.temperature) if self._settings.use_temperature else None
        schema = teacher.TERMS_SCHEMA if request.wants_terms else None
        parts = [*self._identity, request.instruction, request.prompt, temperature, request.seed, schema]
        return hashlib.sha256(json.dumps(parts).encode()).digest()[:20]

    async def _fetch(self, request: Request, priority: int) -> Reply:
        with contextlib.suppress(teacher.BadRequestError, teacher.TransientError):
            return await self._send_with_retries(request, priority)
        # One bad request must not stop the run, and a broken server must not use up the rows' attempts.
        try:
            await self._send_with_retries(_PROBE, -1)
        except (teacher.BadRequestError, teacher.TransientError) as error:
            raise teacher.FatalError(
                f"The teacher fails every request ({error}). Check its server and the teacher.* settings."
            ) from None
        try:
            return await self._send_within_limit(request, priority)  # the server may only just have recovered
        except (teacher.BadRequestError, teacher.TransientError) as error:
            return Reply(self._safe_message(error), Finish.FAILED)

    async def _send_with_retries(self, request: Request, priority: int) -> Reply:
        try:
            return await self._retrying.copy()(self._send_within_limit, request, priority)
        except teacher.UnreachableError as error:
            raise teacher.FatalError(
                f"The teacher cannot be reached ({error}). Start its server, or check teacher.base_url and the network."
            ) from None

    def _should_give_up(self, state: tenacity.RetryCallState) -> bool:
        error = state.outcome.exception() if state.outcome else None
        never_reached = isinstance(error, teacher.UnreachableError) and not self.usage.replies
        return state.attempt_number > (min(self._settings.retries, 2) if never_reached else self._settings.retries)

    async def _send_within_limit(self, request: Request, priority: int) -> Reply:
        """A 429 is about the run's pace and not this request, so it uses up none of the request's retries."""
        connection = self._teacher = self._teacher or _open_teacher(self._settings)
        while True:
            sent_at = await self._gate.enter(priority)
            try:
                reply = await self._send(connection, request)
            except teacher.RateLimitError as error:
                self._slow_down(error, sent_at)
                continue
            except teacher.TransientError as error:
                self._obey(error.retry_after or 0, error)
                raise
            finally:
                self._gate.leave()
            self._slowdowns_since_reply = 0
            self._gate.speed_up(sent_at)
            return reply

    async def _send(self, connection: Teacher, request: Request) -> Reply:
        self.usage.requests += 1
        try:
            async with asyncio.timeout(self._settings.timeout):
                reply = await connection.send(request)
        except TimeoutError:
            raise teacher.TransientError(f"no reply within teacher.timeout={self._settings.timeout:g} s") from None
        self.usage.replies += 1
        # Some servers report no usage, and the budget must hold there too.
        self.usage.input_tokens += (
            reply.input_tokens or len(request.instruction + request.prompt) // teacher.CHARS_PER_TOKEN
        )
        self.usage.output_tokens += reply.output_tokens or len(reply.text) // teacher.CHARS_PER_TOKEN
        self._apply_budget()
        return replace(reply, text=teacher.hide_key(tidy(reply.text), connection.key))

    def _slow_down(self, error: teacher.RateLimitError, sent_at: float) -> None:
        self.usage.rate_limited += 1
        if self.usage.rate_limited == 1:
            log.info("The teacher asks for fewer requests; slowing down. A lower teacher.rpm avoids the pauses.")
        self._slowdowns_since_reply += self._gate.slow_down(sent_at)
        if self._slowdowns_since_reply > self._settings.retries + 2:
            raise teacher.FatalError(f"The teacher answers nothing but {error}. Check the account's quota.")
        guess = min(2.0 ** (self._slowdowns_since_reply - 2), 60)
        self._obey(guess if error.retry_after is None else error.retry_after, error)

    def _obey(self, delay: float, error: teacher.TransientError) -> None:
        if delay > _LONGEST_PAUSE:
            raise teacher.FatalError(
                f"The teacher asks for a pause of {delay / 60:.0f} minutes ({error}). Wait it out."
            )
        self._gate.pause(delay)

    def _apply_budget(self) -> None:
        if self._budget is None:
            return
        left = self._budget - self.usage.tokens
        if left <= 0:
            self.stop(f"The budget of {self._budget:,} tokens (generate.token_budget) is spent.")
        # Fewer requests fly as the budget runs out, so that they overshoot it by about one reply.
        per_reply = max(self.usage.tokens // max(self.usage.replies, 1), _TYPICAL_TOKENS)
        self._gate.slots = max(min(left // per_reply, self._settings.parallel_requests), 1)

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    def _safe_message(self, error: Exception) -> str:
        text = teacher.hide_key(str(error), self._teacher.key if self._teacher else "")
        text = " ".join(printable(text).split())
        return text if len(text) <= 600 else f"{text[:400]} ... {text[-200:]}"
