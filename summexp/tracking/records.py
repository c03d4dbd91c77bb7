"""Reading runs back: their files and their models."""

import atexit
import json
import shutil
import tempfile
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, overload

from summexp.errors import UserError
from summexp.metrics.registry import METRICS
from summexp.tracking import tags
from summexp.tracking.client import guarded
from summexp.tracking.store import Store

# isort: split
from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

_WEIGHTS_FOLDER = f"{tags.MODEL}/data/{tags.WEIGHTS}"


class Record:
    """A stored run."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._artifacts: str = run.info.artifact_uri
        is_local = is_local_uri(self._artifacts, is_tracking_or_registry_uri=False)
        self._folder = Path(local_file_uri_to_path(self._artifacts)) if is_local else None
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.name: str = run.info.run_name
        self.status: str = run.info.status
        self.is_deleted: bool = run.info.lifecycle_stage != "active"
        self.started: float = run.info.start_time / 1000
        self.params: dict[str, str] = run.data.params
        self.tags: dict[str, str] = run.data.tags
        self.metrics: dict[str, float] = run.data.metrics
        if int(self.tags.get(tags.FORMAT, 0)) > int(tags.FORMAT_VERSION):
            raise UserError(f"Run {self.id} was stored by a later release of summexp. Upgrade summexp to read it.")

    @property
    def finished(self) -> bool:
        return self.status == "FINISHED"

    @cached_property
    def job(self) -> dict[str, Any]:
        """What the job wrote about itself: its config, its effective settings and the rows that it was scored on."""
        job: dict[str, Any] = json.loads(self.artifact(tags.JOB).read_bytes())
        return job

    @cached_property
    def stages(self) -> dict[str, Any]:
        """The results of the job's stages, by key."""
        results: dict[str, Any] = json.loads(self.artifact(tags.STAGE_RESULTS).read_bytes())
        return results

    @property
    def validation_scores(self) -> dict[str, float]:
        """Means over the validation rows, by the metric's name."""
        metrics = dict(self.metrics)
        if self.params.get("task.name") == "train":  # that name is then the learning curve's
            metrics.pop(tags.CURVE, None)
        if tags.FINAL_NLL in metrics:
            metrics[tags.CURVE] = metrics[tags.FINAL_NLL]
        return {name: metrics[f"validation/{name}"] for name in METRICS if f"validation/{name}" in metrics}

    def has(self, artifact: str) -> bool:
        if self._folder:
            return (self._folder / artifact).exists()
        folder = artifact.rpartition("/")[0] or None
        return any(item.path == artifact for item in self._store.client.list_artifacts(self.id, folder))

    def size(self, folder: str = "") -> int:
        """The bytes in a folder of artifacts. Of a model only the checkpoint counts: the rest is small."""
        items = self._store.client.list_artifacts(self.id, _WEIGHTS_FOLDER if folder == tags.MODEL else folder or None)
        return sum(self.size(item.path) if item.is_dir else item.file_size or 0 for item in items)

    def artifact(self, name: str) -> Path:
        """A local path: the file itself in a local store, else a copy that lasts as long as the process."""
        if not self.has(name):
            raise UserError(f"Run {self.id} has lost its artifact {name!r} from {self._artifacts}. Run the job again.")
        if self._folder:
            return self._folder / name
        folder = tempfile.mkdtemp(prefix="summexp-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(self._store.client.download_artifacts(self.id, name, folder))

    def curve(self) -> list[tuple[int, float]]:
        return sorted((point.step, point.value) for point in self._store.client.get_metric_history(self.id, tags.CURVE))

    def model_record(self) -> "Record":
        """The run that stores this job's model: itself, or the one whose training it shared."""
        if not self.finished:
            raise UserError(f"Run {self.id} ({self.name}) is {self.status.lower()}, so it has no model.")
        if tags.MODEL_RUN not in self.tags:
            raise UserError(f"Run {self.id} ({self.name}) has no trained model. Name a run of task=train.")
        return self if self.tags[tags.MODEL_RUN] == self.id else get_record(self._store, self.tags[tags.MODEL_RUN])

    def model_folder(self) -> Path:
        """The model as a Hugging Face folder."""
        owner = self.model_record()
        if tags.FREED in owner.tags:
            raise UserError(
                f"The model of run {self.id} ({self.name}) was removed by task=clean on {owner.tags[tags.FREED]}. "
                "Its command trains it again, as a new run; task=runs shows which models are left."
            )
        return owner.artifact(_WEIGHTS_FOLDER)

    def free_model(self) -> None:
        """The files go first, because a full disk has no room for the tag."""
        uri = self._store.uri
        guarded(uri, lambda: get_artifact_repository(self._artifacts, tracking_uri=uri).delete_artifacts(tags.MODEL))
        self._store.client.set_tag(self.id, tags.FREED, date.today().isoformat())

    def has_weights(self) -> bool:
        files = self._store.client.list_artifacts(self.id, _WEIGHTS_FOLDER)
        return any(file.path.endswith(".safetensors") for file in files)

    def lines(self, name: str) -> list[dict[str, Any]]:
        with self.artifact(name).open(encoding="utf-8") as file:
            return [json.loads(line) for line in file]


@overload
def get_record(store: Store, run_id: str) -> Record: ...
@overload
def get_record(store: Store, run_id: str, must_exist: Literal[False]) -> Record | None: ...
def get_record(store: Store, run_id: str, must_exist: bool = True) -> Record | None:
    run = store.get(run_id)
    if run is None and must_exist:
        raise UserError(
            f"There is no run {run_id!r}. Give its whole id, and work in the folder where you trained "
            "(or set tracking.uri)."
        )
    return None if run is None else Record(store, run)


def children(store: Store, parent: Record) -> list[Record]:
    """Of a job that a cluster started again, only the last attempt."""
    runs = store.search(f"tags.`{tags.PARENT}` = '{parent.id}'", experiment_id=parent.experiment_id)
    latest = {run.data.tags.get(tags.JOB_NUMBER, run.info.run_id): Record(store, run) for run in reversed(runs)}
    return in_sweep_order(list(latest.values()))


def in_sweep_order(jobs: list[Record]) -> list[Record]:
    """Parallel jobs start in any order. Those without a number, as baselines are, come last."""
    return sorted(jobs, key=lambda job: float(job.tags.get(tags.JOB_NUMBER, "inf")))
