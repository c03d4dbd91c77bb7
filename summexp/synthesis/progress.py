"""A bar on a terminal, and an occasional line in a log."""

import logging
import time

from tqdm import tqdm

from summexp.synthesis.spending import Usage

log = logging.getLogger(__name__)

_BAR_SECONDS = 0.2
_LOG_SECONDS = 30


class Progress:
    """It appears with the first request, so that it cannot run into the question before a paid run."""

    def __init__(self, wanted: int, unit: str, tier: str) -> None:
        self._wanted, self._unit = wanted, unit
        self._is_quiet = tier == "batch"  # batches report for themselves
        self._bar: tqdm | None = None
        self._started = self._shown = 0.0

    def show(self, done: int, rejections: int, usage: Usage) -> None:
        now = time.monotonic()
        if self._is_quiet or not usage.requests:
            self._started = self._shown = now
            return
        if self._bar is None:
            self._bar = tqdm(
                total=self._wanted,
                initial=done,
                unit=f" {self._unit}",
                disable=None,
                leave=False,
                miniters=0,
                smoothing=0.05,
            )
        if now - self._shown < (_LOG_SECONDS if self._bar.disable else _BAR_SECONDS):
            return
        self._shown = now
        rpm = 60 * usage.requests / (now - self._started)
        status = f"{usage.spent}, {rpm:,.0f} requests/min, {rejections:,} rejected"
        if self._bar.disable:
            log.info("%s of %s %s, %s", f"{done:,}", f"{self._wanted:,}", self._unit, status)
        else:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
