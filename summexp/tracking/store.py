"""The connection to MLflow. Every other module here gets MLflow through this one."""

import logging
import os
import shlex
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import FileLock

from summexp.corpus.settings import local_path
from summexp.errors import StoreUnavailableError, UserError
from summexp.redaction import PASSWORD_IN_ADDRESS, holds_secret, without_credentials
from summexp.terminal import listing, say_once
from summexp.tracking.client import Client, MlflowClient, MlflowException, guarded, is_server
from summexp.tracking.database import SQLITE, follow_moved_folder, is_writable, open_database
from summexp.tracking.settings import ADDRESS_FORMS, TrackingSettings, check_address
from summexp.tracking.spool import Spool, find_provisional

# isort: split
from mlflow.entities import Run, ViewType

__all__ = ["Store", "StoreUnavailableError", "open_store"]
log = logging.getLogger(__name__)

DEFAULT_DATABASE = "mlflow.db"


class Store:
    """Every method, and each of `client`'s, raises `StoreUnavailableError` within seconds if a server is away."""

    def __init__(self, uri: str, experiment: str, create: bool = True, connect: bool = True) -> None:
        """With `connect` false, a store that is away is noticed only when it is first used."""
        if is_server(uri):
            uri = PASSWORD_IN_ADDRESS.sub(lambda found: found[1] + quote(unquote(found[2]), safe=""), uri)
        check_address(uri)
        self.uri = uri
        self.experiment = experiment
        self.spool = Spool(uri)
        self._create = create
        if connect:
            _ = self.experiment_id
            self.catch_up()

    @cached_property
    def client(self) -> Client:
        if not self.uri.startswith(SQLITE) or "?" in self.uri:
            try:
                return Client(self.uri)
            except MlflowException:
                raise UserError(f"MLflow takes no store at {self.uri}. {ADDRESS_FORMS}") from None
        path = Path(self.uri.removeprefix(SQLITE)).resolve()
        if self._create and not is_writable(path):
            raise UserError(f"Cannot write to {path}. Work in another folder, or set tracking.uri.")
        if is_writable(path):
            with FileLock(f"{path}.lock"):
                guarded(self.uri, lambda: open_database(path, MlflowClient))
        if path == Path(DEFAULT_DATABASE).resolve():
            path = guarded(self.uri, lambda: follow_moved_folder(path))
        return Client(f"{SQLITE}{path}")

    @cached_property
    def experiment_id(self) -> str | None:
        return self.find_experiment(self.experiment, self._create)

    def find_experiment(self, name: str, create: bool) -> str | None:
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None and create:
            try:
                return self.client.create_experiment(name)
            except MlflowException as error:  # perhaps another job has just made it
                if not (experiment := self.client.get_experiment_by_name(name)):
                    raise UserError(f"MLflow refuses tracking.experiment={name}: {error}") from None
        if experiment and experiment.lifecycle_stage != "active":
            raise UserError(
                f"The MLflow experiment {name!r} was deleted. Set tracking.experiment to another name, "
                f"or run `mlflow experiments restore -x {experiment.experiment_id}`."
            )
        return experiment.experiment_id if experiment else None

    def catch_up(self) -> None:
        """Send what was kept while the store was away, if that is possible now."""
        for run_id in self.spool.waiting_runs():
            try:
                self.spool.deliver(self, run_id)
            except StoreUnavailableError:
                return  # the caller is about to find that out
            except (UserError, OSError) as error:
                say_once(log, f"Records are still waiting in {self.spool.folder}. {error}", logging.WARNING)

    def require_experiment(self) -> None:
        if self.experiment_id is None:
            names = [each.name for each in self.pages(self.client.search_experiments) if each.name != "Default"]
            known = f" Set tracking.experiment to one of: {listing(names)}." if names else " Train a model first."
            raise UserError(f"There is no experiment {self.experiment!r} in this store.{known}")

    def search(
        self, where: str, limit: int = 50_000, experiment_id: str | None = None, view: int = ViewType.ACTIVE_ONLY
    ) -> list[Run]:
        """Runs that match an MLflow filter, newest first. Deleted runs are left out unless `view` says otherwise."""
        self.catch_up()
        if not (experiment_id := experiment_id or self.experiment_id):
            return []
        search = partial(self.client.search_runs, [experiment_id], where, view, max_results=min(limit, 1000))
        return list(islice(self.pages(search), limit))

    def pages(self, search: Callable[..., Any]) -> Iterator[Any]:
        """All that one of the client's searches finds."""
        page = search()
        yield from page
        while page.token:
            yield from (page := search(page_token=page.token))

    def get(self, run_id: str) -> Run | None:
        """A run is also found by the id that it went by while the store was away."""
        self.catch_up()
        try:
            return self.client.get_run(run_id)
        except MlflowException:
            stored_id = find_provisional(self, run_id, self.experiment_id) if run_id.isalnum() else None
            return self.client.get_run(stored_id) if stored_id else None

    def how_to_browse(self, page: str) -> str:
        """`page` is a link of `tracking/pages.py`."""
        if is_server(self.uri):
            scheme, _, rest = without_credentials(self.uri).partition("://")
            return f"open {scheme}://{rest.rpartition('@')[2].partition('?')[0].rstrip('/')}/{page}"
        command = "mlflow ui"
        if self.uri != _default_uri():
            address = '"$MLFLOW_TRACKING_URI"' if holds_secret(self.uri) else shlex.quote(self.uri)
            command += f" --backend-store-uri {address}"
        return f"run `{command}` here and open http://127.0.0.1:5000/{page}"


def open_store(settings: TrackingSettings, create: bool = True, connect: bool = True) -> Store:
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI") or _default_uri()
    if uri.startswith(f"{SQLITE}~"):  # no shell expands it there, and a folder named "~" is dangerous to remove
        uri = f"{SQLITE}{local_path(uri.removeprefix(SQLITE))}"
    if not create and uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).exists():
        raise UserError(
            f"There are no runs: {uri.removeprefix(SQLITE)} does not exist. "
            "Train a model first, go to the folder where you trained, or set tracking.uri."
        )
    return Store(uri, settings.experiment, create, connect)


def _default_uri() -> str:
    return f"{SQLITE}{Path(DEFAULT_DATABASE).resolve()}"
