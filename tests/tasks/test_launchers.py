import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.commands import GPT2, predictions, run_process, runs, scores, store, wait_for


@contextmanager
def mlflow_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    folder.mkdir()
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"],
        cwd=folder,
        env={**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        wait_for(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.slow
def test_every_launcher_gives_the_same_scores_to_a_shared_server(project, tmp_path):
    # Ray asks cloud metadata services where it runs unless it finds this file, and by default it listens on the
    # machine's public address. A test keeps to loopback.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    loopback_only = {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_ADDRESS": "local"}
    with mlflow_server(tmp_path / "server") as uri:
        for launcher in ([], ["cluster=ray"], ["cluster=processes"]):
            settings = ["loss=equal,double", "resources.cpus=1", "force=true", f"tracking.uri={uri}"]
            outcome = run_process("-m", *GPT2, *settings, *launcher, env=loopback_only)
            assert outcome.code == 0, outcome.err
            assert "Loss:" in outcome.out
        results = [
            {
                run.info.run_name: (scores(run), predictions(run, uri))
                for run in runs(uri=uri)
                if run.data.tags["mlflow.parentRunId"] == sweep.info.run_id
            }
            for sweep in runs("sweep", uri)
        ]
        assert [len(result) for result in results] == [2, 2, 2]
        assert results[0] == results[1] == results[2]
        assert "report.html" in {
            item.path for item in store(uri).client.list_artifacts(runs("sweep", uri)[1].info.run_id)
        }
        assert run_process("task=export", "output=model", f"tracking.uri={uri}").code == 0
    assert (project / "model" / "model.safetensors").exists()
