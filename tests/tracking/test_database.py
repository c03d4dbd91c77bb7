import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from summexp.errors import UserError
from summexp.tracking import database
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import open_store


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_an_interrupted_creation_leaves_no_store(tmp_path):
    def interrupted(uri):
        execute(uri.removeprefix(database.SQLITE), "CREATE TABLE experiments (id)")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        database.open_database(tmp_path / "mlflow.db", interrupted)
    assert list(tmp_path.iterdir()) == []


def test_a_half_made_store_is_made_again_only_if_it_holds_no_run(project):
    execute(
        "mlflow.db", "CREATE TABLE _alembic_tmp_tags (key); UPDATE alembic_version SET version_num = '90e64c465722'"
    )
    shutil.copy("mlflow.db", "used.db")
    assert open_store(TrackingSettings()).search("") == [] and Path("mlflow.db.unfinished").exists()
    execute("used.db", "INSERT INTO runs (run_uuid) VALUES ('a')")
    before = Path("used.db").read_bytes()
    with pytest.raises(UserError, match="cannot be used"):
        open_store(TrackingSettings("sqlite:///used.db"))
    assert Path("used.db").read_bytes() == before


def test_a_moved_read_only_store_is_read_through_a_corrected_copy(project, monkeypatch):
    store = open_store(TrackingSettings())
    run_id = store.client.create_run(store.experiment_id).info.run_id
    store.client.log_artifact(run_id, "rows.jsonl")
    moved = project.rename(project.with_name("moved"))
    (moved / "mlflow.db.lock").unlink(missing_ok=True)
    before = {path: path.stat().st_mtime_ns for path in (moved, *moved.rglob("*"))}
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # permissions do not bind the root user
    store = open_store(TrackingSettings(), create=False)
    assert [item.path for item in store.client.list_artifacts(run_id)] == ["rows.jsonl"]
    assert {path: path.stat().st_mtime_ns for path in (moved, *moved.rglob("*"))} == before
    with pytest.raises(UserError, match="Cannot write"):
        open_store(TrackingSettings())
