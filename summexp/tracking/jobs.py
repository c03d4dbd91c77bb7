"""Writing one run."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from summexp.tracking import tags
from summexp.tracking.liveness import end_dead_runs, start_watcher, this_process
from summexp.tracking.provenance import provenance_tags
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import open_store

# isort: split
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

_FLUSH_EVERY_S = 5
_LONGEST_VALUE = 5000


class TrackedRun:
    def __init__(self, settings: TrackingSettings, name: str, kind: str, parent: str | None = None) -> None:
        self.store = open_store(settings)
        self.parent = parent
        assert self.store.experiment_id is not None
        end_dead_runs(self.store)
        own = {tags.FORMAT: tags.FORMAT_VERSION, tags.KIND: kind, tags.PROCESS: this_process()}
        own |= {"mlflow.source.name": "summexp", **provenance_tags()}
        if parent:
            own[tags.PARENT] = parent
        self._client = self.store.client
        self.id: str = self._client.create_run(self.store.experiment_id, tags=own, run_name=name[:250]).info.run_id
        self._watcher = start_watcher(self.store.uri, settings.experiment, self.id)
        self._metrics: list[Metric] = []
        self._flushed = time.monotonic()

    def log_params(self, params: Mapping[str, Any]) -> None:
        self._client.log_batch(self.id, params=[Param(k, str(v)[:_LONGEST_VALUE]) for k, v in params.items()])

    def set_tags(self, values: Mapping[str, Any]) -> None:
        self._client.log_batch(self.id, tags=[RunTag(k, str(v)[:_LONGEST_VALUE]) for k, v in values.items()])

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Metrics are written in batches, since one call to MLflow costs as much as a hundred values."""
        now = int(time.time() * 1000)
        self._metrics += [Metric(key, float(value), now, step) for key, value in metrics.items()]
        if time.monotonic() - self._flushed > _FLUSH_EVERY_S:
            self._flush()

    def log_dataset(self, name: str, digest: str, context: str) -> None:
        dataset = Dataset(name[-250:], digest[:32], "code", "{}")
        self._client.log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", context)])])

    def log_artifact(self, path: Path) -> None:
        self._client.log_artifact(self.id, str(path))

    def log_folder(self, folder: Path, name: str) -> None:
        self._client.log_artifacts(self.id, str(folder), name)

    def end(self, status: str) -> None:
        self._flush()
        self._client.set_terminated(self.id, status)
        self._watcher.kill()
        self._watcher.communicate()

    def _flush(self) -> None:
        if self._metrics:
            self._client.log_batch(self.id, metrics=self._metrics)
        self._metrics, self._flushed = [], time.monotonic()


@contextmanager
def tracked_job(
    settings: TrackingSettings, name: str, params: Mapping[str, Any], kind: str = "generate", parent: str | None = None
) -> Iterator[TrackedRun]:
    """A run that ends as finished, failed (with its cause) or killed, whichever the block did."""
    run = TrackedRun(settings, name, kind, parent)
    try:
        run.log_params(params)
        yield run
    except Exception as error:
        run.set_tags({tags.ERROR: str(error) or type(error).__name__})
        run.end("FAILED")
        raise
    except BaseException:
        run.end("KILLED")
        raise
    run.end("FINISHED")
