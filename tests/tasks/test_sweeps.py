import csv
import gc
import json
import weakref
from pathlib import Path
from unittest.mock import Mock

import pytest

from summexp.corpus import dataset
from summexp.models.weights import leaves
from tests.commands import GPT2, LOSS_SWEEP, T5, TINY, predictions, runs, scores, store, trained

METRICS = [
    *("train/loss", "train/tokens_per_s", "validation/summary_nll", "validation/rougeL", "test/loss"),
    *("test/summary_nll", "test/rouge1", "test/rouge2", "test/rougeL", "test/rougeLsum", "test/docs_per_s"),
]


def artifacts(run):
    return {item.path for item in store().client.list_artifacts(run.info.run_id)}


def test_the_loss_sweep_leaves_a_parent_three_models_and_a_report(loss_sweep):
    [sweep] = runs("sweep")
    *jobs, lead = runs(baselines=True)
    assert sweep.info.status == "FINISHED"
    assert [run.info.run_name for run in jobs] == [f"tiny-gpt2 {loss}" for loss in ("equal", "double", "summary_only")]
    assert [run.data.params["loss.doc_weight"] for run in jobs] == ["1.0", "0.5", "0.0"]
    assert len({run.data.metrics["test/summary_nll"] for run in jobs}) == 3
    assert lead.data.params["model.name"] == "lead"
    for run in jobs:
        assert run.data.tags["mlflow.parentRunId"] == sweep.info.run_id
        assert set(METRICS) <= set(run.data.metrics)
        assert run.data.params["data.digest"] == run.inputs.dataset_inputs[0].dataset.digest
        assert run.data.tags["version.tensorflow"]
        assert len(store().client.get_metric_history(run.info.run_id, "train/loss")) == 3
        lines = predictions(run)
        assert {line["id"] for line in lines} == {"row4", "row9", "row14", "row19"}
        assert run.data.metrics["test/rougeL"] == pytest.approx(sum(line["rougeL"] for line in lines) / 4)
        assert run.info.run_id in loss_sweep
        assert not {"test/shortened_rows", "data/set_aside_rows", "train/tokens_cut"} & set(run.data.metrics)
        assert run.data.metrics["test/capped_outputs"] == sum(line["capped"] for line in lines) > 0
    assert len(list(Path().rglob("model.safetensors"))) == 3 + 2  # and the two checkpoints
    assert "report.html" in artifacts(sweep)
    assert "mlflow ui" in loss_sweep and f"/runs/{sweep.info.run_id}/artifacts/report.html" in loss_sweep
    assert sweep.data.metrics == {"best/rougeL": pytest.approx(max(run.data.metrics["test/rougeL"] for run in jobs))}
    assert len({run.data.tags["mlflow.runColor"] for run in runs(baselines=True)}) == 4
    assert "3 jobs: 3 trained." in loss_sweep and loss_sweep.count("\n  Reference: The ferry ") == 2
    assert f"summexp {' '.join(LOSS_SWEEP)} seed=0,1,2\n" in loss_sweep


def test_a_job_gives_the_same_result_anywhere_in_a_sweep_and_frees_its_weights(summexp, one_run, monkeypatch):
    from summexp.engine.learner import Learner
    from summexp.engine.runtime import KerasRuntime

    held, save, step = [], Learner.save, KerasRuntime.storage

    def watched_save(self, *arguments):
        held.extend(weakref.ref(tensor) for each in self.state for tensor in each)
        save(self, *arguments)

    def watched_storage(self, pages):
        held.extend(map(weakref.ref, leaves(self.parameters)))
        return step(self, pages)

    monkeypatch.setattr(Learner, "save", watched_save)
    monkeypatch.setattr(KerasRuntime, "storage", watched_storage)
    summexp("-m", *GPT2, "seed=1,0", "force=true")
    alone, other_seed, in_sweep = runs()
    assert trained(in_sweep)
    assert scores(alone) == scores(in_sweep) != scores(other_seed)
    assert predictions(alone) == predictions(in_sweep)
    gc.collect()
    assert len(held) > 200
    assert not [tensor for tensor in held if tensor() is not None]


def test_a_failed_job_leaves_its_cause_a_report_of_the_rest_and_a_failing_exit(summexp, one_run):
    outcome = summexp("-m", *GPT2, "train.lr=1e30,0.01", "hydra.sweep.dir=sweep", ok=False)
    _, failed, finished = runs()
    assert (failed.info.status, finished.info.status) == ("FAILED", "FINISHED")
    assert runs("sweep")[0].info.status == "FAILED"
    assert "not finite" in failed.data.tags["summexp.error"]
    assert "not finite" in Path("sweep/0/summexp.log").read_text()
    assert "not finite" not in Path("sweep/1/summexp.log").read_text()
    assert "not finite" in Path("sweep/report.html").read_text()
    assert "Against the baseline" in outcome.out


def test_a_job_that_cannot_start_shows_in_its_sweep(summexp, one_run):
    Path("empty").mkdir()
    summexp("-m", *TINY, "model.checkpoint=empty,tiny-gpt2", ok=False)
    assert [run.info.status for run in runs()[1:]] == ["FAILED", "FINISHED"]


def test_two_families_and_three_losses_train_four_models(summexp):
    outcome = summexp(
        "-m", "data.path=rows.jsonl", "model.checkpoint=tiny-gpt2,tiny-t5", "loss=equal,double,summary_only"
    )
    assert [trained(run) for run in runs()] == [True] * 4 + [False] * 2
    assert [run.data.params["train.lr"] for run in runs()] == ["0.0002"] * 3 + ["0.0004"] * 3
    assert "Loss" in outcome.out
    [table] = Path("multirun").rglob("report.csv")
    with table.open(encoding="utf-8-sig") as file:
        assert len({row["arm"] for row in csv.DictReader(file)}) == 5  # with the baseline


@pytest.mark.parametrize(
    ("choice", "rate"), [("experiment=slow", "3e-05"), ("model=own", "4e-05"), ("model.lr=0.002", "0.002")]
)
def test_a_checkpoint_keeps_a_rate_that_the_user_chose(choice, rate, summexp):
    files = {"experiment/slow": "# @package _global_\ntrain: {lr: 3.0e-5}", "model/own": "family: gpt2\nlr: 4.0e-5"}
    for name, text in files.items():
        Path("mine", name).parent.mkdir(parents=True)
        Path("mine", f"{name}.yaml").write_text(text)
    summexp("--config-dir", "mine", choice, "data.path=rows.jsonl", "model.checkpoint=tiny-gpt2", "eval.max_rows=1")
    assert [run.data.params["train.lr"] for run in runs()] == [rate]


def test_transfer_trains_each_type_and_the_mix_on_equal_rows_and_scores_all_types(summexp, monkeypatch):
    monkeypatch.setattr(dataset, "read_corpus", reads := Mock(wraps=dataset.read_corpus))
    summexp("experiment=transfer", *T5)
    assert reads.call_count == 1
    jobs = runs()
    assert [run.data.params["data.doc_type"] for run in jobs] == ["all", "Café chat", "note"]
    assert {run.data.metrics["train/rows"] for run in jobs} == {6}
    assert all({line["doc_type"] for line in predictions(run)} == {"Café chat", "note"} for run in jobs)
    assert len(runs(baselines=True)) == 4

    # A type that is typed in another case must not count as unseen.
    summexp("experiment=transfer", *T5, "data.doc_type=All,NOTE", "hydra.sweep.dir=sweep")
    with Path("sweep/report.csv").open(encoding="utf-8-sig") as file:
        assert {row["data.doc_type"] for row in csv.DictReader(file)} == {"all", "note"}


def test_compare_reports_on_earlier_runs_and_keeps_other_test_rows_apart(summexp, loss_sweep):
    assert "tiny-gpt2/double" in summexp("task=compare", "output=again").out
    assert Path("again/report.html").exists()
    summexp(*GPT2, "eval.doc_type=note")
    both = summexp("task=compare", f"compare.runs={runs('sweep')[0].info.run_id},{runs()[-1].info.run_id}").out
    assert "on 4 test rows" in both
    assert "on 2 test rows" in both
    assert "no run" in summexp("task=compare", f"compare.runs={'0' * 32}", ok=False).err


def test_evaluate_needs_no_training_rows(summexp):
    rows = [json.loads(line) | {"split": "test"} for line in Path("rows.jsonl").read_text().splitlines()[:3]]
    Path("test.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "no train rows" in summexp(*GPT2, "data.path=test.jsonl", ok=False).err
    summexp("task=evaluate", *GPT2, "data.path=test.jsonl")
    [run] = runs()
    assert not trained(run)
    assert len(predictions(run)) == 3
    assert "no trained model" in summexp("task=export", f"run={run.info.run_id}", "output=x", ok=False).err


def test_evaluating_a_run_gives_its_scores_under_its_own_settings(summexp, loss_sweep):
    made = runs()[1]
    printed = summexp("task=evaluate", f"run={made.info.run_id}").out
    again = runs()[-1]
    assert "run the commands that trained these models again with -m and seed=0,1,2" in printed
    assert again.data.params["loss.doc_weight"] == "0.5"
    assert again.data.metrics["test/loss"] == made.data.metrics["test/loss"]
    assert predictions(again) == predictions(made)

    Path("all.jsonl").write_text(Path("rows.jsonl").read_text().replace('"train"', '"test"'))
    summexp("-m", "task=evaluate", f"run={made.info.run_id}", "data.path=all.jsonl")
    overlapping, lead = runs(baselines=True)[-2:]
    assert overlapping.data.metrics["data/set_aside_rows"] == 12
    assert predictions(overlapping) == predictions(made)
    assert len(predictions(lead)) == 4


def test_the_report_survives_data_that_vanishes_during_the_sweep(summexp, one_run, monkeypatch):
    from summexp.experiment.sweep import Sweep

    finish = Sweep.finish
    monkeypatch.setattr(Sweep, "finish", lambda *arguments: (Path("rows.jsonl").unlink(), finish(*arguments)))
    outcome = summexp("-m", *GPT2)
    assert "without this baseline" in outcome.err
    assert "Report:" in outcome.out


def test_a_description_that_somebody_wrote_on_the_experiment_stays(summexp, one_run):
    def description():
        return store().client.get_experiment(store().experiment_id).tags["mlflow.note.content"]

    assert "Latest job" in description()
    summexp("-m", "model=lead", "data.path=rows.jsonl")
    assert "Latest sweep" in description()
    store().client.set_experiment_tag(store().experiment_id, "mlflow.note.content", "Mine")
    summexp("-m", "model=lead", "data.path=rows.jsonl")
    assert description() == "Mine"


def test_a_sweep_with_a_callback_of_the_users_is_left_to_hydra(summexp, one_run):
    callback = "+hydra.callbacks.mine._target_=hydra.experimental.callbacks.LogJobReturnCallback"
    assert "2 jobs: 1 failed, 1 reused." in summexp("-m", *TINY, "model.checkpoint=.,tiny-gpt2", callback, ok=False).out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_ends_a_sweep_with_one_message(summexp, one_run):
    Path("sweep/0").mkdir(parents=True)
    for name in ("summexp.log", "predictions.jsonl"):
        Path("sweep/0", name).symlink_to("/dev/full")
    outcome = summexp("-m", *GPT2, "seed=0,1", "hydra.sweep.dir=sweep", ok=False)
    assert outcome.err.count("Error") == 1 and "The disk is full" in outcome.err and "Job 2" not in outcome.err
    assert [run.info.status for run in (*runs()[1:], *runs("sweep"))] == ["FAILED", "FAILED"]
