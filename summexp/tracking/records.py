"""Reading runs back: their results, their models and the runs that a name stands for."""

import atexit
import json
import logging
import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from summexp.analysis.results import RunResult
from summexp.errors import UserError
from summexp.tracking import tags
from summexp.tracking.store import Store

# isort: split
from mlflow.entities import Run
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

log = logging.getLogger(__name__)

CURVE = "validation/summary_nll"
_FINISHED = "attributes.status = 'FINISHED'"


class Record:
    """A stored run."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._artifacts: str = run.info.artifact_uri
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.name: str = run.info.run_name
        self.status: str = run.info.status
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

    def has(self, artifact: str) -> bool:
        folder = artifact.rpartition("/")[0] or None
        return any(item.path == artifact for item in self._store.client.list_artifacts(self.id, folder))

    def artifact(self, name: str) -> Path:
        """A local path: the file itself in a local store, else a copy that lasts as long as the process."""
        if not self.has(name):
            raise UserError(f"Run {self.id} has lost its artifact {name!r} from {self._artifacts}. Run the job again.")
        if is_local_uri(self._artifacts, is_tracking_or_registry_uri=False):
            return Path(local_file_uri_to_path(self._artifacts), name)
        folder = tempfile.mkdtemp(prefix="summexp-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(self._store.client.download_artifacts(self.id, name, folder))

    def curve(self) -> list[tuple[int, float]]:
        return sorted((point.step, point.value) for point in self._store.client.get_metric_history(self.id, CURVE))

    def model_record(self) -> "Record":
        """The run that stores this job's model: itself, or the one whose training it shared."""
        if not self.finished:
            raise UserError(f"Run {self.id} ({self.name}) is {self.status.lower()}, so it has no model.")
        if tags.MODEL_RUN not in self.tags:
            raise UserError(f"Run {self.id} ({self.name}) has no trained model. Name a run of task=train.")
        return get_record(self._store, self.tags[tags.MODEL_RUN])

    def model_folder(self) -> Path:
        """The model as a Hugging Face folder."""
        return self.model_record().artifact(f"{tags.MODEL}/data/{tags.WEIGHTS}")

    def trained_on(self) -> set[str]:
        return set(self.model_record().artifact(tags.TRAINED_ON).read_text(encoding="utf-8").split())

    def result(self) -> RunResult:
        with self.artifact(tags.PREDICTIONS).open(encoding="utf-8") as file:
            lines = [json.loads(line) for line in file]
        job = self.job
        return RunResult(
            run_id=self.id,
            settings=job["settings"],
            seed=job["seed"],
            family=job["family"],
            split=job["split"],
            rows_digest=job["rows_digest"],
            lines=lines,
            curve=self.curve() if job["settings"].get("task") == "train" else [],
            baseline=job["family"] == "lead",
        )


def get_record(store: Store, run_id: str) -> Record:
    run = store.get(run_id)
    if run is None:
        raise UserError(
            f"There is no run {run_id!r}. Give its whole id, and work in the folder where you trained "
            "(or set tracking.uri)."
        )
    return Record(store, run)


def find_job(store: Store, job_id: str, sweep_id: str | None = None) -> Record | None:
    """The latest finished run of an identical job whose files still exist, in one sweep or in any."""
    return _find(store, f"tags.`{tags.JOB_ID}` = '{job_id}'", sweep_id, tags.PREDICTIONS)


def find_training(store: Store, training_id: str, sweep_id: str | None = None) -> Record | None:
    """The latest finished run that still stores the weights of an identical training."""
    weights = f"{tags.MODEL}/data/{tags.WEIGHTS}/model.safetensors"
    return _find(store, f"tags.`{tags.TRAINING_ID}` = '{training_id}'", sweep_id, weights)


def _find(store: Store, where: str, sweep_id: str | None, needed: str) -> Record | None:
    where += f" and {_FINISHED}" + (f" and {_child_of(sweep_id)}" if sweep_id else "")
    records = (Record(store, run) for run in store.search(where, limit=20))
    return next((record for record in records if record.has(needed)), None)


def _child_of(sweep_id: str) -> str:
    return f"tags.`{tags.PARENT}` = '{sweep_id}'"


def children(store: Store, sweep_id: str) -> list[Record]:
    runs = store.search(_child_of(sweep_id), experiment_id=get_record(store, sweep_id).experiment_id)
    return [Record(store, run) for run in reversed(runs)]


def jobs_of(store: Store, run_ids: Sequence[str]) -> list[Record]:
    """The jobs that these ids stand for, each a job or a sweep. No ids mean the latest sweep."""
    if not run_ids:
        run_ids = [run.info.run_id for run in store.search(f"tags.`{tags.KIND}` = 'sweep'", limit=1)]
    if not run_ids:
        raise UserError(
            f"The experiment {store.experiment!r} has no sweep. Run one with -m, or set compare.runs=ID,ID."
        )
    jobs = []
    for record in (get_record(store, run_id) for run_id in run_ids):
        if record.tags.get(tags.KIND) not in ("sweep", "job"):
            raise UserError(f"Run {record.id} ({record.name}) is neither a sweep nor a scored model.")
        jobs += children(store, record.id) if record.tags[tags.KIND] == "sweep" else [record]
    return jobs


def best_record(store: Store) -> Record:
    """The latest sweep's trained run with the best validation ROUGE-L. Before any sweep, the latest trained run."""
    trained = f"tags.`{tags.MODEL_RUN}` != '' and params.`task.name` = 'train' and {_FINISHED}"
    latest = store.search(f"{trained} and tags.`{tags.PARENT}` != ''", limit=1)
    newest = [Record(store, run) for run in store.search(trained, limit=1)]
    if not newest:
        raise UserError(
            f"run=best needs a trained model, and the experiment {store.experiment!r} has none. "
            "Train one, or check tracking.experiment and tracking.uri."
        )
    if not latest:
        return newest[0]
    if tags.PARENT not in newest[0].tags:
        log.warning("run=best comes from the latest sweep. A newer model is run=%s (%s).", newest[0].id, newest[0].name)
    sweep_id = latest[0].data.tags[tags.PARENT]
    records = [Record(store, run) for run in reversed(store.search(f"{trained} and {_child_of(sweep_id)}"))]
    if len(records) == 1:
        return records[0]
    if len({record.tags.get(tags.VALIDATION_ROWS) for record in records}) > 1 or any(
        "validation/rougeL" not in record.metrics for record in records
    ):
        choices = "".join(f"\n  run={record.id}  {record.name}" for record in records)
        raise UserError(f"The latest sweep's runs share no validation rows, so none is best. Choose one:{choices}")
    return max(records, key=lambda record: record.metrics["validation/rougeL"])
