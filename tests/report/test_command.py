"""What the commands do with a report."""

import os
import sys
from pathlib import Path

from tests.commands import runs, store


def test_a_reader_that_has_left_costs_no_report_and_compare_writes_only_to_output(summexp, monkeypatch, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        summexp("-m", "model=lead", "data.path=rows.jsonl")
    [sweep] = runs("sweep")
    assert sweep.info.status == "FINISHED"
    assert {"report.html", "report_ranking.svg"} <= {
        item.path for item in store().client.list_artifacts(sweep.info.run_id)
    }

    before = set(Path().rglob("*"))
    summexp("task=compare", f"output={tmp_path}/elsewhere")
    assert (tmp_path / "elsewhere/report.html").exists()
    assert set(Path().rglob("*")) == before
    summexp("task=compare")
    assert len(list(Path("outputs").glob("*/*/report.html"))) == 1


def test_a_sweep_that_could_not_be_ranked_does_not_start(summexp):
    refusal = summexp("-m", "model=lead", "compare.metric=faithfulness", "eval.metrics=semantic", ok=False).err
    assert "'eval.metrics=[semantic,faithfulness]'" in refusal
