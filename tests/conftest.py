import gc
import logging
import os
import shutil
import sys
from contextlib import chdir

import absl.logging
import pytest

from tests.commands import GPT2, LOSS_SWEEP, Outcome, write_rows
from tests.tiny_models import WRITERS, write_tiny_gpt2, write_tiny_t5

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""  # or a server that a test starts may fetch a list of models
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Hydra closes all log handlers when a job starts, and absl's would take pytest's captured stream with it.
absl.logging.get_absl_handler().python_handler.stream = sys.__stderr__


def pytest_collection_finish():
    # Every full collection of garbage would otherwise walk all that TensorFlow has imported.
    gc.freeze()


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """A tiny checkpoint of each kind."""
    root = tmp_path_factory.mktemp("checkpoints")
    return {kind: write(root / kind) for kind, write in WRITERS.items()}


@pytest.fixture(scope="session")
def project_template(tmp_path_factory):
    """Two tiny checkpoints, a dataset and an MLflow store with no runs, which takes seconds to create."""
    from summexp.tracking.store import Store

    folder = tmp_path_factory.mktemp("template")
    write_tiny_gpt2(folder / "tiny-gpt2")
    write_tiny_t5(folder / "tiny-t5")
    write_rows(folder / "rows.jsonl")
    with chdir(folder):
        Store(f"sqlite:///{folder}/mlflow.db", "Default")
    return folder


@pytest.fixture
def project(project_template, tmp_path, monkeypatch):
    """A working folder of the kind that people have: its name has a space and an accent."""
    folder = shutil.copytree(project_template, tmp_path / "mes résumés")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def summexp(project, monkeypatch, capfd):
    """The real command, run in this process so that TensorFlow and MLflow are imported once."""
    from summexp.cli.application import main

    def run(*arguments, ok=True):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["summexp", *arguments])
        monkeypatch.setenv("COLUMNS", "160")
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capfd.readouterr()
        code = exit.value.code
        outcome = Outcome(1, out, err + code) if isinstance(code, str) else Outcome(code or 0, out, err)
        assert (outcome.code == 0) == ok, outcome.err
        assert "Traceback" not in outcome.err
        return outcome

    root = logging.getLogger()
    handlers = root.handlers[:]
    yield run
    root.handlers[:] = handlers  # the command's own write to this test's stream and folder


@pytest.fixture
def after(summexp, project, project_template):
    """Leaves the project as a command does, and gives what it printed. Only the first test runs it."""

    def leave(name, *arguments):
        kept = project_template.with_name(name)
        if kept.exists():
            shutil.copytree(kept, project, dirs_exist_ok=True)
        else:
            (project / "printed.txt").write_text(summexp(*arguments).out, encoding="utf-8")
            shutil.copytree(project, kept)
        return (project / "printed.txt").read_text(encoding="utf-8")

    return leave


@pytest.fixture
def one_run(after):
    return after("one run", *GPT2)


@pytest.fixture
def loss_sweep(after):
    return after("loss sweep", *LOSS_SWEEP)
