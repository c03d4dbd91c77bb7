"""Commands whose output goes to a reader that has left, as in `summexp ... | head -0`."""

import os
from contextlib import contextmanager, redirect_stdout

from tests.commands import runs
from tests.synthesis.standin import StandIn


@contextmanager
def no_reader():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w", buffering=1) as pipe, redirect_stdout(pipe):
        yield


def test_inspecting_and_labelling_still_succeed(summexp):
    with no_reader():
        summexp("task=inspect", "data.path=rows.jsonl")
    with StandIn() as server, no_reader():
        teacher = (
            "teacher=openai_compatible",
            "teacher.model=m",
            f"teacher.base_url={server.url('openai_compatible')}",
        )
        summexp("task=label", "input=rows.jsonl", *teacher)
    assert [run.info.status for run in runs("generate")] == ["FINISHED"]


def test_summarizing_stops_without_a_complaint(summexp, one_run):
    with no_reader():
        outcome = summexp("task=summarize", "input=rows.jsonl", ok=False)
    assert outcome.code == 141 and "Error" not in outcome.err
