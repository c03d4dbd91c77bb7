import io
import shutil
from pathlib import Path

import pytest

import summexp as package
from summexp.tracking.liveness import this_process
from tests.commands import GPT2, LOSS_SWEEP, runs, scores, store, trained


def models():
    return {path.parts[2] for path in Path("mlruns").glob("*/*/artifacts/model")}


@pytest.fixture
def ids(loss_sweep):
    """Of the sweep's jobs. The first is run=best."""
    store().client.log_metric(runs()[0].info.run_id, "validation/rougeL", 1.0, step=9)
    return [run.info.run_id for run in runs()]


def test_models_go_only_after_a_yes_and_come_back_with_their_sweep(summexp, ids, monkeypatch):
    before = {path for path in Path("mlruns").rglob("*") if "model" not in path.parts}
    shown = summexp("task=clean").out
    assert "stays (run=best)" in shown and shown.count("goes") == 2 and "Nothing was removed" in shown
    monkeypatch.setattr("summexp.tasks.clean.can_ask", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("\nyes\n"))
    assert "Remove 2 models (" in summexp("task=clean").err
    assert models() == set(ids)
    summexp("task=clean", f"clean.keep={ids[1]}")
    assert models() == set(ids[:2]) and before <= set(Path("mlruns").rglob("*"))

    [line] = (line for line in summexp("task=runs").out.splitlines() if ids[2] in line)
    assert "summary_only" in line and "model freed" in line
    assert "removed by task=clean" in summexp("task=summarize", f"run={ids[2]}", "input=rows.jsonl", ok=False).err
    assert "so it is trained again" in summexp(*LOSS_SWEEP).err
    assert [trained(run) for run in runs()[3:]] == [False, False, True]
    assert scores(runs()[-1]) == scores(runs()[2])


def test_a_model_that_is_shared_registered_or_in_use_stays(summexp, ids):
    def reasons(*settings):
        return {model.run_id: model.kept_for for model in package.run("task=clean", *settings).kept}

    client, experiment = store().client, store().experiment_id
    summexp(*GPT2, "loss=double", "decode.beams=2")
    client.delete_run(ids[1])
    assert reasons("clean.keep_best=false", f"clean.keep={runs()[-1].info.run_id}") == {ids[1]: "clean.keep"}

    client.create_registered_model("ferry")
    client.create_model_version("ferry", f"runs:/{ids[2]}/model")
    client.create_run(client.create_experiment("other"), tags={"summexp.model_run": ids[1]})
    running = client.create_run(experiment, tags={"summexp.kind": "sweep", "summexp.process": this_process()})
    client.create_run(experiment, tags={"mlflow.parentRunId": running.info.run_id, "summexp.model_run": ids[0]})
    assert reasons("clean.keep_best=false", "clean.confirm=true") == {
        ids[0]: "still running",
        ids[1]: "used in the experiment other",
        ids[2]: "registered as ferry",
    }
    assert models() == set(ids)


def test_nothing_goes_while_it_is_unclear_what_to_keep(summexp, ids):
    assert "There is no run 'abc'" in summexp("task=clean", "clean.keep=abc", "clean.confirm=true", ok=False).err
    assert "one of: summexp" in summexp("task=clean", "tracking.experiment=sumexp", ok=False).err
    store().client.delete_run(runs("sweep")[0].info.run_id)
    assert "run=best is unknown" in summexp("task=clean", "clean.confirm=true", ok=False).err
    assert models() == set(ids)


def test_cleaning_a_copy_of_a_folder_leaves_the_original_alone(summexp, ids, project, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    summexp("task=clean", "clean.confirm=true", "clean.keep_best=false", "tracking.uri=sqlite:///mlflow.db")
    assert not models()
    monkeypatch.chdir(project)
    assert models() == set(ids)
