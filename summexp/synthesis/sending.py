"""Gets one reply from the teacher at once: paced, retried and within the budget."""

import asyncio
import contextlib
import logging
from dataclasses import replace

import tenacity

from summexp.corpus.lines import tidy
from summexp.synthesis import failures
from summexp.synthesis.cleaning import has_open_thought
from summexp.synthesis.failures import BadRequestError, FatalError, TeacherError, TransientError
from summexp.synthesis.pacing import Gate, NotSentError
from summexp.synthesis.settings import TeacherSettings
from summexp.synthesis.spending import Meter
from summexp.synthesis.teacher import Finish, Key, Reply, Request, open_teacher
from summexp.terminal import printable

log = logging.getLogger(__name__)

PATIENCE = 3600  # seconds for which a server that serves nothing is waited for
_LONGEST_PAUSE = 900  # a server that asks for more has a spent quota
_GRACE = 15  # seconds that a stopping run waits for replies that are already paid for
_FIRST_FLIGHT = 64  # requests that may fly before one whole reply has shown that the settings work
_THINKING_LIMIT = 5  # so many replies that hold only thinking stop a run in which they are the majority
_BACK_OF_THE_LINE = 2000  # places; more than ever wait
_PROBE = Request("probe", "Answer in one word.", "Say OK.", temperature=0.2, seed=0, words=1)
_BACKOFF = tenacity.wait_exponential_jitter(0.25, max=60, jitter=0.25)


class Sender:
    """Once `stop_reason` is set, `send` raises NotSentError."""

    def __init__(self, settings: TeacherSettings, key: Key, meter: Meter) -> None:
        self.stop_reason: str | None = None
        self.teacher = open_teacher(settings, key)
        self.omitted = frozenset[str](() if settings.use_temperature else ["temperature"])
        self._settings, self._key, self._meter = settings, key, meter
        self._gate = Gate(settings.rpm, settings.parallel_requests)
        self._now = asyncio.get_running_loop().time
        self._stopped = asyncio.Event()
        self._deadlines: set[asyncio.Timeout] = set()
        self._probing = asyncio.Lock()
        self._probed_at = 0.0
        self._has_whole_reply = False
        self._thinking_replies = 0
        self._refusals = 0  # since the last reply
        self._waited = 0.0
        self._retrying = tenacity.AsyncRetrying(
            sleep=self._sleep,
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=self._should_give_up,
            wait=_BACKOFF,
            reraise=True,
        )

    async def send(self, request: Request, priority: int) -> Reply:
        self._meter.expect(request)
        self._limit_flight()
        with contextlib.suppress(BadRequestError, TransientError):
            return await self._send_with_retries(request, priority)
        # One bad request must not stop the run, and a broken server must not use up the rows' attempts.
        await self.probe()
        try:
            return await self._send_paced(request, priority)  # the server may only just have recovered
        except (BadRequestError, TransientError) as error:
            return self.failure(error)

    async def probe(self) -> None:
        """Raise a FatalError unless the server answers a trivial request. Callers who come together share one."""
        asked_at = self._now()
        async with self._probing:
            if self._probed_at > asked_at:
                return
            try:
                await self._send_with_retries(_PROBE, -1)
            except failures.ForbiddenError as error:
                raise failures.key_error(error, self._key.variable) from None
            except (BadRequestError, TransientError) as error:
                raise FatalError(
                    f"The teacher fails every request ({error}). Check its server and the teacher.* settings."
                ) from None
            self._probed_at = self._now()

    def receive(self, request: Request | None, reply: Reply, discounted: bool) -> Reply:
        """Count a reply of any tier, and return it as the journal should keep it."""
        reply = replace(reply, text=self._key.hide(tidy(reply.text)))
        self._has_whole_reply |= reply.finish is Finish.WHOLE
        if _is_only_thinking(reply):
            reply = replace(reply, finish=Finish.THINKING)
            self._thinking_replies += 1
        reply = self._meter.record(request, reply, discounted)
        if self._thinking_replies >= max(_THINKING_LIMIT, self._meter.usage.replies / 2):
            self.stop(
                f"The teacher's thinking fills teacher.max_output_tokens={self._settings.max_output_tokens}, which "
                "leaves no room for its answer. Raise that, or lower teacher.thinking (none turns it off in Ollama)."
            )
        self._limit_flight()
        return reply

    def failure(self, error: TeacherError) -> Reply:
        """What stands for the reply to a request that a working server will not serve."""
        is_flagged = isinstance(error, failures.ForbiddenError)
        return Reply(self.safe_message(error), Finish.BLOCKED if is_flagged else Finish.FAILED)

    def adapt(self, error: TeacherError, omitted: frozenset[str]) -> bool:
        """Whether the request, which was sent without `omitted`, should go again without one more parameter."""
        name = failures.refused_parameter(error, omitted)
        # A server that has replied takes these parameters, so its error only happens to hold such words.
        if name and name not in self.omitted and not self._meter.usage.replies:
            self.omitted |= {name}
            instead = {"max_tokens": "with max_completion_tokens", failures.SYSTEM_TURN: "in one user turn"}
            log.info("The teacher does not take %s, so requests go %s.", name, instead.get(name, "without it"))
        return name in self.omitted

    def safe_message(self, error: Exception) -> str:
        text = " ".join(printable(self._key.hide(str(error))).split())
        return text if len(text) <= 600 else f"{text[:400]} ... {text[-200:]}"

    def stop(self, reason: str) -> None:
        if not self.stop_reason:
            self.stop_reason = reason
            self._stopped.set()
            self._gate.close()
            for deadline in self._deadlines:
                if not deadline.expired():
                    deadline.reschedule(min(deadline.when() or 0, self._now() + _GRACE))

    async def aclose(self) -> None:
        self._gate.close()
        await self.teacher.close()

    async def _send_with_retries(self, request: Request, priority: int) -> Reply:
        try:
            return await self._retrying.copy()(self._send_paced, request, priority)
        except failures.UnreachableError as error:
            raise FatalError(
                f"The teacher cannot be reached ({error}). Start its server, or check teacher.base_url and the network."
            ) from None

    def _should_give_up(self, state: tenacity.RetryCallState) -> bool:
        error = state.outcome.exception() if state.outcome else None
        never_reached = isinstance(error, failures.UnreachableError) and not self._meter.usage.replies
        return state.attempt_number > (min(self._settings.retries, 2) if never_reached else self._settings.retries)

    async def _send_paced(self, request: Request, priority: int) -> Reply:
        """A refusal that is about the run's pace, and not about this request, uses up none of its retries."""
        while True:
            sent_at = await self._gate.enter(priority)
            omitted = self.omitted
            try:
                reply = await self._send_once(request, omitted)
            except (BadRequestError, TransientError) as error:
                is_overload = isinstance(error, failures.OverloadedError)
                # The flex tier says by a 503 that it has no room, and so does a server that fails even the probe.
                has_no_room = is_overload and (self._settings.tier == "flex" or request is _PROBE)
                if isinstance(error, TransientError) and (isinstance(error, failures.RateLimitError) or has_no_room):
                    self._wait_out(error, sent_at)
                    # A request that is always refused must not take every turn.
                    priority += 0 if request is _PROBE else _BACK_OF_THE_LINE
                elif not self.adapt(error, omitted):
                    if is_overload:
                        self._gate.slow_down(sent_at)
                    self._pause(getattr(error, "retry_after", None) or 0, error)
                    raise
                continue
            finally:
                self._gate.leave()
            self._refusals, self._waited = 0, 0.0
            self._gate.speed_up(sent_at)
            return reply

    async def _send_once(self, request: Request, omitted: frozenset[str]) -> Reply:
        self._meter.affordable([request])
        self._meter.usage.requests += 1
        seconds = self._settings.reply_timeout
        try:
            async with asyncio.timeout(seconds) as deadline:
                self._deadlines.add(deadline)
                reply = await self.teacher.send(request, omitted)
        except TimeoutError:
            if self.stop_reason:
                raise NotSentError from None
            raise TransientError(f"no reply within teacher.timeout={seconds:g} s") from None
        finally:
            self._deadlines.discard(deadline)
        is_flex = self._settings.tier == "flex"
        if is_flex and reply.full_price:
            self.stop("The teacher ignores teacher.tier=flex and answers at the full price. Use another teacher.tier.")
        return self.receive(request, reply, discounted=is_flex and not reply.full_price)

    def _wait_out(self, error: TransientError, sent_at: float) -> None:
        usage = self._meter.usage
        usage.rate_limited += 1
        if usage.rate_limited == 1:
            log.info("The teacher asks for fewer requests; slowing down. A lower teacher.rpm avoids the pauses.")
        is_new = self._gate.slow_down(sent_at)
        self._refusals += is_new
        guess = min(0.1 * 2.0 ** min(self._refusals, 10), 60)
        is_believed = error.retry_after is not None and self._refusals <= 2
        delay = max(error.retry_after or 0, 0 if is_believed else guess)
        self._pause(delay, error)
        if not is_new:
            return
        if self._waited >= PATIENCE:
            raise FatalError(
                f"The teacher has answered nothing but {error} for {PATIENCE // 60} minutes. "
                "Check the account's quota and spending limit, or try later."
            )
        if delay >= 3:
            waited = f"{self._waited / 60:.0f} of at most {PATIENCE // 60} minutes so far"
            log.info("The teacher is busy (%s). Waiting %.0f s; %s.", self.safe_message(error), delay, waited)
        self._waited += delay

    def _pause(self, delay: float, error: TeacherError) -> None:
        if delay > _LONGEST_PAUSE:
            raise FatalError(f"The teacher asks for a pause of {delay / 60:.0f} minutes ({error}). Wait it out.")
        self._gate.pause(delay)

    def _limit_flight(self) -> None:
        most = self._settings.parallel_requests
        most = most if self._has_whole_reply else min(most, _FIRST_FLIGHT)
        self._gate.slots = int(max(min(self._meter.requests_in_flight(), most), 1))

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)


def _is_only_thinking(reply: Reply) -> bool:
    mostly = reply.thinking_tokens > reply.output_tokens / 2
    return reply.finish is Finish.CUT_OFF and (mostly or not reply.text or has_open_thought(reply.text))
