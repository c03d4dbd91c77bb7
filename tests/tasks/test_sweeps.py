import csv
import gc
import json
import weakref
from pathlib import Path
from unittest.mock import Mock

import pytest

from summexp.corpus import dataset
from summexp.models.weights import leaves
from tests.commands import GPT2, T5, TINY, predictions, runs, scores, store, trained

METRICS = [
    *("train/loss", "train/tokens_per_s", "validation/summary_nll", "validation/rougeL", "test/loss"),
    *("test/summary_nll", "test/rouge1", "test/rouge2", "test/rougeL", "test/rougeLsum", "test/docs_per_s"),
]


def artifacts(run):
    return {item.path for item in store().client.list_artifacts(run.info.run_id)}


def test_the_loss_sweep_leaves_a_parent_three_models_and_a_report(summexp):
    outcome = summexp("-m", *GPT2, "loss=equal,double,summary_only")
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
        assert run.info.run_id in outcome.out
    assert len(list(Path().rglob("model.safetensors"))) == 3 + 2  # and the two checkpoints
    assert "report.html" in artifacts(sweep)
    assert "mlflow ui" in outcome.out


def test_a_job_gives_the_same_result_alone_and_last_in_a_sweep(summexp):
    summexp("-m", *GPT2, "seed=1,0", "loss=equal,double")
    summexp(*GPT2, "loss=double", "force=true")
    other_seed, _, in_sweep, alone = runs()[1:]
    assert trained(alone)
    assert scores(alone) == scores(in_sweep) != scores(other_seed)
    assert predictions(alone) == predictions(in_sweep)


def test_a_finished_jobs_weights_are_freed(summexp, monkeypatch):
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
    summexp("-m", *GPT2, "seed=0,1")
    gc.collect()
    assert len(held) > 200
    assert not [tensor for tensor in held if tensor() is not None]


def test_a_failed_job_leaves_its_cause_a_report_of_the_rest_and_a_failing_exit(summexp):
    outcome = summexp("-m", *GPT2, "train.lr=1e30,0.01", "hydra.sweep.dir=sweep", ok=False)
    failed, finished = runs()
    assert (failed.info.status, finished.info.status) == ("FAILED", "FINISHED")
    assert runs("sweep")[0].info.status == "FAILED"
    assert "not finite" in failed.data.tags["summexp.error"]
    assert "not finite" in Path("sweep/0/summexp.log").read_text()
    assert "not finite" not in Path("sweep/1/summexp.log").read_text()
    assert "not finite" in Path("sweep/report.html").read_text()
    assert "Against the baseline" in outcome.out


def test_a_job_that_cannot_start_shows_in_its_sweep(summexp):
    Path("empty").mkdir()
    summexp("-m", *TINY, "model.checkpoint=empty,tiny-gpt2", ok=False)
    assert [run.info.status for run in runs()] == ["FAILED", "FINISHED"]


def test_two_families_and_three_losses_train_four_models(summexp):
    outcome = summexp(
        "-m", "data.path=rows.jsonl", "model.checkpoint=tiny-gpt2,tiny-t5", "loss=equal,double,summary_only"
    )
    assert [trained(run) for run in runs()] == [True] * 4 + [False] * 2
    assert [run.data.params["train.lr"] for run in runs()] == ["0.0002"] * 3 + ["0.001"] * 3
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


def test_compare_reports_on_earlier_runs_and_keeps_other_test_rows_apart(summexp):
    summexp("-m", *GPT2, "loss=equal,double")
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


def test_evaluating_a_run_gives_its_scores_under_its_own_settings(summexp):
    summexp(*GPT2, "loss=double")
    summexp("task=evaluate", "run=best")
    made, again = runs()
    assert again.data.params["loss.doc_weight"] == "0.5"
    assert again.data.metrics["test/loss"] == made.data.metrics["test/loss"]
    assert predictions(again) == predictions(made)

    Path("all.jsonl").write_text(Path("rows.jsonl").read_text().replace('"train"', '"test"'))
    summexp("-m", "task=evaluate", "run=best", "data.path=all.jsonl")
    overlapping, lead = runs(baselines=True)[-2:]
    assert overlapping.data.metrics["data/set_aside_rows"] == 12
    assert predictions(overlapping) == predictions(made)
    assert len(predictions(lead)) == 4


def test_a_type_typed_in_another_case_is_not_counted_as_unseen(summexp):
    summexp("experiment=transfer", *T5, "data.doc_type=All,NOTE", "hydra.sweep.dir=sweep")
    with Path("sweep/report.csv").open(encoding="utf-8-sig") as file:
        assert {row["data.doc_type"] for row in csv.DictReader(file)} == {"all", "note"}


def test_the_report_survives_data_that_vanishes_during_the_sweep(summexp, monkeypatch):
    from summexp.experiment.sweep import Sweep

    finish = Sweep.finish
    monkeypatch.setattr(Sweep, "finish", lambda *arguments: (Path("rows.jsonl").unlink(), finish(*arguments)))
    outcome = summexp("-m", *GPT2)
    assert "without this baseline" in outcome.err
    assert "Report:" in outcome.out
