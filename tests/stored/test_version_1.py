"""What users stored with version 1 of the formats opens whole.

`version-1.tar.xz` is a working folder that commit 914bfa7 wrote, and it must never be made again with later code. It
holds a sweep of a tiny T5 over `decode.beams`, then one of a tiny GPT-2 over `loss`, an export of each, a generated
dataset with its journal, and an inspection. `summaries.json` has what `task=summarize` then wrote for `rows.jsonl`.
Paths and the host's name were replaced, and the models' copies of the source were left out.
"""

import csv
import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.commands import predictions, runs
from tests.synthesis.standin import StandIn

FLOAT32 = "train.precision=float32"


@pytest.fixture
def project(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_json(path):
    return json.loads(Path(path).read_bytes())


@pytest.mark.parametrize("run", ["best", "gpt2-export", "t5-export"])
def test_a_model_writes_the_same_summaries(summexp, run):
    written = summexp("task=summarize", f"run={run}", "input=rows.jsonl", FLOAT32).out.splitlines()
    assert written == read_json("summaries.json")[run]


def test_a_run_that_shares_a_training_is_scored_again_alike(summexp):
    with_beams = runs()[1]
    summexp("task=evaluate", f"run={with_beams.info.run_id}", FLOAT32)
    before, after = ([line["prediction"] for line in predictions(run)] for run in (with_beams, runs()[-1]))
    assert after == before


def test_the_sweeps_get_a_report(summexp):
    sweeps = ",".join(run.info.run_id for run in runs("sweep"))
    summexp("task=compare", f"compare.runs={sweeps}", "output=report")
    with Path("report/report.csv").open(encoding="utf-8-sig", newline="") as file:
        reported = sorted(float(row["rougeL"]) for row in csv.DictReader(file) if row["arm"] != "lead")
    assert reported == pytest.approx(sorted(run.data.metrics["test/rougeL"] for run in runs()), abs=1e-4)
    assert "summary_only" in Path("report/report.html").read_text(encoding="utf-8")


def test_a_run_is_exported_and_an_export_trains_further(summexp):
    summexp("task=export", "run=best", "output=again")
    written = summexp("task=summarize", "run=again", "input=rows.jsonl", FLOAT32).out.splitlines()
    assert written == read_json("summaries.json")["best"]
    summexp("model.checkpoint=t5-export", "data.path=rows.jsonl", "decode.max_new_tokens=4")
    assert runs()[-1].data.metrics["train/rows"] == 12


def test_no_reply_in_a_journal_is_paid_for_again(summexp, monkeypatch):
    monkeypatch.setenv("TEACHER_API_KEY", "key")
    dataset = Path("generated/dataset.csv").read_bytes()
    with closing(sqlite3.connect("generated/journal.sqlite")) as journal:
        assert journal.execute("PRAGMA user_version").fetchone() == (1,)
    Path("generated/dataset.csv").unlink()
    with StandIn(port=18914) as server:  # a journal knows a teacher by its address too
        teacher = ["teacher=openai_compatible", "teacher.model=stand-in", f"teacher.base_url={server.address}/v1"]
        summexp("task=generate", *teacher, "doc_type=email", "generate.rows=6", "generate.dir=generated")
    assert not server.calls
    assert Path("generated/dataset.csv").read_bytes() == dataset


def test_inspecting_keeps_what_stats_json_says(summexp):
    before = {folder: read_json(f"{folder}/stats.json") for folder in ("generated", "inspected")}
    summexp("task=inspect", "data.path=generated/dataset.csv", "output=generated")
    summexp("task=inspect", "data.path=rows.jsonl", "output=inspected")
    assert read_json("generated/stats.json")["provenance"] == before["generated"]["provenance"]
    for key in ("rows", "splits", "length_ratio"):
        assert read_json("inspected/stats.json")[key] == before["inspected"][key]


def test_cleaning_keeps_the_best_model_and_every_score(summexp):
    assert "model of " in summexp("task=runs").out
    assert "Freed 2 models" in summexp("task=clean", "clean.confirm=true").out
    assert "removed by task=clean" in summexp("task=export", f"run={runs()[1].info.run_id}", "output=x", ok=False).err
    written = summexp("task=summarize", "input=rows.jsonl", FLOAT32).out.splitlines()
    assert written == read_json("summaries.json")["best"]
    assert "tiny-t5/beams=2" in summexp("task=compare", f"compare.runs={runs('sweep')[0].info.run_id}").out
