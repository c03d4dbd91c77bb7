"""Make sure that a killed run does not stay "running".

A killed process cannot say so. A small watcher outlives it and does; if the machine itself went down or the
store was away, the next command on that machine does.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from summexp.errors import StoreUnavailableError
from summexp.tracking import tags
from summexp.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from summexp.tracking.store import Store


def this_process() -> str:
    return f"{socket.gethostname()} {os.getpid()} {psutil.Process().create_time()}"


def has_ended(process: str) -> bool:
    """Only a process on this machine can be known to have ended."""
    host, pid, started = process.rsplit(" ", 2)
    if host != socket.gethostname():
        return False
    try:
        found = psutil.Process(int(pid))
        # A process id is used again in time; the start time tells them apart, though clock changes shift it a little.
        return found.status() == psutil.STATUS_ZOMBIE or abs(found.create_time() - float(started)) > 60
    except psutil.NoSuchProcess:
        return True


def end_dead_runs(store: "Store") -> None:
    for run in store.search("attributes.status = 'RUNNING'"):
        if tags.PROCESS in run.data.tags and has_ended(run.data.tags[tags.PROCESS]):
            with suppress(OSError, StoreUnavailableError):  # a store that is read-only or full can still be read
                store.client.set_terminated(run.info.run_id, "KILLED")


@dataclass(frozen=True)
class LostJob:
    """A sweep's job whose worker ended without a result, on any machine."""

    number: int
    name: str
    cause: str


def end_lost_job(store: "Store", sweep_id: str, job: LostJob) -> None:
    """One that was lost before it had a run gets one now, so that the sweep shows all of its jobs."""
    place = {tags.PARENT: sweep_id, tags.JOB_NUMBER: str(job.number)}
    found = store.search(" and ".join(f"tags.`{tag}` = '{value}'" for tag, value in place.items()), limit=1)
    own = {tags.FORMAT: tags.FORMAT_VERSION, tags.KIND: "job"}
    run = found[0] if found else store.client.create_run(store.experiment_id, tags=own | place, run_name=job.name)
    if run.info.status in ("RUNNING", "KILLED"):
        store.client.set_tag(run.info.run_id, tags.ERROR, job.cause)
        store.client.set_terminated(run.info.run_id, "KILLED")


def start_watcher(uri: str, experiment: str, run_id: str) -> subprocess.Popen[bytes]:
    """Start a process that marks the run killed if this one ends without killing the watcher first."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, experiment, run_id],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "MLFLOW_TRACKING_URI": uri, "PYTHONPATH": str(Path(__file__).resolve().parents[2])},
        start_new_session=True,
    )


def _watch(experiment: str, run_id: str) -> None:
    sys.stdin.read()  # returns when the watched process is gone
    from summexp.tracking.store import open_store

    store = open_store(TrackingSettings(experiment=experiment), create=False)
    if (run := store.get(run_id)) and run.info.status == "RUNNING":
        store.client.set_terminated(run.info.run_id, "KILLED")


if __name__ == "__main__":
    _watch(*sys.argv[1:])
