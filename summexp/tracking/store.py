"""The connection to MLflow. Every other module here gets MLflow through this one, quiet and without telemetry."""

import os
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from summexp.errors import UserError
from summexp.tracking.settings import TrackingSettings, password_in

# MLflow reads these when it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path

DEFAULT_DATABASE = "mlflow.db"
_SQLITE = "sqlite:///"


class Store:
    def __init__(self, uri: str, experiment: str, create: bool = True) -> None:
        self.uri = uri
        self.experiment = experiment
        password = password_in(uri)
        try:
            self.client, self.experiment_id = _connect(uri, experiment, create)
        except MlflowException as error:
            # The address may hold a password, which MLflow's own message repeats.
            cause = error.message.replace(password or "\0", "***")
            raise UserError(
                f"MLflow cannot use its store. Check tracking.uri and MLFLOW_TRACKING_URI. It says: {cause}"
            ) from None

    def search(self, where: str, limit: int = 50_000, experiment_id: str | None = None) -> list[Run]:
        """Runs that match an MLflow filter, newest first. Deleted runs are left out."""
        runs: list[Run] = []
        token = None
        experiment_id = experiment_id or self.experiment_id
        while experiment_id and len(runs) < limit:
            page = self.client.search_runs([experiment_id], where, max_results=min(limit, 1000), page_token=token)
            runs += page
            if not (token := page.token):
                break
        return runs

    def get(self, run_id: str) -> Run | None:
        try:
            return self.client.get_run(run_id)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise

    def how_to_browse(self) -> str:
        address = urlsplit(self.uri)
        page = f"/#/experiments/{self.experiment_id}/runs"  # the UI's first page is about traces
        if address.scheme in ("http", "https"):
            return f"open {address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}{page}"
        command = "mlflow ui"
        if self.uri != _default_uri():
            command += f" --backend-store-uri {'$MLFLOW_TRACKING_URI' if address.password else self.uri}"
        return f"run `{command}` here and open http://127.0.0.1:5000{page}"


def open_store(settings: TrackingSettings, create: bool = True) -> Store:
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or _default_uri()
    if not create and uri.startswith(_SQLITE) and not Path(uri.removeprefix(_SQLITE)).exists():
        raise UserError(
            f"There are no runs: {uri.removeprefix(_SQLITE)} does not exist. "
            "Train a model first, go to the folder where you trained, or set tracking.uri."
        )
    return Store(uri, settings.experiment, create)


def _default_uri() -> str:
    return f"{_SQLITE}{Path(DEFAULT_DATABASE).resolve()}"


def _connect(uri: str, name: str, create: bool) -> tuple[MlflowClient, str | None]:
    # Processes that create one SQLite store at the same time corrupt each other's migration.
    with FileLock(f"{uri.removeprefix(_SQLITE)}.lock") if uri.startswith(_SQLITE) else nullcontext():
        client = MlflowClient(uri)
        experiment = client.get_experiment_by_name(name)
        if uri == _default_uri():
            _follow_moved_folder()
        if experiment is None:
            return client, client.create_experiment(name) if create else None
    if experiment.lifecycle_stage != "active":
        raise UserError(
            f"The MLflow experiment {name!r} was deleted. Set tracking.experiment to another name, "
            f"or run `mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return client, experiment.experiment_id


def _follow_moved_folder() -> None:
    """MLflow records absolute paths and cannot change them, so a renamed or copied folder would lose its files."""
    with closing(sqlite3.connect(DEFAULT_DATABASE, timeout=60)) as database, database:
        for number, old in database.execute("SELECT experiment_id, artifact_location FROM experiments").fetchall():
            new = Path.cwd() / "mlruns" / str(number)
            if Path(old).parts[-2:] == new.parts[-2:] and new.is_dir() and Path(local_file_uri_to_path(old)) != new:
                values = {"number": number, "old": old, "new": str(new)}
                database.execute(
                    "UPDATE experiments SET artifact_location = :new WHERE experiment_id = :number", values
                )
                database.execute(
                    "UPDATE runs SET artifact_uri = replace(artifact_uri, :old, :new) WHERE experiment_id = :number",
                    values,
                )
