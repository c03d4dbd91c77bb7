"""Gets replies through a service's batch API.

Neither service can tell a repeated submission from a new one. So a batch is written to the journal, under a label of
its own, before it is submitted, and it stays there until its replies have taken its place.
"""

import asyncio
import json
import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from summexp.synthesis import failures
from summexp.synthesis.failures import FatalError, RateLimitError, TeacherError, TransientError
from summexp.synthesis.journal import Batch, Journal
from summexp.synthesis.sending import PATIENCE, Sender
from summexp.synthesis.settings import TeacherSettings
from summexp.synthesis.spending import Meter
from summexp.synthesis.teacher import BatchOutcome, Reply, Request

log = logging.getLogger(__name__)
T = TypeVar("T")

_MOST_REQUESTS = 2000
_MOST_BYTES = 10_000_000  # half of what Gemini takes in one call
_ENVELOPE_BYTES = 600  # around each request's text
_CALL_TIMEOUT = 600  # seconds for an upload or a download
_SETTLING = 30  # seconds in which a submission that got no answer may still appear
_LONGEST_POLL = 60
_NOTICE_SECONDS = 300


class Batcher:
    def __init__(
        self,
        settings: TeacherSettings,
        sender: Sender,
        meter: Meter,
        journal: Journal,
        keep: Callable[[bytes, Reply], None],
    ) -> None:
        """`keep` receives the reply to each request, or what stands for it, by its key."""
        self._settings, self._sender, self._meter, self._journal, self._keep = settings, sender, meter, journal, keep
        self._tries = Counter[bytes]()
        self._room = math.inf  # the most requests that the account's queue has taken at once
        self._lost_submissions = 0

    async def resume(self, requests: Mapping[bytes, Request]) -> None:
        """Collect the batches that an earlier run left. What they lack is simply asked for again."""
        batches = [
            found for batch in self._journal.batches(self._settings.identity) if (found := await self._find(batch))
        ]
        for _, outcome in await self._collect(batches, requests):
            if outcome.error:
                log.warning("%s", self._sender.safe_message(outcome.error))

    async def deliver(self, requests: Mapping[bytes, Request]) -> None:
        """Submit as many of the requests as the budget and the queue allow, and wait for them."""
        count = int(min(self._meter.affordable(requests.values()), self._room))
        groups = list(_groups(dict(islice(requests.items(), count))))
        omitted = self._sender.omitted
        batches: list[Batch] = []
        refusal = None
        try:
            for group in groups:
                if batch := await self._submit(group):
                    batches.append(batch)
        except RateLimitError as error:
            refusal = error
        served = 0
        for batch, outcome in await self._collect(batches, requests):
            if isinstance(outcome.error, RateLimitError):
                refusal = outcome.error
            elif outcome.error:
                raise outcome.error
            else:
                served += len(batch.keys)
                await self._count_failures(batch, outcome, omitted)
        if refusal:
            self._room = served or len(groups[0]) // 2
            if not self._room:
                raise FatalError(
                    f"The teacher takes no batch ({refusal}). Wait for the account's other batches, or check its quota."
                )
            log.info("The account's batch queue is full, so %s requests go at a time.", f"{self._room:,}")

    async def _submit(self, requests: dict[bytes, Request]) -> Batch | None:
        batch = Batch(f"summexp-{uuid.uuid4().hex}", self._settings.identity, list(requests), time.time())
        self._journal.put_batch(batch)
        named = {key.hex(): request for key, request in requests.items()}
        try:
            async with asyncio.timeout(_CALL_TIMEOUT):
                batch = replace(
                    batch, id=await self._sender.teacher.submit_batch(batch.label, named, self._sender.omitted)
                )
        except (TeacherError, TimeoutError) as error:
            is_uncertain = isinstance(error, TransientError | TimeoutError)
            if not is_uncertain or isinstance(error, RateLimitError | failures.UnreachableError):
                self._journal.remove_batch(batch)
                raise _refused_submission(error) from None
            if not (found := await self._find(batch)):
                self._lost_submissions += 1
                if self._lost_submissions > self._settings.retries:
                    raise FatalError(f"The teacher fails to take a batch ({error}). Try later.") from None
                return None
            batch = found
        self._journal.put_batch(batch)
        self._lost_submissions = 0
        log.info("Submitted batch %s with %s request(s).", batch.id, f"{len(requests):,}")
        return batch

    async def _find(self, batch: Batch) -> Batch | None:
        """The batch with its id. One that never reached the service is taken out of the journal."""
        if batch.id:
            return batch
        for delay in (0, min(max(batch.created + _SETTLING - time.time(), 0), _SETTLING)):
            await asyncio.sleep(delay)
            if batch_id := await self._patiently(self._sender.teacher.find_batch, batch.label):
                batch = replace(batch, id=batch_id)
                self._journal.put_batch(batch)
                return batch
        self._journal.remove_batch(batch)
        return None

    async def _collect(
        self, batches: list[Batch], requests: Mapping[bytes, Request]
    ) -> list[tuple[Batch, BatchOutcome]]:
        """Wait until all have ended, and keep the replies of each as soon as it has."""
        ended = []
        delay, noticed_at = 0.1, -math.inf
        while batches:
            await asyncio.sleep(delay)
            delay = min(delay * 1.5, _LONGEST_POLL)
            for batch in list(batches):
                if outcome := await self._fetch(batch):
                    with self._journal.transaction():
                        for key in batch.keys:
                            if isinstance(reply := outcome.results.get(key.hex()), Reply):
                                self._keep(key, self._sender.receive(requests.get(key), reply, discounted=True))
                        self._journal.remove_batch(batch)
                    usage = self._meter.usage
                    usage.requests += len(outcome.results)
                    log.info("Batch %s has ended. This run has spent %s.", batch.id, usage.spent)
                    ended.append((batch, outcome))
                    batches = [other for other in batches if other is not batch]
            if batches and time.monotonic() - noticed_at > _NOTICE_SECONDS:
                noticed_at = time.monotonic()
                log.info(
                    "Waiting for %s requests in batches, submitted %.0f minutes ago; it can take a day. "
                    "You may stop now: the same command collects them.",
                    f"{sum(len(batch.keys) for batch in batches):,}",
                    (time.time() - batches[0].created) / 60,
                )
        return ended

    async def _fetch(self, batch: Batch) -> BatchOutcome | None:
        try:
            return await self._patiently(self._sender.teacher.fetch_batch, batch.id)
        except (failures.NotFoundError, failures.ForbiddenError):
            if batch.missed:
                return BatchOutcome({}, FatalError(f"The batch {batch.id} is gone, so its requests go again."))
            self._journal.put_batch(replace(batch, missed=True))
            raise FatalError(
                f"The teacher does not know the batch {batch.id}. If another account submitted it, use that account's "
                "key. With this key, the next run gives the batch up and pays for its requests again."
            ) from None

    async def _patiently(self, call: Callable[[str], Awaitable[T]], name: str) -> T:
        """Ask about a batch. A laptop that wakes up has no network at first, so failures are waited out."""
        delay, waited = 0.1, 0.0
        while True:
            try:
                async with asyncio.timeout(_CALL_TIMEOUT):
                    return await call(name)
            except (TransientError, TimeoutError) as error:
                said = self._sender.safe_message(error) or "no reply"
            if waited >= PATIENCE:
                raise FatalError(f"The teacher cannot be asked about its batches ({said}). Check the network.")
            if delay >= 3:
                log.info("Cannot ask about the batches (%s). Trying again in %.0f s.", said, delay)
            await asyncio.sleep(delay)
            waited, delay = waited + delay, min(delay * 2, _LONGEST_POLL)

    async def _count_failures(self, batch: Batch, outcome: BatchOutcome, omitted: frozenset[str]) -> None:
        """Give up the requests that are out of tries. The others go into the next batch."""
        hopeless = {}
        for key in batch.keys:
            result = outcome.results.get(key.hex(), TransientError("the batch ended without a reply"))
            if isinstance(result, FatalError):
                raise result
            if isinstance(result, TeacherError) and not self._sender.adapt(result, omitted):
                self._tries[key] += 1
                if isinstance(result, failures.BadRequestError) or self._tries[key] > self._settings.retries:
                    hopeless[key] = result
        if len(hopeless) == len(batch.keys):
            await self._sender.probe()
        for key, error in hopeless.items():
            self._keep(key, self._sender.failure(error))


def _groups(requests: Mapping[bytes, Request]) -> Iterator[dict[bytes, Request]]:
    group: dict[bytes, Request] = {}
    size = 0
    for key, request in requests.items():
        needed = len(json.dumps(request.single_turn)) + _ENVELOPE_BYTES
        if group and (len(group) == _MOST_REQUESTS or size + needed > _MOST_BYTES):
            yield group
            group, size = {}, 0
        group[key] = request
        size += needed
    yield group


def _refused_submission(error: Exception) -> Exception:
    if isinstance(error, failures.NotFoundError):
        return FatalError(f"{error} If both are right, it has no batch API: use another teacher.tier.")
    if isinstance(error, FatalError | RateLimitError):
        return error
    return FatalError(f"The teacher took no batch ({error}). Check teacher.base_url, or use another teacher.tier.")
