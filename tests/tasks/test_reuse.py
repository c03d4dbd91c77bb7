import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests.commands import COMMAND, GPT2, predictions, runs, scores, store, trained, wait_for, write_rows
from tests.tiny_models import write_tiny_gpt2


def interrupt(*arguments):
    raise KeyboardInterrupt


def test_a_repeated_sweep_links_the_finished_jobs(summexp, loss_sweep):
    summexp("-m", *GPT2, "loss=equal,double")
    first, _, _, again, _ = runs()
    assert not trained(again)
    assert again.data.tags["summexp.reused_from"] == again.data.tags["summexp.model_run"] == first.info.run_id
    assert again.data.tags["mlflow.parentRunId"] == runs("sweep")[1].info.run_id
    assert scores(again) == {key: value for key, value in scores(first).items() if not key.startswith("train/")}
    assert predictions(again) == predictions(first)


def test_decoding_settings_share_one_training_even_when_forced(summexp, one_run):
    summexp("-m", *GPT2, "decode.max_new_tokens=2,9", "force=true")
    _, short, long = runs()
    assert (trained(short), trained(long)) == (True, False)
    assert long.data.tags["summexp.model_run"] == short.info.run_id
    assert predictions(short) != predictions(long)
    # The run that shared the training keeps its own decoding.
    summexp("task=export", f"run={long.info.run_id}", "output=long")
    summexp("task=export", f"run={long.info.run_id}", "output=changed", "decode.beams=3")
    kept, changed = (json.loads(Path(name, "generation_config.json").read_text()) for name in ("long", "changed"))
    assert (kept["max_new_tokens"], kept["num_beams"]) == (9, 1)
    assert (changed["max_new_tokens"], changed["num_beams"]) == (9, 3)
    summexp(*GPT2, "eval.max_rows=1")
    assert not trained(runs()[-1])


def test_runs_follow_their_folder_when_it_is_renamed(summexp, one_run, project, monkeypatch):
    monkeypatch.chdir(project.rename(project.with_name("renamed")))
    summexp(*GPT2)
    summexp("task=export", "output=model")
    assert [trained(run) for run in runs()] == [True, False]
    assert not project.exists()


def test_content_decides_what_is_reused_and_names_do_not(summexp, one_run):
    shutil.copy("rows.jsonl", "renamed.jsonl")
    summexp(*GPT2, "data.path=renamed.jsonl")
    write_rows("rows.jsonl", word="barge")
    summexp(*GPT2)
    write_tiny_gpt2(Path("tiny-gpt2"), seed=1)
    summexp(*GPT2)
    summexp(*GPT2, "train.precision=bfloat16", "train.warmup=0.5")
    assert [trained(run) for run in runs()] == [True, False, True, True, True]


def test_a_run_that_was_deleted_or_lost_its_model_is_not_reused(summexp, one_run):
    store().client.delete_run(runs()[0].info.run_id)
    summexp(*GPT2)
    for weights in Path("mlruns").rglob("model.safetensors"):
        weights.unlink()
    summexp(*GPT2)
    assert [trained(run) for run in runs()] == [True, True]


def test_a_stage_runs_again_only_for_its_own_inputs_or_version(summexp, one_run, monkeypatch):
    from summexp.engine.summarizer import Summarizer
    from summexp.experiment.predict import PredictInputs
    from summexp.experiment.train import TrainInputs
    from summexp.metrics.scorers import RougeScorer

    with monkeypatch.context() as patch:
        patch.setattr(Summarizer, "__init__", None)  # no model may be loaded
        patch.setattr(RougeScorer, "version", 99)
        summexp(*GPT2)
    with monkeypatch.context() as patch:
        patch.setattr(Summarizer, "summarize", None)
        summexp(*GPT2, "eval.split=validation", "loss.name=renamed", "hydra.run.dir=validation")
    first, rescored, _ = runs()
    assert "summexp.reused_from" not in rescored.data.tags
    assert predictions(rescored) == predictions(first)
    kept = store().client.download_artifacts(first.info.run_id, "validation_predictions.jsonl")
    for files in zip(
        *(Path(each).read_bytes().splitlines() for each in (kept, "validation/predictions.jsonl")), strict=True
    ):
        assert len({json.loads(line)["prediction"] for line in files}) == 1
    monkeypatch.setattr(PredictInputs, "VERSION", 99)
    assert "Reused" not in summexp(*GPT2).err
    monkeypatch.setattr(TrainInputs, "VERSION", 99)
    summexp(*GPT2)
    assert [trained(run) for run in runs()] == [True, False, False, False, True]


def test_a_job_on_another_kind_of_device_reuses_nothing(summexp, one_run, monkeypatch):
    from summexp.engine.device import current_device
    from summexp.experiment import plan

    monkeypatch.setattr(plan, "current_device", lambda: replace(current_device(), kind="gpu"))
    summexp(*GPT2)
    first, second = runs()
    assert trained(second)
    assert second.data.metrics["test/docs_per_s"] != first.data.metrics["test/docs_per_s"]


@pytest.mark.parametrize("forced", [[], ["force=true", "hydra.run.dir=queued"]])
def test_an_interruption_while_the_model_is_saved_does_not_cost_the_training(summexp, monkeypatch, forced):
    from summexp.models.model import Model

    with monkeypatch.context() as patch:
        patch.setattr(Model, "write_settings", interrupt)
        assert summexp(*GPT2, "train.save_every_s=0", *forced, ok=False).code == 130
    assert "Resuming from step 3 of 3" in summexp(*GPT2, *forced).err


@pytest.mark.slow
def test_a_killed_sweep_is_marked_killed_and_resumes_to_the_uninterrupted_result(summexp):
    write_rows("rows.jsonl", count=60)
    arguments = ["-m", *GPT2, "train.epochs=3", "eval.max_rows=2"]
    process = subprocess.Popen(
        [*COMMAND, *arguments, "train.save_every_s=0"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_for(lambda: list(Path().glob(".summexp/*/state.safetensors")))
    finally:
        process.kill()
        process.wait()
    # No command runs in between: the watchers do this.
    wait_for(lambda: [run.info.status for run in runs() + runs("sweep")] == ["KILLED", "KILLED"])
    assert "Resuming from step" in summexp(*arguments).err
    summexp(*arguments, "force=true")
    _, resumed, whole = runs()
    assert scores(resumed) == scores(whole)
    assert predictions(resumed) == predictions(whole)
    assert not [path for path in Path(".summexp").iterdir() if path.is_dir()]


def test_an_interruption_while_scoring_does_not_cost_the_training(summexp, monkeypatch):
    from summexp.engine.summarizer import Summarizer
    from summexp.engine.training import Training

    with monkeypatch.context() as patch:
        patch.setattr(Summarizer, "summarize", interrupt)
        assert summexp("-m", *GPT2, ok=False).code == 130
    with monkeypatch.context() as patch:
        patch.setattr(Training, "run", interrupt)
        summexp("-m", *GPT2, "decode.beams=2")
    [manifest] = Path("mlruns").rglob("summexp.json")
    assert json.loads(manifest.read_text())["decode"]["beams"] == 2
    summexp(*GPT2, "decode.beams=2", "force=true")
    killed, resumed, whole = runs()
    assert killed.info.status == runs("sweep")[0].info.status == "KILLED"
    assert scores(resumed) == scores(whole)


def test_a_run_whose_machine_went_down_is_closed_by_the_next_command(summexp, one_run):
    from summexp.tracking.liveness import this_process

    host, _, started = this_process().split()
    processes = [f"{host} {os.getpid()} {float(started) - 9999}", this_process(), "elsewhere 1 1.0"]
    client = store().client
    ids = [client.create_run(store().experiment_id, tags={"summexp.process": p}).info.run_id for p in processes]
    summexp("model=lead", "data.path=rows.jsonl")
    assert [client.get_run(run_id).info.status for run_id in ids] == ["KILLED", "RUNNING", "RUNNING"]


def test_runs_and_models_of_a_later_format_are_refused_plainly(summexp, one_run):
    summexp("task=export", "output=model")
    manifest = Path("model/summexp.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    store().client.set_tag(runs()[0].info.run_id, "summexp.format", "99")
    for run in ("best", "model"):
        assert "Upgrade summexp" in summexp("task=summarize", f"run={run}", "input=rows.jsonl", ok=False).err
