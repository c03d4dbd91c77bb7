"""Writes that wait on disk, in order, while the store is away.

Each is a JSON file named after its run, with a copy of its artifacts beside it. Sending one twice does no harm.
"""

import hashlib
import json
import logging
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from summexp.corpus.writing import atomic_write
from summexp.redaction import without_credentials
from summexp.tracking.client import MlflowException

# isort: split
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

if TYPE_CHECKING:
    from summexp.tracking.store import Store

log = logging.getLogger(__name__)

SPOOL_DIR = Path(".summexp", "spool")
# Only the store can give a run its id. One that starts while it is away goes by an id of ours, kept under this tag.
PROVISIONAL_ID = "summexp.provisional_id"


def send(store: "Store", run_id: str, write: Mapping[str, Any]) -> None:
    """The one place that writes to a run."""
    match write:
        case {"params": params, "tags": tags, "metrics": metrics}:
            store.client.log_batch(
                run_id,
                [Metric(*values) for values in metrics],
                [Param(*pair) for pair in params.items()],
                [RunTag(*pair) for pair in tags.items()],
            )
        case {"dataset": name, "digest": digest, "context": context}:
            used = DatasetInput(Dataset(name, digest, "code", "{}"), [InputTag("mlflow.data.context", context)])
            store.client.log_inputs(run_id, [used])
        case {"path": path, "under": under}:
            (store.client.log_artifacts if Path(path).is_dir() else store.client.log_artifact)(run_id, path, under)
        case {"status": status, "time": end_time}:
            store.client.set_terminated(run_id, status, end_time)
        case _:
            raise MlflowException.invalid_parameter_value("this release of summexp does not know such a record")


def find_provisional(store: "Store", run_id: str, experiment_id: str | None) -> str | None:
    where = f"tags.`{PROVISIONAL_ID}` = '{run_id}'"
    found = store.client.search_runs([experiment_id], where, max_results=1) if experiment_id else []
    return found[0].info.run_id if found else None


class Spool:
    def __init__(self, uri: str) -> None:
        name = hashlib.sha256(without_credentials(uri).rstrip("/").encode(errors="replace")).hexdigest()[:12]
        self.folder = SPOOL_DIR.resolve() / name
        self._last = 0

    def waiting_runs(self) -> list[str]:
        return sorted({file.name.partition(".")[0] for file in self.folder.glob("[!.]*.json")})

    def holds(self, run_id: str) -> bool:
        return any(self.folder.glob(f"{run_id}.*.json"))

    def add(self, run_id: str, write: Mapping[str, Any]) -> None:
        self._last = max(self._last + 1, time.time_ns())
        files = self.folder / f"{run_id}.{self._last:020}"
        if "path" in write:
            source = Path(write["path"])
            files.mkdir(parents=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, files / source.name)
            write = {**write, "path": source.name}
        with atomic_write(f"{files}.json") as file:
            json.dump(write, file)

    def deliver(self, store: "Store", run_id: str) -> None:
        """Send all that waits for a run, or raise `StoreUnavailableError` and keep the rest."""
        with FileLock(self.folder / f"{run_id}.lock"):
            stored_ids: dict[str, str] = {}
            for file in sorted(self.folder.glob(f"{run_id}.*.json")):
                try:
                    _deliver(store, run_id, file, stored_ids)
                except MlflowException as error:
                    log.warning("MLflow refused a record of run %s, which stays in %s: %s", run_id, self.folder, error)
                    file.rename(file.with_suffix(".refused"))
                else:
                    file.unlink()
                    shutil.rmtree(file.with_suffix(""), ignore_errors=True)


def _deliver(store: "Store", run_id: str, file: Path, stored_ids: dict[str, str]) -> None:
    write = json.loads(file.read_bytes())
    if start := write.get("start"):
        if run_id not in stored_ids:
            stored_ids[run_id] = _start(store, run_id, start)
        write = json.loads(json.dumps(write).replace(run_id, stored_ids[run_id]))
    if "path" in write:
        write["path"] = str(file.with_suffix("") / write["path"])
        model = Path(write["path"], "MLmodel")
        if start and model.is_file():
            model.write_bytes(model.read_bytes().replace(run_id.encode(), stored_ids[run_id].encode()))
    send(store, stored_ids.get(run_id, run_id), write)


def _start(store: "Store", run_id: str, start: Mapping[str, Any]) -> str:
    """The stored id of a provisional run, which is created unless an earlier delivery did that."""
    experiment_id = store.find_experiment(start["experiment"], create=True)
    tags = {**start["tags"], PROVISIONAL_ID: run_id}
    return (
        find_provisional(store, run_id, experiment_id)
        or store.client.create_run(experiment_id, start["time"], tags, start["name"]).info.run_id
    )
