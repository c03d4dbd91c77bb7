"""A bar on a terminal, and an occasional line in a log."""

import logging
import time

from tqdm import tqdm

from summexp.synthesis.asking import Usage

log = logging.getLogger(__name__)

_BAR_SECONDS = 0.2
_LOG_SECONDS = 30


class Progress:
    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._bar = tqdm(total=wanted, unit="row", disable=None, leave=False, miniters=0, smoothing=0.05)
        self._started = self._shown = time.monotonic()

    def show(self, rows: int, rejections: int, usage: Usage) -> None:
        now = time.monotonic()
        if now - self._shown < (_LOG_SECONDS if self._bar.disable else _BAR_SECONDS):
            return
        self._shown = now
        rpm = 60 * usage.requests / (now - self._started)
        status = f"{rpm:,.0f} requests/min, {rejections:,} rejected, {usage.tokens:,} tokens"
        if self._bar.disable:
            log.info("%s of %s rows, %s", f"{rows:,}", f"{self._wanted:,}", status)
        else:
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.update(rows - self._bar.n)

    def close(self) -> None:
        self._bar.close()
