import shlex
import subprocess
import sys

import pytest

from summexp.errors import UserError
from tests.commands import ROOT, runs, store

_TOGETHER = """
import multiprocessing
from summexp.tracking.jobs import tracked_job
from summexp.tracking.settings import TrackingSettings

def job(name):
    with tracked_job(TrackingSettings(), name, {}, "job") as run:
        run.log_artifact(multiprocessing.__file__)

with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(job, "abc", 1)
"""


@pytest.mark.slow
def test_jobs_that_start_together_share_a_new_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    subprocess.run([sys.executable, "-c", _TOGETHER], check=True, timeout=200)
    assert [run.info.status for run in runs()] == ["FINISHED"] * 3
    # A bare `mlflow ui` refuses a folder that looks like the old file store.
    assert not list(tmp_path.glob("mlruns/*/meta.yaml"))


def test_reading_tasks_do_not_create_a_store(summexp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There are no runs" in summexp("task=compare", ok=False).err
    assert not (tmp_path / "mlflow.db").exists()


def test_a_deleted_experiment_gets_a_remedy(project):
    from summexp.tracking.store import Store

    uri = f"sqlite:///{project}/mlflow.db"
    store = Store(uri, "old")
    store.client.delete_experiment(store.experiment_id)
    with pytest.raises(UserError, match="mlflow experiments restore"):
        Store(uri, "old")


def test_an_address_may_have_a_tilde_and_a_space(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    monkeypatch.chdir(project.parent)
    command = store("sqlite:///~/mlflow.db").how_to_browse("").split("`")[1]
    assert shlex.split(command)[-1] == f"sqlite:///{project}/mlflow.db"
    assert not (project.parent / "~").exists()


@pytest.mark.parametrize("address", ["runs.db", "localhost:1"])
def test_an_address_without_its_scheme_gets_the_right_forms(project, address):
    with pytest.raises(UserError, match="like http://host:5000 or sqlite:///mlflow"):
        store(address)
