"""Runs against a real `mlflow server`, behind a relay that can go away or stop answering."""

import asyncio
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from summexp.errors import StoreUnavailableError
from summexp.models.lead import Lead
from summexp.tracking import client, jobs, tags
from summexp.tracking.jobs import TrackedRun, tracked_job
from summexp.tracking.settings import TrackingSettings
from summexp.tracking.store import Store, open_store
from tests.browser import mlflow_ui
from tests.commands import wait_for

pytestmark = pytest.mark.slow
PASSWORD = "sw0rd#fi/sh"
SETTINGS = TrackingSettings()


class Relay:
    """`state` is "up", "gone" (connections are dropped) or "silent" (they get no answer)."""

    def __init__(self, target):
        self.state, self._target, self._loop = "up", target, asyncio.new_event_loop()
        server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1"))
        self.port = server.sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    async def _serve(self, reader, writer):
        its_reader, its_writer = await asyncio.open_connection("127.0.0.1", self._target)
        await asyncio.gather(self._pass(reader, its_writer), self._pass(its_reader, writer))

    async def _pass(self, reader, writer):
        with suppress(ConnectionError):
            while (data := await reader.read(2**16)) and self.state != "gone":
                if self.state == "up":
                    writer.write(data)
        writer.close()


@pytest.fixture(scope="module")
def server_port(project_template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(project_template / "mlflow.db", folder)
    with mlflow_ui(folder, "--allowed-hosts=127.0.0.1:*") as address:
        yield int(address.rpartition(":")[2])


@pytest.fixture
def relay(server_port, tmp_path, monkeypatch):
    relay = Relay(server_port)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{PASSWORD}@127.0.0.1:{relay.port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return relay


def work(run):
    Path("model/data").mkdir(parents=True)
    Path("model/data/weights").write_bytes(b"w" * 2**21)
    Path("model/MLmodel").write_text(f"run_id: {run.id}")
    run.log_metrics({"loss": 2.0}, step=1)
    run.log_dataset("rows.csv", "abc", "training")
    run.log_folder(Path("model"), "model")
    run.log_artifact(Path("model/MLmodel"))
    run.set_tags({tags.MODEL_RUN: run.id, "address": os.environ["MLFLOW_TRACKING_URI"]})
    shutil.rmtree("model")


def check_stored(run_id):
    store = open_store(SETTINGS, create=False)
    run = store.get(run_id)
    stored_id = run.info.run_id
    assert (run.info.status, run.data.params, run.data.metrics) == ("FINISHED", {"seed": "3"}, {"loss": 2.0})
    assert run.data.tags[tags.MODEL_RUN] == stored_id and run.inputs.dataset_inputs[0].dataset.digest == "abc"
    model = Path(store.client.download_artifacts(stored_id, "model", "."))
    assert (model / "data/weights").stat().st_size == 2**21 and stored_id in (model / "MLmodel").read_text()
    assert [path for path in store.spool.folder.iterdir() if path.suffix != ".lock"] == []
    return run


def test_the_next_command_sends_what_a_run_could_not(relay, caplog):
    with tracked_job(SETTINGS, "job", {"seed": 3}) as run:
        relay.state = "gone"
        work(run)
        with pytest.raises(StoreUnavailableError, match=r"me:\*\*\*@127") as raised:
            run.store.search("")
    assert not run.is_stored and "The next command here sends them" in caplog.text
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert "sw0rd" not in caplog.text + str(raised.value) and b"sw0rd" not in written
    relay.state = "up"
    check_stored(run.id)


def test_a_sweeps_job_starts_without_the_server_and_is_sent_when_that_returns(relay, monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_EVERY_S", 0.1)
    with tracked_job(SETTINGS, "sweep", {}, "sweep") as sweep:
        relay.state = "gone"
        with pytest.raises(StoreUnavailableError):
            TrackedRun(SETTINGS, "alone", "job")
        with tracked_job(SETTINGS, "late job", {"seed": 3}, "job", sweep.id) as run:
            work(run)
            relay.state = "up"
            wait_for(lambda: run.is_stored)
    [stored] = sweep.store.search(f"tags.`{tags.PARENT}` = '{sweep.id}'")
    assert (stored.info.run_id, stored.info.run_name) == (check_stored(run.id).info.run_id, "late job")


def test_a_server_that_stops_answering_holds_nothing_up(relay, monkeypatch):
    with tracked_job(SETTINGS, "job", {"seed": 3}) as run:
        monkeypatch.setattr(client, "PROBE_TIMEOUT_S", 0.1)
        relay.state = "silent"
        work(run)
        with pytest.raises(StoreUnavailableError, match="does not answer"):
            run.store.get(run.id)
    monkeypatch.setattr(client, "PROBE_TIMEOUT_S", 60)
    relay.state = "up"
    wait_for(lambda: run.store.catch_up() or run.is_stored)
    check_stored(run.id)


def test_a_refused_host_name_gets_the_remedy(server_port):
    with pytest.raises(StoreUnavailableError, match=f"--allowed-hosts 'localhost:{server_port},"):
        Store(f"http://localhost:{server_port}", "summexp")


def test_a_sweep_that_ends_without_its_server_is_reported_by_the_command_that_it_prints(summexp, relay, monkeypatch):
    summarize = Lead.summarize
    with monkeypatch.context() as patch:
        patch.setattr(Lead, "summarize", lambda *given: setattr(relay, "state", "gone") or summarize(*given))
        said = summexp("-m", "model=lead", "seed=0,1", "eval.max_rows=2", ok=False).err
    assert "No work is lost" in said and "sw0rd" not in said
    relay.state = "up"
    printed = summexp(*said.rpartition("summexp ")[2].split()).out
    assert "2 jobs: 2 scored." in printed and "/artifacts/report.html" in printed
