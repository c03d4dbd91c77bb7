"""Gets the reply to a request: from the journal if it is there, else from the teacher.

A piece of work is a function that makes its requests through an `Asker`, and that makes the same ones again given the
same replies. So it can be run from the journal alone, with what is missing noted instead of sent. That shows what a run
will cost before anything is paid, and it gives the batch tier its next batch.
"""

import asyncio
import hashlib
import json
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from itertools import islice
from typing import Any, TypeVar

from summexp.errors import UserError
from summexp.synthesis.batching import Batcher
from summexp.synthesis.failures import TeacherError
from summexp.synthesis.journal import Journal
from summexp.synthesis.pacing import NotSentError
from summexp.synthesis.sending import Sender
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.synthesis.spending import Meter
from summexp.synthesis.teacher import TERMS_SCHEMA, Finish, Reply, Request, read_key

log = logging.getLogger(__name__)
T = TypeVar("T")

# A few requests go ahead of a large batch, so that a wrong setting shows before all of it is paid for.
_PILOT_REQUESTS = 5
_LARGE_BATCH = 200


class Asker:
    def __init__(self, teacher: TeacherSettings, generate: GenerateSettings, journal: Journal) -> None:
        self.meter = Meter(teacher, generate)
        self.usage = self.meter.usage
        self.missing: dict[bytes, Request] = {}  # what the latest pass of the work noted instead of sending
        # More tasks are under way than can send, so that some always have their request ready.
        self.window = 2 * teacher.parallel_requests + 64
        self._teacher, self._journal = teacher, journal
        self._sender: Sender | None = None  # opened only for need, so a finished run takes no SDK and no key
        self._stop_reason: str | None = None
        self._new_keys: set[bytes] = set()
        self._failures: dict[bytes, Reply] = {}

    @property
    def stop_reason(self) -> str | None:
        return self._stop_reason or (self._sender.stop_reason if self._sender else None)

    def run(self, work: Callable[[], Awaitable[T]], before_sending: Callable[[list[Request]], None]) -> T:
        """Do the work. If the journal lacks replies, `before_sending` gets the first requests that are to be paid."""
        result = self.rehearse(work)
        if not self.missing or self.stop_reason:
            return result
        try:
            read_key(self._teacher)
        except UserError as error:
            self.stop(str(error))
            return self.rehearse(work)
        before_sending(self.unpaid_requests())
        return _run_to_end(self._complete(work))

    def rehearse(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do as much of the work as the journal allows, and send nothing."""
        result = _run_to_end(self._pass(work))
        self.meter.start_from(self._journal.total_cost())
        return result

    def unpaid_requests(self) -> list[Request]:
        submitted = {key for batch in self._journal.batches(self._teacher.identity) for key in batch.keys}
        return [request for key, request in self.missing.items() if key not in submitted]

    async def ask(self, request: Request, priority: int) -> Reply:
        """Raises NotSentError if the reply is not to be had now."""
        key = self._key(request)
        try:
            if reply := self._known_reply(key):
                return reply
            # Each list of terms depends on the one before, so batches of them would take a day each.
            if not self._sender or (self._teacher.tier == "batch" and request.kind != "terms"):
                self.missing[key] = request
                raise NotSentError
            reply = await self._sender.send(request, priority)
            self._keep(key, reply)
            if request.kind == "terms" and reply.finish is Finish.FAILED:
                self._journal.put(self._failure_key(key), reply)  # every later prompt of its category follows from it
            return reply
        except (UserError, TeacherError) as error:
            self._stop_for(error)
            raise NotSentError from None

    def keep_failures(self) -> None:
        """Have later runs take this run's failures as they are, so that they give the same rows without a request."""
        for key, reply in self._failures.items():
            self._journal.put(self._failure_key(key), reply)

    def stop(self, reason: str) -> None:
        """Send nothing more. Replies in the journal are still given."""
        self._stop_reason = self.stop_reason or reason
        if self._sender:
            self._sender.stop(reason)

    async def _pass(self, work: Callable[[], Awaitable[T]]) -> T:
        self.missing = {}
        self.usage.reused = 0
        return await work()

    async def _complete(self, work: Callable[[], Awaitable[T]]) -> T:
        self._sender = Sender(self._teacher, read_key(self._teacher), self.meter)
        async with aclosing(self._sender):
            batcher = Batcher(self._teacher, self._sender, self.meter, self._journal, self._keep)
            # In every tier, since what a batch holds is paid for.
            await self._unless_stopped(batcher.resume(self.missing))
            needs_pilot = True
            while True:
                result = await self._pass(work)
                if not self.missing or self.stop_reason:
                    return result
                if needs_pilot and len(self.missing) >= _LARGE_BATCH:
                    needs_pilot = False
                    await self._pilot(self._sender)
                else:
                    await self._unless_stopped(batcher.deliver(self.missing))

    async def _pilot(self, sender: Sender) -> None:
        async def send(key: bytes, request: Request) -> None:
            self._keep(key, await sender.send(request, 0))

        chosen = islice(self.missing.items(), _PILOT_REQUESTS)
        await asyncio.gather(*(self._unless_stopped(send(key, request)) for key, request in chosen))

    async def _unless_stopped(self, step: Awaitable[None]) -> None:
        try:
            with suppress(NotSentError):
                await step
        except (UserError, TeacherError) as error:
            self._stop_for(error)

    def _stop_for(self, error: Exception) -> None:
        self.stop(self._sender.safe_message(error) if self._sender else str(error))

    def _known_reply(self, key: bytes) -> Reply | None:
        reply = self._journal.get(key) or self._failures.get(key) or self._journal.get(self._failure_key(key))
        if reply and key not in self._new_keys:
            self.usage.reused += 1
            if reply.usd is None and (prices := self.meter.standard_prices):
                self._journal.set_cost(key, prices.cost(reply.input_tokens, reply.output_tokens))
        return reply

    def _keep(self, key: bytes, reply: Reply) -> None:
        self._new_keys.add(key)
        if reply.finish is Finish.FAILED:
            self._failures[key] = reply
        else:
            self._journal.put(key, reply)

    def _key(self, request: Request) -> bytes:
        """Stored journals depend on this form. The tier is no part of it."""
        temperature = float(request.temperature) if self._teacher.use_temperature else None
        schema = TERMS_SCHEMA if request.structured else None
        parts = [*self._teacher.identity, request.instruction, request.prompt, temperature, request.seed, schema]
        return hashlib.sha256(json.dumps(parts).encode()).digest()[:20]

    def _failure_key(self, key: bytes) -> bytes:
        """Whether a request fails depends on how hard it is tried, so changing either setting tries it again."""
        return key + f"{self._teacher.standard_timeout:g}/{self._teacher.retries}".encode()


def _run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also in a notebook, whose own loop is already running in this thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        is_nested = False
    else:
        is_nested = True
    if not is_nested:
        return asyncio.run(coroutine)
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)
    try:
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)  # after an interrupt it would go on spending
    finally:
        loop.close()
