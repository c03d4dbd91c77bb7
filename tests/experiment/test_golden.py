"""A stage's results may change only along with its version, or stored results would be taken for the new ones.

If one of these fails after a deliberate change, raise that stage's VERSION and add its new results to golden.json.
"""

import json
from pathlib import Path

import pytest

import summexp as package
from summexp.experiment.predict import MeasureInputs, PredictInputs
from summexp.experiment.train import TrainInputs
from tests.commands import store

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text(encoding="utf-8"))
EXACT = ("data.path=rows.jsonl", "train.precision=float32")
# Processors differ in the last digits of float32. A change to the mathematics moves a loss far more.
TOLERANCE = 1e-4
TRAININGS = [
    "gpt2 loss=double train.dropout=0.1",
    "t5 train.epochs=2",
    "bart",
    "llama loss=summary_only train.lora_rank=2",
]
PREDICTIONS = ["gpt2", "t5 decode=beam", "bart decode=plain", "llama", "distilbert/distilgpt2 decode.max_new_tokens=40"]


def trained_losses(folder, settings):
    settings = [f"model.checkpoint={folder}", "train.batch_size=4", "train.lr=0.001", *settings.split()]
    job = package.run(*EXACT, *settings, "eval.max_rows=1", "decode.max_new_tokens=1").jobs[0]
    losses = [point.value for point in store().client.get_metric_history(job.run_id, "train/loss")]
    return [*losses, job.metrics["test/summary_nll"]]


def predicted(folder, settings):
    job = package.run("task=evaluate", *EXACT, f"model.checkpoint={folder}", *settings.split()).jobs[0]
    return [line["prediction"] for line in job.predictions], [line["summary_nll"] for line in job.predictions]


@pytest.mark.parametrize("case", TRAININGS)
def test_training_gives_what_its_version_gave(project, folders, case):
    kind, _, settings = case.partition(" ")
    expected = GOLDEN["train"][str(TrainInputs.VERSION)][case]
    assert trained_losses(folders[kind], settings) == pytest.approx(expected, rel=TOLERANCE)


@pytest.mark.parametrize("case", PREDICTIONS)
def test_predicting_and_measuring_give_what_their_versions_gave(project, folders, case):
    kind, _, settings = case.partition(" ")
    summaries, nlls = predicted(folders.get(kind, kind), settings)
    assert summaries == GOLDEN["predict"][str(PredictInputs.VERSION)][case]
    assert nlls == pytest.approx(GOLDEN["measure"][str(MeasureInputs.VERSION)][case], rel=TOLERANCE)
