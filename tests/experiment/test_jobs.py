import csv
import json
import logging
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import summexp as package
from summexp.engine import device
from tests.commands import GPT2, TINY, predictions, runs, store, write_rows
from tests.synthesis.standin import StandIn


def arms(folder):
    with Path(folder, "report.csv").open(encoding="utf-8-sig") as file:
        return sorted(row["arm"] for row in csv.DictReader(file))


def rewrite(path, change, source="rows.jsonl"):
    rows = [change(json.loads(line)) for line in Path(source).read_text(encoding="utf-8").splitlines()]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def test_run_gives_each_commands_results_and_leaves_the_process_as_it_was(project, one_run, monkeypatch):
    from summexp.cli import application

    monkeypatch.setattr(application, "keep_freed_memory", None)
    before = sys.argv[:], logging.getLogger().handlers[:], os.fstat(2)
    results = package.run("-m", *GPT2, "decode=plain,clean")
    assert [job.name for job in results.jobs] == [
        "tiny-gpt2 equal decode=plain",
        "tiny-gpt2 equal decode=clean",
        "lead",
    ]
    assert results.jobs[0].metrics["test/rows"] == len(results.jobs[0].predictions) == 4
    assert results.report.exists() and len(results.comparisons[0].arms) == 3
    assert runs("sweep")[0].data.params["axes"] == "decode.name"
    assert package.run("task=export", "output=model") == project / "model"
    assert len(package.run("task=summarize", "run=model", "input=rows.jsonl")) == 20
    assert package.run("task=inspect", "data.path=rows.jsonl")["rows"] == 20
    listed = package.run("task=runs")
    assert [(run.kind, run.best) for run in listed[2:5]] == [("sweep", False), ("job", True), ("job", False)]
    cleaning = package.run("task=clean")
    assert ([model.run_id for model in cleaning.kept], cleaning.freed) == ([listed[3].model_run], [])
    for mistake, message in (("train.epoch=2", "Did you mean"), ("seed=-1", "seed is -1"), ("train.lr=1e30", "finite")):
        with pytest.raises(package.UserError, match=message):
            package.run(*GPT2, mistake)
    assert (sys.argv, logging.getLogger().handlers, os.fstat(2).st_ino) == (*before[:2], before[2].st_ino)


def test_a_template_is_stored_with_its_model_and_used_by_later_commands(summexp):
    template = "<|endoftext|>Letter, in full: {document}\\nGist:"
    summexp(*GPT2, f"model.template={template}")
    summexp("task=export", "output=model")
    summexp("task=evaluate", "run=model", "data.path=rows.jsonl")
    summexp(*TINY, "model.checkpoint=model")
    made, exported, further = runs()
    assert {run.data.params["model.template"] for run in runs()} == {template.replace("\\n", "\n")}
    assert predictions(exported) == predictions(made) != predictions(further)


def test_lora_has_its_own_rate_stores_an_adapter_and_exports_a_whole_model(summexp):
    summexp("data.path=rows.jsonl", "model.checkpoint=tiny-gpt2", "train.lora_rank=2", "decode.max_new_tokens=6")
    [run] = runs()
    assert run.data.params["train.lr"] == "0.001"
    assert [path.name for path in Path("mlruns").rglob("*.safetensors")] == ["adapter.safetensors"]
    summexp("task=export", "output=model")
    shutil.move("tiny-gpt2", "elsewhere")
    assert "gone or has changed" in summexp("task=summarize", "input=rows.jsonl", ok=False).err
    summexp("task=evaluate", "run=model", "data.path=rows.jsonl")
    for ours, merged in zip(predictions(run), predictions(runs()[-1]), strict=True):
        assert merged == ours | {"summary_nll": pytest.approx(ours["summary_nll"])}


def test_evaluating_a_run_takes_the_settings_that_were_typed(summexp, one_run):
    rewrite("rows.jsonl", lambda row: row | {"other": "Another summary."})
    summexp("task=evaluate", "run=best", "data.columns.summary=other", "model.max_tokens=64")
    run = runs()[-1]
    assert {line["reference"] for line in predictions(run)} == {"Another summary."}
    assert (run.data.params["model.max_tokens"], run.data.metrics["test/shortened_rows"]) == ("64", 4)


def test_stored_runs_with_equal_settings_and_other_weights_stay_apart(summexp, one_run, monkeypatch):
    from summexp.engine import optimizer

    monkeypatch.setattr(optimizer, "_EPSILON", 1e-3)  # as another processor's last digits would
    summexp(*GPT2, "force=true")
    summexp("-m", "task=evaluate", f"run={','.join(run.info.run_id for run in runs())}", "hydra.sweep.dir=both")
    assert len(arms("both")) == 3


def test_untuned_jobs_whose_caps_came_from_other_rows_stay_apart(summexp):
    rewrite("rows.jsonl", lambda row: row | {"summary": row["summary"] * (1 + (row["doc_type"] == "note"))})
    sweep = ["data.doc_type=note,Café chat", "eval.doc_type=all", "hydra.sweep.dir=both"]
    summexp("-m", "task=evaluate", "data.path=rows.jsonl", "model.checkpoint=tiny-gpt2", *sweep)
    assert len(arms("both")) == 3


def test_no_descendant_of_a_model_is_scored_on_its_training_rows_even_after_edits(summexp, one_run):
    def edited(row):
        return row | {"document": row["document"].replace("Fares stay low.", "fares stay low!"), "split": "test"}

    summexp("task=export", "output=parent")
    rewrite("rows.jsonl", edited)
    assert "has changed" in summexp("task=evaluate", "run=best").err
    assert "untuned" not in summexp("task=evaluate", "model.checkpoint=parent", "data.path=rows.jsonl").out
    others = [
        row | {"document": f"Barge {i} docks in lock {i + 50} before dawn."}
        for i, row in enumerate(write_rows("new.jsonl"))
    ]
    Path("new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in others))
    summexp(*TINY, "model.checkpoint=parent", "data.path=new.jsonl")
    summexp("task=evaluate", "run=best", "data.path=rows.jsonl")
    _, own, exported, _, child = runs()
    unseen = {f"row{i}" for i in range(20) if i % 5 > 2}
    assert [{line["id"] for line in predictions(run)} for run in (own, exported, child)] == [unseen] * 3


def test_a_model_a_column_and_the_teacher_are_compared_on_the_same_rows(summexp, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    rewrite("rows.jsonl", lambda row: row | {"theirs": "" if row["id"] == "row4" else row["summary"]})
    with StandIn(text=lambda call: "The ferry leaves at noon and fares stay low.") as server:
        arguments = ["-m", *GPT2, "model=gpt2,column,teacher", "model.column=theirs", "hydra.sweep.dir=sweep"]
        arguments += ["train.precision=float32", f"teacher.base_url={server.address}"]
        assert "no summary for 1 of 4 rows" in summexp(*arguments).err
        paid = len(server.calls)
        summexp(*arguments)
    assert len(server.calls) == paid == 4
    assert arms("sweep") == ["lead", "teacher", "theirs", "tiny-gpt2"]
    assert runs()[1].data.metrics["test/rougeL"] == 0.75


def test_a_single_job_is_compared_with_lead(summexp, one_run):
    [job] = Path("outputs").glob("*/*")
    summexp("task=compare", f"compare.runs={runs()[0].info.run_id}", "output=again")
    assert "Typical of tiny-gpt2 (run=best)" in one_run
    assert arms(job) == arms("again") == ["lead", "tiny-gpt2"]


def test_best_never_comes_from_an_interrupted_or_deleted_sweep_in_silence(summexp, loss_sweep):
    sweep = runs("sweep")[0].info.run_id
    assert "best by validation ROUGE-L" in summexp("task=export", "output=whole").err
    store().client.set_terminated(sweep, "KILLED")
    store().client.set_terminated(runs()[1].info.run_id, "KILLED")
    assert "interrupted: run=best is the best of 2 of its 3 jobs" in summexp("task=export", "output=part").err
    store().client.delete_run(sweep)
    assert "sweep that was deleted" in summexp("task=export", "output=none", ok=False).err


def test_data_that_mostly_cannot_be_used_stops_before_training(summexp):
    rewrite("long.jsonl", lambda row: row | {"document": row["document"] * 12, "summary": row["summary"] * 30})
    error = summexp(*GPT2, "data.path=long.jsonl", ok=False).err
    assert "12 of the 12 training rows" in error and "model=smollm2" in error and "Training on" not in error


def test_a_job_that_asks_for_a_gpu_does_not_settle_for_the_processor(summexp, monkeypatch):
    if device.current_device().kind == "gpu":
        pytest.skip("this machine has one")
    assert "resources.gpus=0" in summexp(*GPT2, "resources.gpus=1", ok=False).err
    # A driver that the backend cannot use must not bring emulated bfloat16.
    monkeypatch.setattr(device, "_may_have_gpu", lambda: True)
    assert device.current_device.__wrapped__() == device.current_device()
    assert replace(device.current_device(), has_bfloat16=False).precision("auto") == "float32"


def test_what_a_killed_export_left_is_in_plain_sight_and_replaced(summexp, one_run):
    Path("model.partial").mkdir()
    Path("model.partial/mine.txt").touch()
    summexp("task=export", "output=model", ok=False)
    assert Path("model.partial/mine.txt").exists()
    Path("model.partial/UNFINISHED").touch()
    summexp("task=export", "output=model", "format=keras")
    assert Path("model/model.weights.h5").exists()
    assert not list(Path().glob("*model.*"))
