"""Writing one run."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from summexp.errors import StoreUnavailableError, UserError
from summexp.redaction import hide, hide_in_value
from summexp.terminal import say_once
from summexp.tracking import tags
from summexp.tracking.liveness import end_dead_runs, start_watcher, this_process
from summexp.tracking.provenance import provenance_tags
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.spool import send
from summexp.tracking.store import open_store

log = logging.getLogger(__name__)

RETRY_EVERY_S = 5.0
_FLUSH_EVERY_S = 5
_LONGEST_VALUE = 5000

Tags = Sequence[tuple[str, str]]


class TrackedRun:
    """No write fails because the store is away. It waits in the spool, for a thread here or for the next command.

    Only a run with no `parent` needs the store in order to start, so that a wrong address is reported before any work.
    """

    def __init__(
        self, settings: TrackingSettings, name: str, kind: str, parent: str | None = None, first_tags: Tags = ()
    ) -> None:
        self.store = open_store(settings, connect=False)
        self.parent = parent
        self._metrics: list[tuple[str, float, int, int]] = []
        self._tags: dict[str, str] = {}
        self._flushed = time.monotonic()
        self._ended = threading.Event()
        self._courier: threading.Thread | None = None
        self._provisional: dict[str, Any] = {}  # in every write of a run that the store has not given an id
        name = hide_in_value(name)[:250]
        own = {tags.FORMAT: tags.FORMAT_VERSION, tags.KIND: kind, tags.PROCESS: this_process()}
        own |= {"mlflow.source.name": "summexp", **provenance_tags(), **_texts(dict(first_tags))}
        if parent:
            own[tags.PARENT] = parent
        try:
            if not parent:
                end_dead_runs(self.store)
            self.id: str = self.store.client.create_run(self.store.experiment_id, tags=own, run_name=name).info.run_id
        except StoreUnavailableError as error:
            if not parent:
                raise
            self._say_away(error)
            self.id = uuid.uuid4().hex
            self._provisional = {
                "start": {"experiment": settings.experiment, "name": name, "tags": own, "time": _now()}
            }
        self._watcher = start_watcher(self.store.uri, settings.experiment, self.id)

    @property
    def is_stored(self) -> bool:
        """Whether all that was written so far has reached the store."""
        return not self.store.spool.holds(self.id)

    def log_params(self, params: Mapping[str, Any]) -> None:
        self._flush(_texts(params))

    def set_tags(self, values: Mapping[str, Any]) -> None:
        """Tags and metrics are written in batches, since one call to MLflow costs as much as a hundred values."""
        self._tags |= _texts(values)
        self._flush_in_time()

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        now = _now()
        self._metrics += [(key, float(value), now, int(step)) for key, value in metrics.items()]
        self._flush_in_time()

    def log_dataset(self, name: str, digest: str, context: str) -> None:
        self._write(dataset=hide_in_value(name)[-250:], digest=digest[:32], context=context)

    def log_artifact(self, path: Path, under: str | None = None) -> None:
        self._write(path=str(path), under=under)

    def log_folder(self, folder: Path, name: str) -> None:
        self._write(path=str(folder), under=name)

    def end(self, status: str) -> None:
        self._ended.set()
        try:
            self._flush({})
            self._write(status=status, time=_now())
        finally:
            self._watcher.kill()
            self._watcher.communicate()
        if not self.is_stored:
            waiting = f"Records wait in {self.store.spool.folder}. The next command here sends them."
            say_once(log, waiting, logging.WARNING)

    def _flush_in_time(self) -> None:
        if time.monotonic() - self._flushed > _FLUSH_EVERY_S:
            self._flush({})

    def _flush(self, params: dict[str, str]) -> None:
        if params or self._tags or self._metrics:
            self._write(params=params, tags=self._tags, metrics=self._metrics)
        self._tags, self._metrics, self._flushed = {}, [], time.monotonic()

    def _write(self, **write: Any) -> None:
        if self.is_stored and not self._provisional:
            try:
                send(self.store, self.id, write)
                return
            except StoreUnavailableError as error:
                self._say_away(error)
        self.store.spool.add(self.id, write | self._provisional)
        if self._ended.is_set():
            self._deliver()
        elif self._courier is None:
            self._courier = threading.Thread(target=self._keep_delivering, daemon=True)
            self._courier.start()

    def _say_away(self, error: StoreUnavailableError) -> None:
        say_once(log, f"{error} The work goes on, and its records are kept until they can be sent.", logging.WARNING)

    def _keep_delivering(self) -> None:
        while not self._ended.wait(RETRY_EVERY_S):
            self._deliver()

    def _deliver(self) -> None:
        if not self.is_stored:
            with suppress(UserError, OSError):
                self.store.spool.deliver(self.store, self.id)


def _now() -> int:
    return int(time.time() * 1000)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: hide_in_value(str(value))[:_LONGEST_VALUE] for key, value in values.items()}


@contextmanager
def tracked_job(
    settings: TrackingSettings,
    name: str,
    params: Mapping[str, Any],
    kind: str = "generate",
    parent: str | None = None,
    first_tags: Tags = (),
) -> Iterator[TrackedRun]:
    """A run that ends as finished, failed (with its cause) or killed, whichever the block did."""
    run = TrackedRun(settings, name, kind, parent, first_tags)
    try:
        run.log_params(params)
        yield run
    except Exception as error:
        with suppress(OSError):  # on a full disk, the next command closes the run
            run.set_tags({tags.ERROR: hide(str(error)) or type(error).__name__})
            run.end("FAILED")
        raise
    except BaseException:
        run.end("KILLED")
        raise
    run.end("FINISHED")
